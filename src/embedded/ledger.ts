import { examineSource } from "../checker/check.ts";
import { type PacketSource, readPacket } from "../checker/read.ts";
import type { Verdict } from "../checker/verdict.ts";
import type { Rule } from "../decide/core/state.ts";
import type { Claim } from "../ledger/claim-record.ts";
import { DEFAULT_CLAIM_LIMIT_MS } from "../ledger/holding.ts";
import { type CheckOptions, contextFor } from "../node/check.ts";
import { newToken } from "../node/crypto.ts";
import { canonical } from "../protocol/canonical.ts";
import type { Crypto } from "../protocol/crypto.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { type Refusal, reason, refusal } from "../protocol/reasons.ts";
import { HOUR } from "../protocol/time.ts";
import { isAbsent, isText } from "../protocol/values.ts";
import type { Sequencer } from "../store/types.ts";
import {
  type Completed,
  claimRule,
  completeRule,
  confirmRule,
  type Holding,
  intendRule,
  type Outcome,
  type Reconciled,
  type Released,
  reconcileRule,
  rehearsed,
  releaseRule,
} from "./rules.ts";

export interface LedgerSettings {
  crypto: Crypto;
  /** Epoch milliseconds. */
  clock: () => number;
  /** Decides as of this time, and leaves alone the ledger's own, which could never step back from it. */
  asOf?: number | undefined;
  /** How long a claim may stay open before its outcome counts as unknown. 24 by default. */
  reserveTtlHours?: number | undefined;
}

export interface DryRun {
  /** Decide, and record nothing. */
  dryRun?: boolean | undefined;
}

export interface Executed<Result> {
  decision: "EXECUTED";
  idempotency_key: string;
  action: string;
  epoch: number;
  result: Result;
}

const RECEIPTS_PER_READ = 500;

/** Claims and effects for a program that runs its own effects. A refusal is an answer, and is never thrown. */
export class Ledger {
  readonly #open: () => Promise<Sequencer>;
  readonly #crypto: Crypto;
  readonly #clock: () => number;
  readonly #asOf: number | undefined;
  readonly #claimLimitMs: number;
  readonly #running = new Set<Promise<unknown>>();
  #opened: Promise<Sequencer> | undefined;
  #isClosed = false;

  /** A function is called at the first use, so a packet that cannot be read leaves no file behind. */
  constructor(
    store: Sequencer | (() => Promise<Sequencer>),
    { crypto, clock, asOf, reserveTtlHours }: LedgerSettings,
  ) {
    this.#open = typeof store === "function" ? store : async () => store;
    if (typeof store !== "function") this.#opened = this.#open();
    this.#crypto = crypto;
    this.#clock = clock;
    this.#asOf = asOf;
    this.#claimLimitMs = reserveTtlHours === undefined ? DEFAULT_CLAIM_LIMIT_MS : reserveTtlHours * HOUR;
  }

  /** Runs the seven checks, and on ACCEPT holds the packet's key. The token is in the answer and nowhere else. */
  async claim(packet: PacketSource, options: CheckOptions & DryRun = {}): Promise<Verdict> {
    const crypto = this.#crypto;
    const examination = examineSource(packet, contextFor(options, crypto, this.#asOf ?? this.#clock()));
    if ("fault" in examination) return refusal([examination.fault]);
    const token = newToken("ct");
    const command = { examination, tokenSha256: crypto.sha256(token), claimLimitMs: this.#claimLimitMs };
    const answer = await this.#submit(claimRule, command, examination.handoff?.idempotency_key, options);
    if ("decision" in answer) return answer;
    const { verdict, epoch } = answer;
    const isHeld = verdict.decision === "ACCEPT" && epoch !== undefined && !options.dryRun;
    return isHeld ? { ...verdict, claim: { epoch, token } } : verdict;
  }

  /** The token is compared if it is given. */
  async complete(
    packet: PacketSource,
    options: { claimToken?: string | undefined } & DryRun = {},
  ): Promise<Completed | Refusal> {
    const holding = this.#holdingOf(packet, options.claimToken);
    return "decision" in holding ? holding : this.#submit(completeRule, holding, holding.key, options);
  }

  /** Frees the packet's key, whoever holds it. A claim within its limit needs `force`. */
  async release(
    packet: PacketSource,
    options: { force?: boolean | undefined } & DryRun = {},
  ): Promise<Released | Refusal> {
    const holding = this.#holdingOf(packet, undefined);
    if ("decision" in holding) return holding;
    const command = { key: holding.key, force: options.force === true, claimLimitMs: this.#claimLimitMs };
    return this.#submit(releaseRule, command, holding.key, options);
  }

  /**
   * Records the intent durably, runs `effect` outside the lock, and records that it ran. A REJECT means that
   * this call did not run it. What it throws is thrown on, and the action stays unknown until `reconcile`.
   */
  async fenced<Result>(
    packet: PacketSource,
    { claimToken, action }: { claimToken: string; action: string },
    effect: (fence: { epoch: number }) => Result | Promise<Result>,
  ): Promise<Executed<Result> | Refusal> {
    assertName("action", action);
    if (typeof effect !== "function") throw badArgument("the effect must be a function");
    const holding = this.#holdingOf(packet, claimToken);
    if ("decision" in holding) return holding;
    const running = this.#runOnce({ ...holding, action, tokenRequired: true }, effect);
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }

  /** Settles an action whose outcome was unknown. After `not_executed` it may be run again. */
  async reconcile(key: string, action: string, outcome: Outcome): Promise<Reconciled | Refusal> {
    assertName("key", key);
    assertName("action", action);
    if (outcome !== "executed" && outcome !== "not_executed") {
      throw badArgument('the outcome must be "executed" or "not_executed"');
    }
    return this.#submit(reconcileRule, { key, action, outcome }, key);
  }

  /** A copy of the record under this key. */
  async get(key: string): Promise<Claim | undefined> {
    assertName("key", key);
    return structuredClone(await (await this.#sequencer()).get("claim", key));
  }

  /** Each receipt as its line of JSON, in order, from the one that follows `after`. */
  async *receipts(after = 0): AsyncGenerator<string> {
    const sequencer = await this.#sequencer();
    for (let last: number | undefined = after; last !== undefined; ) {
      const page = await sequencer.receipts({ after: last, limit: RECEIPTS_PER_READ });
      for (const { line } of page) yield line;
      last = page.at(-1)?.seq;
    }
  }

  /** Waits for running effects, so that their outcomes are recorded. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await Promise.allSettled(this.#running);
    await (await this.#opened?.catch(() => undefined))?.close();
  }

  async #runOnce<Result>(
    command: Holding & { action: string },
    effect: (fence: { epoch: number }) => Result | Promise<Result>,
  ): Promise<Executed<Result> | Refusal> {
    const opened = this.#sequencer();
    const intent = await this.#submit(intendRule, command, command.key);
    if (intent.decision === "REJECT") return intent;
    const { key, action, epoch } = intent;
    const result = await effect({ epoch });
    // A failure here is thrown, because a REJECT would say that the effect did not run.
    await (await opened).submit(confirmRule, intent, [["claim", key]]);
    return { decision: "EXECUTED", idempotency_key: key, action, epoch, result };
  }

  #sequencer(): Promise<Sequencer> {
    if (this.#isClosed) throw new WaybillError("ledger_closed", "the ledger is closed");
    this.#opened ??= this.#open();
    return this.#opened;
  }

  async #submit<Command, Answer>(
    rule: Rule<Command, Answer>,
    command: Command,
    key: string | undefined,
    { dryRun }: DryRun = {},
  ): Promise<Answer | Refusal> {
    const timed: typeof rule = (state, given, now) => rule(state, given, this.#asOf ?? now);
    try {
      const sequencer = await this.#sequencer();
      return await sequencer.submit(dryRun ? rehearsed(timed) : timed, command, key ? [["claim", key]] : []);
    } catch (error) {
      const code = error instanceof WaybillError ? error.code : undefined;
      if (code !== "ledger_corrupt" && code !== "ledger_required") throw error;
      return refusal([reason(code, messageOf(error))]);
    }
  }

  #holdingOf(source: PacketSource, claimToken: string | undefined): Holding | Refusal {
    const read = readPacket(source);
    if ("fault" in read && read.fault.code !== "missing_handoff") return refusal([read.fault]);
    const handoff = "packet" in read ? read.packet.handoff : {};
    const { idempotency_key: key, id, trace_id, depends_on } = handoff;
    if (!isText(key))
      return refusal([reason("missing_idempotency_key", "the packet names no idempotency key")]);
    return {
      key,
      // An undefined id would not be compared.
      handoffId: id ?? null,
      traceId: isText(trace_id) ? trace_id : undefined,
      dependsOn: Array.isArray(depends_on) ? depends_on.filter(isText) : [],
      packetSha256: this.#crypto.sha256(canonical(handoff)),
      tokenSha256: isAbsent(claimToken) ? undefined : this.#crypto.sha256(String(claimToken)),
      tokenRequired: false,
    };
  }
}

const badArgument = (message: string) => new WaybillError("bad_argument", message);

function assertName(role: string, name: string): void {
  if (!isText(name) || !name.isWellFormed()) throw badArgument(`the ${role} must be text that is not empty`);
}
