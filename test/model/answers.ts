// Every answer is true. This holds each against what the actors asked for and what the targets saw.
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { familyOf, isSameEffect } from "./authority.ts";

/** The names of things that a request can bring about. Several requests may ask for the same one. */
export const THING = {
  effect: (key, content) => `the effect ${content} of ${key}`,
  approval: (key, { sig }) => `the approval ${sig.slice(0, 12)} of ${key}`,
  packet: (key, sha256) => `the packet ${sha256.slice(0, 12)} of ${key}`,
  claim: (tokenSha256) => `the claim ${tokenSha256.slice(0, 12)}`,
  grant: (id) => `the grant ${id}`,
};

const claimed = ({ claim_token }) => THING.claim(crypto.sha256(claim_token));

const ASKS_FOR = {
  push: ({ key, commit }) => THING.effect(key, commit),
  propose: ({ key, params }) => THING.effect(key, params.amount),
  approve: ({ key, approval }) => THING.approval(key, approval),
  grant: ({ grant }) => THING.grant(grant.id),
  claim: claimed,
  claimNext: claimed,
  send({ packet }) {
    const { handoff } = JSON.parse(packet);
    return THING.packet(handoff.idempotency_key, crypto.sha256(canonical(handoff)));
  },
};

const STOPS = ["cancel", "deny", "hold"];
const NOT_THEIRS_TO_STOP = ["not_permitted", "operation_unknown"];

export class Answers {
  /** How many requests have been made. */
  count = 0;
  /** By thing: the requests for it, and how many of all requests had been made when it first came about. */
  readonly #requests = new Map();
  readonly #happenedBy = new Map();
  readonly #oracle;

  constructor(oracle) {
    this.#oracle = oracle;
  }

  asked(name, input) {
    const { chain, target, isOnHold } = this.#oracle;
    const thing = ASKS_FOR[name]?.(input);
    const since = { receipt: chain.length, move: target.moves.length, wasOnHold: isOnHold };
    const request = { name, input, thing, since, number: ++this.count };
    if (thing) this.#requests.set(thing, [...(this.#requests.get(thing) ?? []), request]);
    return request;
  }

  /** It has come about, through one of the first `count` requests. */
  happened(thing, count = this.count) {
    this.#happenedBy.set(thing, Math.min(count, this.#happenedBy.get(thing) ?? count));
    this.#requireUnrefused(thing);
  }

  #requireUnrefused(thing) {
    const causes = this.#requests.get(thing)?.filter(({ number }) => number <= this.#happenedBy.get(thing));
    if (!this.#happenedBy.has(thing) || causes?.some(({ refusedAs }) => !refusedAs)) return;
    const codes = causes?.map(({ refusedAs }) => refusedAs);
    this.#oracle.broken("refused is never", `${thing} took effect, and was refused as ${codes}`);
  }

  refused(request, code) {
    request.refusedAs = code;
    if (request.thing) this.#requireUnrefused(request.thing);
  }

  answered(request, answer) {
    const oracle = this.#oracle;
    const { name } = request;
    const code = answer.reasons?.[0]?.code;
    if (answer.result) oracle.reach(`${name} ${answer.result}`);
    // An approval that is handed in again may have had its effect, which this answer says has gone since.
    const isAboutThePast = name === "approve" && code === "effect_undone";
    if (answer.result === "refused" && !isAboutThePast) this.refused(request, code ?? "settled");
    if (STOPS.includes(name) && !request.input.agent) checkStop(oracle, request, answer);
    else if (answer.decision === "STAGED") checkKept(oracle, request, answer);
    else if (answer.decision === "EXECUTED") checkDone(oracle, request, answer);
    else if (name === "wait" && answer.result === "done") checkWait(oracle, request, answer.operation);
  }
}

/** An answer takes time to arrive, so it is true if it was so at some moment since the request was made. */
function checkDone(oracle, { name, input, since }, { key, effect: { action, pins }, receipt }) {
  const isRepeat = name === "push" && receipt <= since.receipt;
  const isShown =
    oracle.hasLanded(key, action, pins) &&
    (name !== "push" || (pins.object ?? pins.commit) === input.commit) &&
    (!pins.commit || oracle.target.hasShown(pins, since.move, { exactly: isRepeat }));
  oracle.require(isShown, "done is shown", `${name} was told that ${action} of ${key} is done`);
  if (isRepeat) oracle.reach("repeat done");
}

function checkWait(oracle, { input: { key }, since }, { state, notice }) {
  const last = [...oracle.works.get(key).executed.values()].at(-1);
  const isOfEarlierPush = last?.commit && last.receipt <= since.receipt;
  if (!isOfEarlierPush || (state !== "verified" && notice?.kind !== "executed")) return;
  const isShown = oracle.target.hasShown(last, since.move);
  oracle.require(isShown, "done is shown", `wait was told that ${key} is done`);
}

function checkKept(oracle, { name, since }, { key, effect: { action, pins }, waiting_for }) {
  const { stages, formerStages } = oracle.works.get(key);
  const lately = formerStages.filter(({ until }) => until > since.receipt);
  const isKept = [stages.get(action), ...lately].some((stage) => isSameEffect(stage, pins));
  oracle.require(isKept, "kept is kept", `${name} was told that ${action} of ${key} is kept`);
  oracle.reach(`${name} kept for ${waiting_for.split(":")[0]}`);
}

/** The story sends nothing new for work that is stopped. Here the answer is held to have stopped all of it. */
function checkStop(oracle, { name, input: { key }, since }, { result, reasons, in_flight = [], receipt }) {
  const fail = (what) => oracle.broken("a stop is taken", `${name} of ${key ?? "the broker"} ${what}`);
  if (result !== "done")
    return NOT_THEIRS_TO_STOP.includes(reasons[0].code) || fail(`was refused as ${reasons[0].code}`);
  if (name === "hold") return since.wasOnHold || oracle.lastHold > since.receipt || fail("held nothing");
  const work = oracle.works.get(key);
  for (const each of familyOf(oracle, work).filter(({ changedAt }) => changedAt <= since.receipt)) {
    const hasEnded = each.isCancelled || each.isVerified;
    if (!hasEnded && (name === "cancel" || !(each.deniedAt > since.receipt))) fail(`left ${each.key} going`);
  }
  for (const each of familyOf(oracle, work)) {
    if (!(each.open?.receipt <= since.receipt)) continue;
    const isNamed = in_flight.some(({ key, pins }) => key === each.key && isSameEffect(pins, each.open.pins));
    if (!isNamed) fail(`did not say that ${each.key} is in flight`);
    if (receipt) oracle.reach(`${name} in flight`);
  }
}
