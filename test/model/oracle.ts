import { auditRecords } from "./audit.ts";
import { isSamePush } from "./authority.ts";
import { SECRETS } from "./cast.ts";
import { follow } from "./story.ts";

export class Violation extends Error {
  readonly promise: string;

  constructor(promise: string, message: string) {
    super(`${promise}: ${message}`);
    this.promise = promise;
  }
}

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

  /** What the chain has said so far. */
  readonly chain = [];
  readonly works = new Map();
  readonly tokens = new Set();
  rules;
  registryVersion = 0;
  isOnHold = false;
  time = 0;

  /** The ledger's records, as last read back. */
  readonly records = new Map();
  readonly chunks = new Set();

  /** How often each situation has come about. */
  readonly reached = {};
  violation: Violation | undefined;
  target;
  #changes = [];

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
      this.require(Date.parse(receipt.time) >= this.time, "receipts", "the ledger's time stepped back");
      this.time = Date.parse(receipt.time);
      const holder = this.holderOf(receipt.parent ?? receipt.handoff?.idempotency_key);
      this.chain.push({ line, receipt, holder });
      follow(this, receipt);
    }
    if (keys.length > 0) await auditRecords(this, ledger, keys);
  }

  /** The digest of the token that holds a key now. */
  holderOf(key) {
    const work = this.works.get(key);
    return work?.isHeld && !work.isHolderRevoked ? work.tokens.at(-1) : undefined;
  }

  /** A broker is about to send. Gives the attempt that the chain recorded for it. */
  sending(key, pins) {
    const attempt = this.works
      .get(key)
      .attempts.findLast((each) => !each.wasSent && isSamePush(each.pins, pins));
    this.require(attempt, "at most once", `${key} was sent with no intent of its own in the ledger`);
    return Object.assign(attempt ?? { key, pins, time: this.time }, { wasSent: true });
  }

  landed(attempt) {
    const { key, action } = attempt;
    const landings = this.target.landings.filter((each) => each.key === key && each.action === action);
    this.require(landings.length === 1, "at most once", `${action} of ${key} landed twice`);
    this.reach("landing");
  }

  hasLanded(key, action, pins) {
    return this.target.landings.some(
      (each) => each.key === key && each.action === action && (!pins || isSamePush(each.pins, pins)),
    );
  }
}
