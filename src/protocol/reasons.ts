import { BROKER_REASONS } from "./reasons/broker.ts";
import { CHECKER_REASONS } from "./reasons/checker.ts";
import type { ReasonEntry, ReasonState } from "./reasons/entry.ts";
import { GIT_REASONS } from "./reasons/git.ts";
import { LEDGER_REASONS } from "./reasons/ledger.ts";

export type { Actor, ReasonEntry, ReasonState } from "./reasons/entry.ts";

/** Every reason code. It feeds the types, `explain` and the docs; renaming a code breaks users. */
export const REASONS = { ...CHECKER_REASONS, ...LEDGER_REASONS, ...BROKER_REASONS, ...GIT_REASONS };

export type ReasonCode = keyof typeof REASONS;

export interface Reason {
  state: ReasonState;
  /** A `ReasonCode`, sometimes followed by a colon and the field that it is about. */
  code: string;
  message: string;
}

export function reason(code: ReasonCode, message: string, field?: string): Reason {
  const { state }: ReasonEntry = REASONS[code];
  return { state, code: field === undefined ? code : `${code}:${field}`, message };
}

/** Under a symbol, so that it stays out of JSON. It lasts only as long as the reason stays in the broker's memory. */
const PATHS = Symbol("paths");

/** Notes the paths that a reason is about, for the command that would allow them. */
export const withPaths = (fault: Reason, paths: readonly string[]): Reason =>
  Object.defineProperty(fault, PATHS, { value: paths });

export const pathsOf = (fault: Reason & { [PATHS]?: readonly string[] }) => fault[PATHS];

export function baseCode(code: string): string {
  return code.split(":", 1)[0] ?? code;
}

export function explain(code: string): ReasonEntry | undefined {
  const base = baseCode(code);
  return Object.hasOwn(REASONS, base) ? REASONS[base as ReasonCode] : undefined;
}

/** A refusal takes its state from its first reason, the earliest broken link. */
export interface Refusal {
  decision: "REJECT";
  state: ReasonState;
  reasons: Reason[];
}

export function refusal(reasons: Reason[]): Refusal {
  return { decision: "REJECT", state: reasons[0]?.state ?? "invalid", reasons };
}

const NAMES_SHOWN = 10;

/** Names for a message, which must stay short however many there are. */
export function listed(names: readonly string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + more;
}
