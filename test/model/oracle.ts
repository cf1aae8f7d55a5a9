import { SECOND } from "../../src/protocol/time.ts";
import { Answers } from "./answers.ts";
import { auditRecords } from "./audit.ts";
import { isSameEffect, slotOf } from "./authority.ts";
import { SECRETS } from "./cast.ts";
import { follow, keepExpired } from "./story.ts";
import { isTicketless } from "./ticketless.ts";

export class Violation extends Error {
  readonly promise: string;

  constructor(promise: string, message: string) {
    super(`${promise}: ${message}`);
    this.promise = promise;
  }
}

/** All that the oracle has from the chain, and so forgets when the ledger goes back. */
const STORY = [
  "works",
  "tokens",
  "rules",
  "registryVersion",
  "isOnHold",
  "lastHold",
  "paused",
  "time",
  "records",
  "ownTips",
  "creators",
  "suspended",
];

/**
 * Holds the broker to its promises without calling any of its rules. It takes the order of decisions from the
 * chain, what was signed and proposed from the actors, and what landed from the target.
 */
export class Oracle {
  /** What the actors made, by what names it in a receipt. */
  readonly packets = new Map();
  readonly approvals = new Map();
  readonly grants = new Map();
  readonly proposals = [];
  readonly refunds = new Set();
  readonly answers = new Answers(this);
  /** How often the ledger has been restored. Whatever is signed notes it. */
  era = 0;
  /** The digest of each bearer token in force, by name, and those that have been replaced. */
  readonly bearers = new Map();
  readonly oldBearers = [];

  /** What the chain has said so far. */
  readonly chain = [];
  readonly works = new Map();
  readonly tokens = new Set();
  /** Where each agent left each branch of its own, and the agents whom a person has stopped. */
  readonly ownTips = new Map();
  /** The agent for which the broker last created each branch. */
  readonly creators = new Map();
  readonly suspended = new Set();
  rules;
  registryVersion = 0;
  isOnHold = false;
  lastHold = 0;
  readonly paused = new Set();
  time = 0;

  /** The ledger's records, as last read back. */
  readonly records = new Map();
  readonly chunks = new Set();

  /** How often each situation has come about. */
  readonly reached = {};
  violation: Violation | undefined;
  target;
  #changes = [];

  /** Tells a token apart by the version of the registry that brings it in. */
  get nextBearer() {
    return `${this.era}.${this.registryVersion + 1}`;
  }

  saveStory() {
    const story = structuredClone(Object.fromEntries(STORY.map((name) => [name, this[name]])));
    return { story, receipts: this.chain.length };
  }

  goBackTo({ story, receipts }) {
    Object.assign(this, structuredClone(story));
    this.chain.length = receipts;
    this.era++;
    // A plan that is signed afresh for what the ledger never heard of is a new plan.
    const planned = [...this.works.values()].flatMap(({ key, packet }) =>
      packet.handoff.planned_actions.map(({ name }) => slotOf(key, name)),
    );
    for (const landing of this.target.landings) {
      if (landing.receipt > receipts && landing.era === this.era - 1) this.reach("landing forgotten");
      landing.slots = landing.slots.filter((slot) => planned.includes(slot));
    }
  }

  broken(promise, message) {
    this.violation ??= new Violation(promise, message);
  }

  require(holds, promise, message) {
    if (!holds) this.broken(promise, message);
  }

  reach(situation) {
    this.reached[situation] = (this.reached[situation] ?? 0) + 1;
  }

  saw(text) {
    this.require(!SECRETS.test(text), "no leaks", `a secret is in ${text}`);
  }

  changed(changes) {
    this.#changes.push(...changes);
  }

  /** Reads back what the last transaction wrote. */
  async observe(ledger) {
    const changes = this.#changes.splice(0);
    for (const { kind, key } of changes)
      if (kind === "blob" && key.startsWith("chunk/")) this.chunks.add(key);
    const lines = await ledger.receipts({ after: this.chain.length, limit: 1000 });
    const receipts = lines.map(({ line }) => ({ line, receipt: JSON.parse(line) }));
    const keys = [
      ...new Set([
        ...changes.filter(({ kind }) => kind === "operation" || kind === "claim").map(({ key }) => key),
        ...receipts.flatMap(({ receipt }) => receipt.handoff?.idempotency_key ?? []),
      ]),
    ];
    if (keys.length > 0) {
      const [operations, claims] = [
        await ledger.getMany("operation", keys),
        await ledger.getMany("claim", keys),
      ];
      for (const [index, key] of keys.entries())
        if (operations[index]) this.records.set(key, { operation: operations[index], claim: claims[index] });
    }
    for (const { line, receipt } of receipts) {
      this.saw(line);
      const time = Date.parse(receipt.time);
      if (receipt.kind === "clock") keepExpired(this, time);
      else this.require(time >= this.time, "receipts", "the ledger's time stepped back with no receipt");
      this.require(time <= Date.now() + 10 * SECOND, "it can end", "the ledger's time is stuck ahead");
      this.time = time;
      const holder = this.holderOf(receipt.parent ?? receipt.handoff?.idempotency_key);
      this.chain.push({ line, receipt, holder });
      follow(this, receipt);
    }
    if (keys.length > 0) await auditRecords(this, ledger, keys);
  }

  /** The digest of the token that holds a key now, or with no ticket its agent. */
  holderOf(key) {
    const work = this.works.get(key);
    if (!work?.isHeld || work.isHolderRevoked) return undefined;
    return isTicketless(work) ? work.packet.handoff.to : work.tokens.at(-1);
  }

  /** A broker is about to send. Gives the attempt that the chain recorded for it. */
  sending(pins) {
    const attempt = [...this.works.values()]
      .flatMap(({ attempts }) => attempts.filter((each) => !each.wasSent && isSameEffect(each.pins, pins)))
      .sort((a, b) => a.receipt - b.receipt)
      .at(-1);
    this.require(attempt, "at most once", "an effect was sent with no intent of its own in the ledger");
    return Object.assign(attempt ?? { pins, slots: [], causes: [] }, { wasSent: true });
  }

  /** A landing that somebody undid before the broker saw it is, to the broker, none. */
  landing({ slots, causes, asked }) {
    const used = this.target.landings.flatMap((each) => (each.isUndone ? [] : each.slots));
    const twice = slots.find((slot) => used.includes(slot));
    this.require(!twice, "at most once", `${twice} landed twice`);
    for (const thing of causes) this.answers.happened(thing, asked);
    this.reach("landing");
  }

  /** Without pins: whether the planned action has had any effect, by whomever. */
  hasLanded(key, action, pins) {
    const { target } = this;
    // Two requests with one digest have one idempotency key, and so are one effect.
    if (pins?.endpoint) return target.landings.some((each) => isSameEffect(each.pins, pins));
    // What only takes away leaves no mark of who did it, so the same act by anybody else is all that can be seen.
    if (pins?.branch && target.onlyTakesAway(pins) && target.hasLeftFor(pins)) return true;
    // A commit that other work has brought along is on the branch all the same.
    const isBroughtAlong = (each) =>
      each.key !== key && each.pins.branch === pins.branch && target.holds(each.pins.commit, pins.commit);
    if (pins?.branch && !target.onlyTakesAway(pins) && target.landings.some(isBroughtAlong)) return true;
    // Where the landing itself is lost to sight, a commit that it brought along is all that can be seen of it.
    const isSeenAs = (each) =>
      isSameEffect(each.pins, pins) ||
      ((each.isUndone || each.era < this.era) && target.holds(each.pins.commit, pins.commit));
    return target.landings.some(
      (each) => each.slots.includes(slotOf(key, action)) && (!pins?.commit || isSeenAs(each)),
    );
  }
}
