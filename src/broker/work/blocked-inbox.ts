import { pauseOf } from "../../decide/core/holds.ts";
import { INBOX_STATES, INDEX } from "../../decide/core/indexes.ts";
import { CONTROL } from "../../decide/core/records.ts";
import { findBlocked } from "../../decide/work/blocked-work.ts";
import type { Request } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";

const INBOX_PAGE = 64;

/** What one request for the next handoff has found it cannot take, for as long as no commit may have freed it. */
export class BlockedInbox {
  /** Stops listening for commits. */
  readonly close: () => void;
  /** The latest look went through the whole inbox, and all of it is known here. */
  #isWholeInbox = false;
  readonly #request: Request;
  readonly #blockers = new Map<string, string[]>();
  /** Since the latest look began. Undefined if anything may have. */
  #changed: Set<string> | undefined = new Set();

  constructor(request: Request) {
    this.#request = request;
    this.close = request.broker.ledger.onCommit((keys) => {
      if (!keys || keys.has(CONTROL)) this.#changed = undefined;
      else for (const key of keys) this.#changed?.add(key);
    });
  }

  has(key: string): boolean {
    return this.#blockers.has(key);
  }

  /** One look: the inbox's keys that may be free, a page at a time. */
  async *candidates(): AsyncGenerator<string[]> {
    const { broker, caller } = this.#request;
    if (!(await this.#mayHaveMissedWork())) return;
    this.#isWholeInbox = false;
    const membership = await broker.membership.current();
    if (membership.hold || pauseOf(membership, caller.name)) return;
    let isAllKnown = true;
    for await (const page of pagesIn(broker.ledger, INDEX.inboxOf(caller.name), INBOX_PAGE)) {
      const keys = page.map(({ key }) => key).filter((key) => !this.has(key));
      yield keys;
      isAllKnown &&= keys.every((key) => this.has(key));
    }
    this.#isWholeInbox = isAllKnown;
  }

  /** Begins a look: forgets what commits may have freed, and says whether the inbox must be read. */
  async #mayHaveMissedWork(): Promise<boolean> {
    const { broker, caller } = this.#request;
    const [changed, known, wasWholeInbox] = [this.#changed, this.#blockers.size, this.#isWholeInbox];
    this.#changed = new Set();
    for (const [key, blockers] of this.#blockers) {
      if (!changed || changed.has(key) || blockers.some((blocker) => changed.has(blocker)))
        this.#blockers.delete(key);
    }
    if (!changed || !wasWholeInbox || this.#blockers.size < known) return true;
    // Of the inbox and what has changed, the shorter is read.
    if (changed.size >= known) return true;
    const operations = await broker.ledger.getMany("operation", [...changed]);
    return operations.some((each) => each?.to === caller.name && INBOX_STATES.includes(each.status.state));
  }

  /** Learns in one command which of these are not free. */
  async findBlocked(keys: string[]): Promise<void> {
    const { broker, caller, membership } = this.#request;
    const policy = membership.registry.policyFor(caller.name);
    const needs = keys.map((key) => ["operation", key] as const);
    const blocked = await broker.ledger.submit(findBlocked, { caller, policy, keys }, needs);
    for (const [key, blockers] of blocked) this.#blockers.set(key, blockers);
  }
}
