import type { Answer } from "../../api/views.ts";
import type { Claims } from "../../ledger/claim-record.ts";
import { rivalRanges } from "../../ledger/path-index.ts";
import type { ReceiptBody } from "../../ledger/receipt.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { CONTROL, type Control, type Kind, type Records, type Run, TALLY, type Tally } from "./records.ts";
import type { Change, Decision, Rule, State } from "./state.ts";

/** A decision being made. It reads its own writes, though the index shows them only to later commands. */
export class Draft implements Claims {
  readonly now: number;
  readonly #state: State;
  readonly #changes = new Map<string, Change>();
  readonly #receipts: ReceiptBody[] = [];

  constructor(state: State, now: number) {
    this.#state = state;
    this.now = now;
  }

  get<K extends Kind>(kind: K, key: string): Records[K] | undefined {
    const change = this.#changes.size > 0 ? this.#changes.get(`${kind}/${key}`) : undefined;
    return change ? ((change.value as Records[K] | null) ?? undefined) : this.#state.get(kind, key);
  }

  put<K extends Kind>(kind: K, key: string, value: Records[K] | null): void {
    this.#changes.set(`${kind}/${key}`, { kind, key, value } as Change);
  }

  putBlob(key: string, value: Uint8Array | null): void {
    this.#changes.set(`blob/${key}`, { kind: "blob", key, value });
  }

  find(range: TermRange): string[] {
    return this.#state.find([range]);
  }

  claim(key: string) {
    return this.get("claim", key);
  }

  rivals(arenas: readonly string[], patterns: readonly string[]): string[] {
    return this.#state.find(rivalRanges(arenas, patterns));
  }

  get control(): Control {
    return this.get("control", CONTROL) ?? { registryVersion: 0 };
  }

  get tally(): Tally {
    return this.get("tally", TALLY) ?? { states: {}, stagedBytes: 0 };
  }

  get nextSeq(): number {
    return this.#state.nextSeq + this.#receipts.length;
  }

  /** Gives the receipt's `seq`. */
  receipt(body: ReceiptBody): number {
    this.#receipts.push(body);
    return this.nextSeq - 1;
  }

  decision<A>(answer: A): Decision<A> {
    return { changes: [...this.#changes.values()], receipts: this.#receipts, answer };
  }
}

/** What was checked outside the lock has changed since. The broker checks again, and submits again. */
export class StaleCheck extends Error {}

export interface Caller {
  name: string;
  isHuman: boolean;
  isOperator: boolean;
  /** The registry that authenticated the caller, and that any checks were made against. */
  registryVersion: number;
  /** Present if a run token stands in for the agent. */
  run?: Run | undefined;
  /** A digest of the request, if its sender may repeat it. */
  requestId?: string | undefined;
}

export function rule<C, A>(decide: (draft: Draft, command: C) => A): Rule<C, A> {
  return (state, command, now) => {
    const draft = new Draft(state, now);
    return draft.decision(decide(draft, command));
  };
}

export function assertRegistryVersion(draft: Draft, version: number): void {
  if (draft.control.registryVersion !== version) throw new StaleCheck();
}

/** A rule for somebody's request: it holds only under the registry that they were known by, and only once. */
export function requestRule<C extends { caller: Caller }>(
  decide: (draft: Draft, command: C) => Answer,
): Rule<C, Answer> {
  return rule((draft, command: C) => {
    const { registryVersion, requestId } = command.caller;
    assertRegistryVersion(draft, registryVersion);
    const earlier = requestId === undefined ? undefined : draft.get("request", requestId);
    if (earlier) return earlier;
    const answer = decide(draft, command);
    if (requestId !== undefined && answer.decision === "RECORDED") draft.put("request", requestId, answer);
    return answer;
  });
}
