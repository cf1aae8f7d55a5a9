import { setTimeout as sleep } from "node:timers/promises";
import type { LedgerReader } from "../store/types.ts";

/** Those who watch the whole ledger look at most this often, however busy it is. */
const PACE_MS = 20;

export interface Watch {
  /** Only commits that change this key can change what is looked for. */
  key?: string | undefined;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

/** Lets requests sleep until a commit, at any broker, may have changed their answer. */
export class Watchers {
  readonly #sleepers = new Map<string | undefined, Set<() => void>>();
  #isClosed = false;

  constructor(ledger: LedgerReader) {
    ledger.onCommit((keys) => {
      if (this.#sleepers.size > 0) this.#wake(keys ? [undefined, ...keys] : [...this.#sleepers.keys()]);
    });
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Ends every wait, so that the broker can stop. */
  close(): void {
    this.#isClosed = true;
    this.#wake([...this.#sleepers.keys()]);
  }

  #wake(keys: (string | undefined)[]): void {
    for (const key of keys) for (const wake of this.#sleepers.get(key) ?? []) wake();
  }

  /** The first thing that `look` finds, or undefined once the wait is over. It looks at least once. */
  async until<T>(
    look: () => Promise<T | undefined>,
    { key, timeoutMs, signal }: Watch,
  ): Promise<T | undefined> {
    if (timeoutMs <= 0) return look();
    let wake = () => {};
    let isOver = false;
    const onChange = () => wake();
    const end = () => {
      isOver = true;
      wake();
    };
    const sleepers = this.#sleepers.get(key) ?? new Set();
    this.#sleepers.set(key, sleepers.add(onChange));
    const timer = setTimeout(end, timeoutMs);
    signal?.addEventListener("abort", end);
    const hasEnded = () => isOver || this.#isClosed || signal?.aborted;
    try {
      do {
        // Made before looking, so that a commit during the look is not slept through.
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const found = await look();
        if (found !== undefined || hasEnded()) return found;
        await (key === undefined ? Promise.all([changed, sleep(PACE_MS)]) : changed);
      } while (!hasEnded());
      return undefined;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      sleepers.delete(onChange);
      if (sleepers.size === 0) this.#sleepers.delete(key);
    }
  }
}
