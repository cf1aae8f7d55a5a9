import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { GIT_PUSH, HTTP_REQUEST } from "../../api/effect-types.ts";
import { typeGranted } from "../../api/effects.ts";
import type { Pins } from "../../api/views.ts";
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/packet.ts";
import { type ReasonCode, reason } from "../../protocol/reasons.ts";
import { parseDuration, SECOND } from "../../protocol/time.ts";
import {
  type Connector,
  EffectRefusal,
  type Inspected,
  type Proposed,
  type SendResult,
} from "../connector.ts";
import { watchDeadline } from "../deadline.ts";
import { type Exchanged, exchange, judgeAnswer } from "../exchange.ts";
import { redactor } from "../redact.ts";
import { assertPinsHold, paramsPayload, readParams, refuseEffect, withFixed } from "../request.ts";
import { asTool } from "./as-tool.ts";
import { composeRequest, type ExactRequest, fill, urlFor } from "./compose.ts";
import type { EndpointSettings } from "./endpoint.ts";

const TRIES_IF_HONOURED = 3;
/** After these a request may have taken effect: 409 is how an idempotency key says that it is still at work. */
const INCONCLUSIVE = /^(1..|3..|408|409|425|5..)$/;

export interface Endpoints {
  /** The operator's endpoints, as they are now. */
  find(name: string): EndpointSettings | undefined;
  /** Those that agents find among their tools. */
  all?(): Readonly<Record<string, EndpointSettings>>;
  secret(file: string): string;
}

const unknownEndpoint = (name: unknown) =>
  reason("endpoint_unknown", `the broker has no endpoint called ${String(name)}`);
const timeoutOf = ({ timeout }: EndpointSettings) => parseDuration(timeout ?? "") ?? 20 * SECOND;
const refused = (code: ReasonCode, message: string, retryAfterMs?: number): SendResult => ({
  outcome: "refused",
  reason: reason(code, message),
  retryAfterMs,
});

function resultOf(
  answer: Exchanged,
  { confirm, return_body }: EndpointSettings,
  credential: string | undefined,
): SendResult {
  if (answer.status === undefined) {
    return answer.mayHaveArrived
      ? { outcome: "unknown", message: `no answer: ${answer.cause}` }
      : refused("request_failed", answer.cause, answer.retryAfterMs);
  }
  const { status, body, retryAfterMs } = answer;
  if (INCONCLUSIVE.test(String(status)))
    return { outcome: "unknown", message: `the endpoint answered ${status}` };
  // 202 says only that the work may be done later.
  if (status === 202 && confirm === "response")
    return { outcome: "unknown", message: "the endpoint answered 202, and has no way to confirm" };
  const words = () => redactor(credential === undefined ? {} : { credential })(body);
  if (status < 300) {
    const output = return_body ? { status, body: words() } : undefined;
    return { outcome: confirm === "response" ? "confirmed" : "accepted", output };
  }
  if (status === 401)
    return refused("broker_credentials_missing", "the endpoint refused the broker's credential");
  if (status === 429) return refused("request_failed", "the endpoint's rate limit was reached", retryAfterMs);
  return refused(
    "request_rejected",
    `the endpoint answered ${status}: ${words().slice(0, 500).toWellFormed()}`,
  );
}

export function httpConnector(endpoints: Endpoints): Connector {
  function requireEndpoint(name: unknown): EndpointSettings {
    const endpoint = endpoints.find(String(name));
    if (endpoint) return endpoint;
    throw refuseEffect("endpoint_unknown", unknownEndpoint(name).message);
  }

  function authorisation({ credential_file, credential_header }: EndpointSettings): {
    credential?: string;
    headers: Pins;
  } {
    if (credential_file === undefined) return { headers: {} };
    try {
      const credential = endpoints.secret(credential_file);
      return {
        credential,
        headers: credential_header
          ? { [credential_header]: credential }
          : { authorization: `Bearer ${credential}` },
      };
    } catch (error) {
      throw refuseEffect("broker_credentials_missing", messageOf(error));
    }
  }

  async function inspect(proposed: Proposed): Promise<Inspected> {
    const name = String(proposed.planned.endpoint);
    const endpoint = requireEndpoint(name);
    if (endpoint.agents?.includes(proposed.agent ?? "") === false)
      throw refuseEffect("not_permitted", `the operator has not given ${name} to ${proposed.agent}`);
    const { endpoint: _name, ...fixed } = proposed.planned;
    const params = withFixed(fixed, await readParams(proposed));
    const request = await composeRequest(endpoint, proposed.id, params, proposed.agent);
    const { credential, headers } = authorisation(endpoint);
    const pins = assertPinsHold(proposed, {
      endpoint: name,
      request_sha256: hash("sha256", canonical(request)),
    });
    const memo = lookUpFor(endpoint, request, params);
    async function execute(deadline: number, isStopped?: () => Promise<boolean>): Promise<SendResult> {
      const isLate = watchDeadline(deadline);
      // A ledger that was put back from a copy has forgotten what it sent, and the target has not.
      try {
        if (memo.url !== undefined && (await hasLanded(pins, memo)))
          return { outcome: "confirmed", wasThere: true };
      } catch (error) {
        if (error instanceof EffectRefusal)
          return { outcome: "refused", reason: error.reason, retryAfterMs: error.retryAfterMs };
        throw error;
      }
      if (await isStopped?.()) return refused("request_failed", "the work was stopped, so nothing was sent");
      if (isLate()) return refused("request_failed", "the time to send ran out, so nothing was sent");
      const outgoing = {
        ...request,
        headers: { ...request.headers, ...headers },
        timeoutMs: timeoutOf(endpoint),
      };
      const first = resultOf(await exchange(outgoing), endpoint, credential);
      for (
        let tries = 1;
        first.outcome === "unknown" && endpoint.honours_idempotency_key && tries < TRIES_IF_HONOURED;
        tries++
      ) {
        await sleep((tries * SECOND) / 2);
        if (isLate() || (await isStopped?.())) break;
        // A refusal of a repeat says nothing of the first, so only success counts.
        const again = resultOf(await exchange(outgoing), endpoint, credential);
        if (again.outcome === "accepted" || again.outcome === "confirmed") return again;
      }
      return first;
    }
    return {
      pins,
      memo,
      paths: [],
      observed: {},
      values: params,
      contentSha256: hash("sha256", canonical([HTTP_REQUEST, name, request.url, request.body])),
      payload: () => paramsPayload(params),
      describe: async () => ({ kind: "request", ...request }),
      execute,
    };
  }

  async function hasLanded(pins: Pins, { url, status, contains }: Pins): Promise<boolean> {
    const endpoint = requireEndpoint(pins.endpoint);
    if (url === undefined || URL.parse(url)?.origin !== endpoint.origin) {
      throw refuseEffect("reconcile_needs_finding", "the endpoint has nothing to look the result up in");
    }
    const headers = { ...endpoint.headers, ...authorisation(endpoint).headers };
    const answer = await exchange({ method: "GET", url, headers, timeoutMs: timeoutOf(endpoint) });
    if (answer.status === 401)
      throw refuseEffect("broker_credentials_missing", "the endpoint refused the broker's credential");
    const { holds, cause } = judgeAnswer(answer, { status: Number(status), contains });
    if (holds === undefined)
      throw new EffectRefusal(
        reason("request_failed", `the result cannot be looked up: ${cause}`),
        answer.retryAfterMs,
      );
    return holds;
  }

  return {
    type: HTTP_REQUEST,
    pinning: { target: ["endpoint", "request_sha256"], state: [] },
    grantPins: { remote: "endpoint", branches: "endpoint" },
    oneOff: { mayAskUnder: (grant) => typeGranted(grant) === GIT_PUSH },
    callables: (agent) =>
      Object.entries(endpoints.all?.() ?? {})
        .filter(([, { agents }]) => agent === undefined || agents?.includes(agent) !== false)
        .map(([name, endpoint]) => asTool(name, endpoint)),
    address({ endpoint: name }) {
      const endpoint = endpoints.find(String(name));
      return endpoint && `${endpoint.method} ${endpoint.origin}${endpoint.path}`;
    },
    targetFaults: ({ endpoint }) =>
      typeof endpoint === "string" && endpoints.find(endpoint) ? [] : [unknownEndpoint(endpoint)],
    // A request that fixes further parameters is narrower.
    narrows: (planned, outer) => canonical(planned) === canonical({ ...planned, ...outer }),
    approvers: ({ endpoint }) => endpoints.find(String(endpoint))?.approvers,
    isSafeToRepeat: ({ endpoint = "" }) => endpoints.find(endpoint)?.honours_idempotency_key === true,
    inspect,
    hasLanded,
  };
}

function lookUpFor({ origin, confirm }: EndpointSettings, request: ExactRequest, params: Params): Pins {
  if (confirm === "response") return {};
  const known = { ...params, idempotency_key: request.headers["idempotency-key"] };
  const { path, status = 200, contains } = confirm;
  return {
    url: urlFor(origin, path, known),
    status: String(status),
    ...(contains && { contains: fill(contains, known, String) }),
  };
}
