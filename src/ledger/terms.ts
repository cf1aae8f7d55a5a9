/**
 * A term is one entry of the ledger's only index: printable ASCII that sorts the same in every store.
 * Each part ends with a space, which sorts below all else, so a shorter term is a prefix of the longer ones.
 */
export function term(...parts: string[]): string {
  return parts.map((part) => `${encodeURIComponent(part)} `).join("");
}

/** A time or a count as a part that sorts by value. */
export function ordinal(value: number): string {
  return String(Math.trunc(value)).padStart(15, "0");
}

/** The terms from `from`, up to but not including `to`. */
export interface TermRange {
  from: string;
  to: string;
}

export function startingWith(prefix: string): TermRange {
  return { from: prefix, to: `${prefix}\x7f` };
}

export function exactly(whole: string): TermRange {
  return { from: whole, to: `${whole}!` };
}
