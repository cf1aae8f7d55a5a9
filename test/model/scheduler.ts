import { setImmediate as everythingReady } from "node:timers/promises";

/**
 * Every call that a broker makes to the ledger or the target stops at a gate here, and the gates open one
 * at a time. So the seed alone decides how requests interleave, whichever store is underneath.
 */
export class Scheduler {
  step = 0;
  /** Once faults stop, nothing is held back. */
  isCalm = false;
  #gates = [];
  readonly #random;
  readonly #afterCommit;

  constructor(random, afterCommit) {
    this.#random = random;
    this.#afterCommit = afterCommit;
  }

  /** For how many steps to hold a call back: usually none, and now and then very many. */
  pause(probability) {
    if (this.isCalm || !this.#random.chance(probability)) return 0;
    return this.#random.between(1, Number(this.#random.weighted({ 4: 70, 40: 24, 250: 6 })));
  }

  /** `kind` is `submit` for a command, and `idle` for a sweeper between its rounds. */
  gate(owner, pause, work = () => undefined, kind = "call") {
    return new Promise((resolve, reject) => {
      const dueAt = pause > 0 ? this.step + pause : undefined;
      if (!owner.hasCrashed) this.#gates.push({ owner, kind, work, dueAt, resolve, reject });
    });
  }

  /** Whatever it was in the middle of never goes on. */
  abandon(owner) {
    owner.hasCrashed = true;
    const lost = this.#gates.filter((gate) => gate.owner === owner && gate.kind !== "idle").length;
    this.#gates = this.#gates.filter((gate) => gate.owner !== owner);
    return lost;
  }

  /** Lets one call that has waited long enough go on. False if there is none. */
  async resumeOne() {
    const due = this.#gates.filter(({ dueAt }) => dueAt <= this.step);
    if (due.length > 0) await this.#open(this.#random.pick(due));
    return due.length > 0;
  }

  /** Runs on until everything has ended or is held back. */
  async settle() {
    for (;;) {
      await everythingReady();
      const gate = this.#gates.find(
        ({ dueAt, kind }) => dueAt === undefined || (this.isCalm && kind !== "idle"),
      );
      if (!gate) return;
      await this.#open(gate);
    }
  }

  async wakeSweepers() {
    for (const gate of this.#gates.filter(({ kind }) => kind === "idle")) {
      await this.#open(gate);
      await this.settle();
    }
  }

  async #open(first) {
    const isBatch = first.kind === "submit" && this.#random.chance(0.2);
    const opened = isBatch
      ? this.#gates.filter(({ owner, kind }) => owner === first.owner && kind === "submit")
      : [first];
    this.#gates = this.#gates.filter((gate) => !opened.includes(gate));
    const results = await Promise.allSettled(opened.map(async ({ work }) => work()));
    if (first.kind === "submit") await this.#afterCommit(opened.length);
    for (const [index, { resolve, reject }] of opened.entries()) {
      const result = results[index];
      if (result.status === "fulfilled") resolve(result.value);
      else reject(result.reason);
    }
  }
}
