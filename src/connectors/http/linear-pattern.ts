// A schema's patterns, run by RE2, whose time grows only with the length of the text.
import { RE2JS } from "re2js";

/** Lookarounds and back-references. It may also match a pattern that only quotes one, which then just runs as it is. */
const NEEDS_BACKTRACKING = /\(\?<?[=!]|\\[1-9k]/;
/** A class, an escape or a dot: each stands for one character out of a set. */
const ONE_CHARACTER =
  /\[(?:\\.|[^\]\\])*\]|\\(?:[pPu]\{[^}]*\}|u[dD][89abAB]..\\u[dD][c-fC-F]..|u.{4}|x..|c.|[^bB])|\./gsu;
const FIRST_SURROGATE = 0xd800;
/** There are as many surrogates, so they make up exactly one run. */
const RUN = Array.from({ length: 0x800 }, (_, offset) => offset);

/** Every character in order, in runs that have no gap. Surrogates are left out: no parsed text holds one alone. */
function everyCharacter(): string[] {
  const runs: string[] = [];
  for (let first = 0; first <= 0x10ffff; first += RUN.length) {
    if (first !== FIRST_SURROGATE) runs.push(String.fromCodePoint(...RUN.map((offset) => first + offset)));
  }
  return runs;
}

let alphabet: string[] | undefined;

const escaped = (code: number) => String.raw`\x{${code.toString(16)}}`;

/** The engines disagree on what `\s`, `.` and others stand for, so each set is spelt out as JavaScript reads it. */
function spellOut(set: string): string {
  alphabet ??= everyCharacter();
  const members = new RegExp(`${set}+`, "gu");
  const ranges = alphabet
    .flatMap((run) => run.match(members) ?? [])
    .map((range) => {
      const first = range.codePointAt(0) ?? 0;
      const count = first > 0xffff ? range.length / 2 : range.length;
      return `${escaped(first)}-${escaped(first + count - 1)}`;
    });
  return ranges.length === 0 ? `[^${escaped(0)}-${escaped(0x10ffff)}]` : `[${ranges.join("")}]`;
}

/** Matches exactly what `new RegExp(pattern, "u")` does. What RE2 cannot express is left to that, and to the time limit. */
export function linearPattern(pattern: string): { test(text: string): boolean; toString(): string } {
  const native = new RegExp(pattern, "u");
  if (NEEDS_BACKTRACKING.test(pattern)) return native;
  try {
    const linear = RE2JS.compile(pattern.replace(ONE_CHARACTER, spellOut));
    // Ajv tells patterns apart by their text.
    return { test: (text) => linear.test(text), toString: () => String(native) };
  } catch {
    // RE2 repeats nothing over 1,000 times.
    return native;
  }
}
