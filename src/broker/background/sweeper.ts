import { setTimeout as sleep } from "node:timers/promises";
import { INDEX } from "../../decide/core/indexes.ts";
import { type Effect, lapsesAt, type Operation } from "../../decide/core/operation.ts";
import { dropExpiredUploads } from "../../decide/core/stages.ts";
import { expectedOf } from "../../decide/work/complete.ts";
import { isTurnOverdue } from "../../decide/work/queueing.ts";
import { tend } from "../../decide/work/recover.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { RECOVERABLE_STATES } from "../../lifecycle/recovery.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import { lookAgain, observe } from "../commit/confirm.ts";
import { commitStage, followUp } from "../commit/propose.ts";
import { type Broker, decide } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { queueFactsOf } from "../queries/busy.ts";
import { pagesIn } from "../queries/paging.ts";
import { findHold } from "../queries/stops.ts";
import { verifyOutcome } from "./verifiers.ts";

const POLL_MS = 250;
const PAGE = 256;
/** Jobs that wait on one target cannot use up those of another. */
const JOBS_PER_LANE = 8;
/** Work that waits for room in a lane is read again this often, in case something else of it has fallen due. */
const REREAD_MS = 5 * SECOND;
const PAUSE_AFTER_ERROR_MS = 5 * SECOND;

/** Each test and condition of the operator's has a lane. Files are all looked for in one place. */
function verifierLane(operation: Operation): string {
  const expectation = parseExpectation(expectedOf(operation) ?? "");
  return JSON.stringify(["verify", expectation.kind, "name" in expectation && expectation.name]);
}

/** Does what falls due without anybody asking. Its cost follows what is due, which it finds by the index. */
export class Sweeper {
  readonly #broker: Broker;
  readonly #jobs = new Map<string, { lane: string; done: Promise<void> }>();
  /** By lane, the keys that found it full, in order, and when each was last read. */
  readonly #backlogs = new Map<string, Map<string, number>>();
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();
  #refilling: Promise<void> = Promise.resolve();
  #pass: Promise<void> | undefined;
  /** The recovery rules that work already in trouble was last held against. */
  #rulesInForce = "[]";
  /** Those that the log has been told are off. */
  readonly #lapsed = new Set<string>();

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  start(): void {
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#running, this.#refilling]);
    await Promise.all([this.#pass?.catch(() => {}), ...[...this.#jobs.values()].map(({ done }) => done)]);
  }

  /** For a reader of the index, who does not wait long behind a backlog: each row is classified anyway. */
  async catchUp(): Promise<void> {
    const { ledger } = this.#broker;
    if ((await ledger.scan(INDEX.dueBy(ledger.now()), { limit: 1 })).length === 0) return;
    await Promise.race([this.#sweep(), sleep(SECOND, undefined, { ref: false })]);
  }

  async #run(): Promise<void> {
    const { watchers, log } = this.#broker;
    const { signal } = this.#stopping;
    let hasResumedIntents = false;
    while (!signal.aborted && !watchers.isClosed) {
      try {
        if (!hasResumedIntents) await this.#resumeIntents();
        hasResumedIntents = true;
        await this.#reconsiderTrouble();
        await this.#dropExpiredUploads();
        await watchers.until(() => this.#sweep().then(() => undefined), { timeoutMs: POLL_MS, signal });
      } catch (error) {
        log.error({ cause: messageOf(error) }, "the sweep failed");
        await sleep(SECOND, undefined, { signal }).catch(() => {});
      }
    }
  }

  /**
   * An intent that is open at start-up may belong to a broker that died, so the target is read at once.
   * It may as well belong to one that is still sending, so not seeing it counts only once it falls due.
   */
  #resumeIntents(): Promise<void> {
    return this.#forEach([INDEX.underWay], async ({ key, intent }) => {
      if (intent)
        this.#launch(key, this.#laneOf("look", intent), () =>
          this.#inTurn(key, async () => {
            if ((await observe(this.#broker, key, intent)).outcome === "landed")
              await lookAgain(this.#broker, key, intent);
          }),
        );
    });
  }

  /** New rules, or the end of a hold or a pause, apply to work that was in trouble before. */
  async #reconsiderTrouble(): Promise<void> {
    const membership = await this.#broker.membership.current();
    const rules = membership.hold ? [] : this.#rules(membership);
    const inForce = JSON.stringify([rules, membership.pauses]);
    if (inForce !== this.#rulesInForce && rules.length > 0) {
      const ranges = RECOVERABLE_STATES.map((state) => INDEX.inState(state));
      await this.#forEach(ranges, ({ key }) => decide(this.#broker, tend, { key, rules }));
    }
    this.#rulesInForce = inForce;
  }

  /** A rule acts in an operator's name, and lapses when they stop being one. */
  #rules({ registry }: Membership) {
    return (this.#broker.home.settings.recovery ?? []).filter(({ name, authority }) => {
      if (registry.agents.get(authority)?.isOperator) return true;
      if (!this.#lapsed.has(name))
        this.#broker.log.error(
          { rule: name, authority },
          "a recovery rule is off: its authority is no operator",
        );
      this.#lapsed.add(name);
      return false;
    });
  }

  async #dropExpiredUploads(): Promise<void> {
    const { ledger } = this.#broker;
    const expired = await ledger.scan(INDEX.uploadsExpiredBy(ledger.now()), { limit: 1 });
    if (expired.length > 0) await ledger.submit(dropExpiredUploads, undefined);
  }

  #sweep(): Promise<void> {
    const now = this.#broker.ledger.now();
    // Either way round, since the ledger's time may have stepped back.
    const isInLine = (key: string) =>
      [...this.#backlogs.values()].some((backlog) => Math.abs(now - (backlog.get(key) ?? 0)) < REREAD_MS);
    this.#pass ??= this.#forEach(
      [INDEX.dueBy(now)],
      (operation) => this.#attend(operation, now),
      isInLine,
    ).finally(() => {
      this.#pass = undefined;
    });
    return this.#pass;
  }

  async #forEach(
    ranges: TermRange[],
    visit: (operation: Operation) => Promise<void>,
    isSkipped = (_key: string) => false,
  ): Promise<void> {
    const { ledger } = this.#broker;
    for await (const page of pagesIn(ledger, ranges, PAGE)) {
      if (this.#stopping.signal.aborted) return;
      const keys = page.map(({ key }) => key).filter((key) => !isSkipped(key));
      const operations = keys.length > 0 ? await ledger.getMany("operation", keys) : [];
      await Promise.all(operations.map((operation) => operation && visit(operation)));
    }
  }

  async #attend(operation: Operation, now: number): Promise<void> {
    const broker = this.#broker;
    const { key, status, tendAt, intent, abandoned = [], verification, stages } = operation;
    const isDue = (time: number | undefined) => time !== undefined && time <= now;
    const membership = await broker.membership.current();
    if (isDue(status.changesAt) || isDue(tendAt) || isDue(lapsesAt(operation))) {
      const queue = isTurnOverdue(operation, now)
        ? await queueFactsOf(broker, membership, operation.to)
        : undefined;
      await decide(broker, tend, { key, rules: this.#rules(membership), queue });
    }
    const isHeld = membership.hold ?? (membership.pauses && (await findHold(broker, membership, operation)));
    if (broker.turns.isBusy(key)) return;

    const unseen = [...(intent ? [intent] : []), ...abandoned].find(({ checkAt }) => isDue(checkAt));
    const stage = intent || isHeld ? undefined : stages?.find(({ retryAt }) => isDue(retryAt));
    if (unseen)
      this.#launch(key, this.#laneOf("look", unseen), () =>
        this.#inTurn(key, () => lookAgain(broker, key, unseen)),
      );
    else if (isDue(verification?.dueAt))
      this.#launch(key, verifierLane(operation), () => verifyOutcome(broker, operation));
    else if (stage)
      this.#launch(key, this.#laneOf("commit", stage), () => commitStage(broker, key, stage.action));
    else if (isDue(operation.followUpAt) && !intent && !isHeld)
      this.#launch(key, this.#laneOf("follow up", stages?.[0] ?? operation.executed?.at(-1)), () =>
        followUp(broker, key),
      );
  }

  /** The first pin of a connector's target says where its effects go. A follow-up goes where the effect before it went. */
  #laneOf(job: string, effect: Effect | undefined): string {
    const pin = effect && this.#broker.connectors.get(effect.type)?.pinning.target[0];
    return JSON.stringify([job, effect?.type, pin && own(effect?.pins, pin)]);
  }

  #inTurn<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.#broker.turns.take(key, work);
  }

  /** Jobs that reach outside run beside the sweep, so that a slow target delays nothing else. */
  #launch(key: string, lane: string, job: () => Promise<unknown>): void {
    const { signal } = this.#stopping;
    if (signal.aborted || this.#jobs.has(key)) return;
    if (this.#isFull(lane)) {
      const backlog = this.#backlogs.get(lane) ?? new Map<string, number>();
      this.#backlogs.set(lane, backlog.set(key, this.#broker.ledger.now()));
      return;
    }
    this.#backlogs.get(lane)?.delete(key);
    const logFailure = (error: unknown) =>
      this.#broker.log.error({ key, cause: messageOf(error) }, "a background job failed");
    const done = job()
      .catch(async (error) => {
        logFailure(error);
        await sleep(PAUSE_AFTER_ERROR_MS, undefined, { signal }).catch(() => {});
      })
      .then(() => {
        this.#jobs.delete(key);
        this.#refilling = this.#refilling.then(() => this.#refill(lane)).catch(logFailure);
      });
    this.#jobs.set(key, { lane, done });
  }

  #isFull(lane: string): boolean {
    return [...this.#jobs.values()].filter((job) => job.lane === lane).length >= JOBS_PER_LANE;
  }

  /** The next in line starts without waiting for a sweep, if it is still due. */
  async #refill(lane: string): Promise<void> {
    const { ledger } = this.#broker;
    const backlog = this.#backlogs.get(lane) ?? new Map<string, number>();
    for (const key of backlog.keys()) {
      if (this.#stopping.signal.aborted || this.#isFull(lane)) return;
      backlog.delete(key);
      const operation = await ledger.get("operation", key);
      if (operation) await this.#attend(operation, ledger.now());
      if (this.#jobs.get(key)?.lane === lane) return;
    }
  }
}
