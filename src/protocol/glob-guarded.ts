import { foldCase, type Glob, globOf, isAscii, isWild, type Matcher, matcherOf, tokenOf } from "./glob.ts";
import { type GlobToken, isNotSlash } from "./glob-automaton.ts";
import { expandBraces } from "./glob-braces.ts";
import { type Steps, unlimited } from "./steps.ts";
import { distinct, own } from "./values.ts";

/** A `]` that comes first in brackets is one of their members. */
const SHELL_TOKEN =
  /\[[!^]?(?:\]|(?![!^\]])|(?<=[!^])(?!\]))(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|\\.|\*\*\/|\*\*|./gsu;
const MEMBER = /\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?/gsu;

const CLASSES: Record<string, RegExp> = {
  alnum: /[\p{L}\d]/u,
  alpha: /\p{L}/u,
  blank: /[ \t]/,
  cntrl: /\p{Cc}/u,
  digit: /\d/,
  graph: /[^\p{Cc} ]/u,
  lower: /\p{Ll}/u,
  print: /\P{Cc}/u,
  punct: /[\p{P}\p{S}]/u,
  space: /\s/,
  upper: /\p{Lu}/u,
  xdigit: /[\da-f]/i,
};

function bracketsOf(text: string): GlobToken {
  const isNegated = /^[!^]/.test(text);
  const members = [...text.slice(isNegated ? 1 : 0).matchAll(MEMBER)].map(
    ([, name, first = "", last = first]) => {
      if (name) return (code: number) => own(CLASSES, name)?.test(String.fromCodePoint(code)) ?? false;
      const [low, high] = [first.codePointAt(0) ?? 0, last.codePointAt(0) ?? 0];
      // To git, a range that runs backwards still holds its first character.
      return (code: number) => code === low || (low < code && code <= high);
    },
  );
  return (code) => isNotSlash(code) && members.some((holds) => holds(code)) !== isNegated;
}

function shellTokensOf(text: string): GlobToken[] {
  return (text.match(SHELL_TOKEN) ?? []).map((token) => {
    if (token.length > 1 && token.startsWith("[")) return bracketsOf(token.slice(1, -1));
    return token.length > 1 && token.startsWith("\\") ? (token.codePointAt(1) as number) : tokenOf(token);
  });
}

function shellGlobOf(pattern: string): Glob {
  return {
    pattern,
    prefix: pattern.slice(0, pattern.search(/[*?[\\]/)),
    suffix: "",
    tokensOf: shellTokensOf,
  };
}

/** The pattern from the repository's top, without `.`, `..` or spare slashes. The top itself is "". */
export function fromTheTop(pattern: string): string {
  const names: string[] = [];
  for (const name of pattern.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return names.join("/");
}

/** Whole-path patterns for all that a line of .gitignore names, and all that lies in it. */
function ignoredBy(line: string): string[] {
  if (line === "") return [];
  const path = fromTheTop(line).replace(/(?<!\\)\*{3,}/g, "**");
  if (path === "") return ["**"];
  const placed = /\/[^/]|^\//.test(line) ? path : `**/${path}`;
  return [placed, `${placed}/**`];
}

/** Every way in which somebody may have meant a pattern. Braces past counting stand for any text. */
function readingsOf(pattern: string): string[] {
  const lines = [pattern, ...(expandBraces(pattern) ?? [pattern.replace(/\{.*\}/s, "**")])];
  const trimmed = lines.flatMap((line) => [line, line.replace(/(?<!\\) +$/, ""), line.trim()]);
  // A symlink or a submodule in a folder's place would supply its whole content.
  const withFolder = (glob: string) => (glob.endsWith("/**") ? [glob, glob.slice(0, -3)] : [glob]);
  return distinct([pattern, ...distinct(trimmed).flatMap(ignoredBy)].flatMap(withFolder));
}

function readingsMatcher(patterns: readonly string[], steps: Steps): Matcher {
  const readings = distinct(patterns.flatMap(readingsOf));
  const literals = readings.filter((reading) => !isWild(reading));
  const shellGlobs = readings.filter((reading) => /[[\\]/.test(reading)).map(shellGlobOf);
  return matcherOf(literals, [...readings.filter(isWild).map(globOf), ...shellGlobs], steps);
}

/** Names that a macOS or Windows checkout treats as one become equal. */
function foldName(text: string, steps: Steps): string {
  steps.spend(20 + text.length);
  if (isAscii(text)) return text.toLowerCase();
  steps.spend(60 * text.length);
  // Normalising sorts each run of combining marks, in time that grows with its square.
  steps.spend((text.match(/\p{M}/gu)?.length ?? 0) ** 2);
  return foldCase(text.replace(/\p{Default_Ignorable_Code_Point}/gu, "").normalize("NFD")).normalize("NFC");
}

/**
 * A test for paths that are guarded, which errs towards yes. A pattern matches what it would as a plain glob, in
 * .gitignore or in a shell, ignoring case and Unicode form.
 */
export function guardedMatcher(patterns: readonly string[], steps = unlimited()): Matcher {
  if (patterns.length === 0) return () => false;
  const folded = readingsMatcher(
    patterns.map((pattern) => foldName(pattern, steps)),
    steps,
  );
  // Folding can also lose a match, such as that of `[!a-z]` with `A`.
  const asWritten = readingsMatcher(patterns, steps);
  return (path) => folded(foldName(path, steps)) || asWritten(path);
}
