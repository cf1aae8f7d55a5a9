import { automatonOf, type GlobToken, isNotSlash } from "./glob-automaton.ts";
import { type Steps, unlimited } from "./steps.ts";
import { distinct } from "./values.ts";

export type Matcher = (path: string) => boolean;

/** A pattern with a wildcard, and the literal text that it starts and ends with. */
export interface Glob {
  pattern: string;
  prefix: string;
  suffix: string;
  /** Reads what follows the prefix. */
  tokensOf(text: string): GlobToken[];
}

export function isWild(pattern: string): boolean {
  return pattern.includes("*") || pattern.includes("?");
}

/** The literal text before the first wildcard. */
export function literalPrefix(pattern: string): string {
  const wildcards = [pattern.indexOf("*"), pattern.indexOf("?")].filter((index) => index >= 0);
  return pattern.slice(0, Math.min(pattern.length, ...wildcards));
}

function literalSuffix(pattern: string): string {
  const end = Math.max(pattern.lastIndexOf("*"), pattern.lastIndexOf("?")) + 1;
  let stars = 0;
  while (pattern[end - stars - 1] === "*") stars++;
  // Stars pair up from the left, and a pair takes the slash after it.
  return pattern.slice(stars > 0 && stars % 2 === 0 && pattern[end] === "/" ? end + 1 : end);
}

export function tokenOf(text: string): GlobToken {
  if (text.startsWith("*")) return text;
  return text === "?" ? isNotSlash : (text.codePointAt(0) as number);
}

const tokensOf = (text: string) => (text.match(/\*\*\/|\*\*|./gsu) ?? []).map(tokenOf);

export function globOf(pattern: string): Glob {
  return { pattern, prefix: literalPrefix(pattern), suffix: literalSuffix(pattern), tokensOf };
}

function sorted(patterns: readonly string[], steps: Steps) {
  for (const pattern of patterns) steps.spend(100 + pattern.length);
  return { literals: patterns.filter((each) => !isWild(each)), globs: patterns.filter(isWild).map(globOf) };
}

/** Tests only the items whose prefix a text starts with, so that long lists stay cheap. */
function byPrefix<Item extends { prefix: string }>(items: readonly Item[], steps: Steps) {
  const groups = new Map(items.map(({ prefix }): [string, Item[]] => [prefix, []]));
  for (const item of items) groups.get(item.prefix)?.push(item);
  const lengths = distinct(items.map(({ prefix }) => prefix.length)).sort((a, b) => a - b);
  return (text: string, holds: (item: Item) => boolean): boolean => {
    for (const length of lengths) {
      if (length > text.length) break;
      steps.spend(20 + length);
      if (groups.get(text.slice(0, length))?.some(holds)) return true;
    }
    return false;
  };
}

function endsWith(text: string, suffix: string, steps: Steps): boolean {
  steps.spend(6 + Math.min(text.length, suffix.length));
  return text.endsWith(suffix);
}

/** Tests a path that starts with the glob's prefix. Most fail on a literal part, before the automaton is even built. */
function restMatcher({ pattern, prefix, suffix, tokensOf }: Glob, steps: Steps): Matcher {
  const rest = pattern.slice(prefix.length);
  if (rest === "**") return () => true;
  let inner: string | undefined;
  let automaton: ReturnType<typeof automatonOf> | undefined;
  return (path) => {
    if (!endsWith(path, suffix, steps)) return false;
    inner ??= /^(?:\*\*\/|[*?]){1,8}([\w.-]{1,16})/.exec(rest)?.[1] ?? "";
    steps.spend(6 + path.length);
    if (!path.includes(inner)) return false;
    if (!automaton) steps.spend(500 + 100 * rest.length);
    automaton ??= automatonOf(tokensOf(rest), steps);
    return automaton(path, prefix.length);
  };
}

export function matcherOf(literals: readonly string[], globs: readonly Glob[], steps: Steps): Matcher {
  const exact = new Set(literals);
  const someGlob = byPrefix(
    globs.map((glob) => ({ prefix: glob.prefix, matches: restMatcher(glob, steps) })),
    steps,
  );
  return (path) => {
    steps.spend(20 + path.length);
    return exact.has(path) || someGlob(path, ({ matches }) => matches(path));
  };
}

/**
 * A test for whole paths. `*` and `?` stop at a slash, `**` does not, and `**` with its slash may match
 * nothing. All else is literal. Like all here that takes `steps`, it throws `OutOfSteps` when they are spent.
 */
export function anyGlobMatcher(patterns: readonly string[], steps = unlimited()): Matcher {
  const { literals, globs } = sorted(patterns, steps);
  return matcherOf(literals, globs, steps);
}

export function globMatcher(pattern: string, steps = unlimited()): Matcher {
  return anyGlobMatcher([pattern], steps);
}

/** Full case folding: the round trip takes ẞ and ß to ss, and the last step undoes the final sigma. */
export function foldCase(text: string): string {
  // Greek has two small sigmas. They are escaped, since one letter beyond ASCII makes a whole bundle slower to load.
  return text.toLowerCase().toUpperCase().toLowerCase().replaceAll("\u03c2", "\u03c3");
}

export const isAscii = (text: string) => !/[\u0080-\uffff]/.test(text);

/** Whether some path might match both lists, ignoring case. It errs only towards yes. */
export function anyMayOverlap(
  ours: readonly string[],
  theirs: readonly string[],
  steps = unlimited(),
): boolean {
  const folded = (patterns: readonly string[]) =>
    patterns.map((pattern) => {
      steps.spend(30 + pattern.length * (isAscii(pattern) ? 1 : 30));
      return foldCase(pattern);
    });
  const [a, b] = [sorted(folded(ours), steps), sorted(folded(theirs), steps)];
  if (startWithin(a.globs, b.globs, steps) || startWithin(b.globs, a.globs, steps)) return true;
  if (literalsMeet(a, b, steps)) return true;
  // Folding makes two letters of ß, which `?` then misses, so such patterns are also tried as written.
  return (
    [...a.globs, ...b.globs].some(({ pattern }) => pattern.includes("?")) &&
    literalsMeet(sorted(ours, steps), sorted(theirs, steps), steps)
  );
}

/** Whether an inner glob starts as an outer one does, and may end as it does. */
function startWithin(inner: Glob[], outer: Glob[], steps: Steps): boolean {
  const someOuter = byPrefix(outer, steps);
  return inner.some(({ prefix, suffix }) =>
    someOuter(prefix, (other) =>
      suffix.length > other.suffix.length
        ? endsWith(suffix, other.suffix, steps)
        : endsWith(other.suffix, suffix, steps),
    ),
  );
}

type Sorted = ReturnType<typeof sorted>;

function literalsMeet(a: Sorted, b: Sorted, steps: Steps): boolean {
  return (
    a.literals.some(matcherOf(b.literals, b.globs, steps)) || b.literals.some(matcherOf([], a.globs, steps))
  );
}

/** A test of whether every path that a pattern matches is sure to match one of `outers`. It errs only towards no. */
export function withinAny(outers: readonly string[], steps = unlimited()): (inner: string) => boolean {
  const { literals, globs } = sorted(outers, steps);
  const same = new Set(outers);
  const matches = matcherOf(literals, globs, steps);
  const someOuter = byPrefix(globs, steps);
  return (pattern) => {
    steps.spend(100 + pattern.length);
    if (same.has(pattern)) return true;
    if (!isWild(pattern)) return matches(pattern);
    const inner = globOf(pattern);
    return someOuter(inner.prefix, (outer) => endsWithin(inner, outer, steps));
  };
}

/** For an inner glob that starts as the outer one does. */
function endsWithin(inner: Glob, { pattern, prefix, suffix }: Glob, steps: Steps): boolean {
  if (!endsWith(inner.suffix, suffix, steps)) return false;
  steps.spend(20 + inner.pattern.length);
  const wildcards = pattern.slice(prefix.length, pattern.length - suffix.length);
  if (wildcards === "**") return suffix === "";
  if (suffix.includes("/")) return false;
  return wildcards === "**/*" || (wildcards === "*" && !/\/|\*\*/.test(inner.pattern.slice(prefix.length)));
}

export function liesWithin(inner: string, outer: string): boolean {
  return withinAny([outer])(inner);
}
