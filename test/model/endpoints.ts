import { composeRequest } from "../../src/connectors/http/compose.ts";
import { httpConnector } from "../../src/connectors/http/connector.ts";
import { assertPinsHold, paramsPayload, refuseEffect } from "../../src/connectors/request.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { prose } from "./cast.ts";
import { bytesOf, refused, SILENCE } from "./target.ts";

const REFUND = { origin: "https://pay.example", method: "POST", path: "/refunds/{amount}" };
const LOOK_UP = { path: "/refunds?key={idempotency_key}" };

export const ENDPOINTS = {
  blind: { ...REFUND, confirm: "response" },
  readable: { ...REFUND, confirm: LOOK_UP },
  keyed: { ...REFUND, confirm: LOOK_UP, honours_idempotency_key: true },
  keyedBlind: { ...REFUND, confirm: "response", honours_idempotency_key: true },
};

/** A 5xx may come before the work, after it, or while it is still queued. */
const FATES = { lands: 34, refused: 5, not_started: 8, answer_lost: 15, lost: 15, late: 23 };

export const isReadable = ({ endpoint }) => ENDPOINTS[endpoint]?.confirm !== "response";

/** Endpoints with no compare and swap: each request that arrives is an effect, unless its key is honoured. */
export function endpointsFor(world, owner) {
  const { target, oracle } = world;
  const { roundTrip, read } = target.networkFor(owner);
  const isThere = (pins) => target.landings.some((each) => each.pins.request_sha256 === pins.request_sha256);

  function arrive(attempt) {
    const { pins } = attempt;
    if (ENDPOINTS[pins.endpoint].honours_idempotency_key && isThere(pins))
      return oracle.reach("key honoured");
    target.land(attempt);
    oracle.reach(`request to ${pins.endpoint}`);
  }

  function send(attempt, isLate) {
    const fate = target.fateAmong(FATES);
    if (isLate() || fate === "not_started") return refused("request_failed");
    if (fate === "refused") return refused("request_rejected");
    if (fate === "late") target.delay(attempt, arrive);
    if (fate === "lands" || fate === "answer_lost") arrive(attempt);
    if (fate !== "lands") return SILENCE;
    return { outcome: isReadable(attempt.pins) ? "accepted" : "confirmed" };
  }

  async function hasLanded(pins) {
    if (!isReadable(pins)) throw refuseEffect("reconcile_needs_finding", prose("nothing to look up"));
    return read(() => isThere(pins));
  }

  /** In the order of the real connector: look, ask whether to stop, send, and repeat where that is safe. */
  async function execute(pins, deadline, isStopped) {
    const isLate = world.watchDeadline(deadline);
    const attempt = oracle.sending(pins);
    const mayGoOn = async () => {
      const wasStopped = attempt.isStopped;
      const goesOn = !(await isStopped());
      oracle.require(!(wasStopped && goesOn), "a stop is taken", `${attempt.key} was sent after its stop`);
      return goesOn;
    };
    const tryOnce = async () =>
      (await mayGoOn()) ? roundTrip(() => send(attempt, isLate)) : refused("request_failed");
    const wasThere = isReadable(pins) && (await hasLanded(pins).catch(() => undefined));
    if (wasThere) return { outcome: "confirmed", wasThere };
    const first = wasThere === undefined ? refused("request_failed") : await tryOnce();
    attempt.wasRefused = first.outcome === "refused";
    if (first !== SILENCE || !ENDPOINTS[pins.endpoint].honours_idempotency_key) return first;
    const again = await tryOnce();
    return again.outcome === "refused" ? first : again;
  }

  async function inspect(proposed) {
    const { endpoint } = proposed.planned;
    const params = JSON.parse((await bytesOf(proposed.payload)).toString());
    const request = await composeRequest(ENDPOINTS[endpoint], proposed.id, params);
    const pins = assertPinsHold(proposed, { endpoint, request_sha256: crypto.sha256(canonical(request)) });
    return {
      pins,
      memo: {},
      paths: [],
      observed: params,
      payload: () => paramsPayload(params),
      describe: async () => ({ kind: "request", ...request }),
      execute: (deadline, isStopped) => execute(pins, deadline, isStopped),
    };
  }

  return { ...httpConnector({ find: (name) => ENDPOINTS[name], secret: () => "" }), inspect, hasLanded };
}
