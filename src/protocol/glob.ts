import { distinct } from "./values.ts";

const TOKEN = /\*\*\/|\*\*|[\s\S]/gu;
const WILDCARD = /\*\*\/|\*\*|[*?]/g;

export function isWild(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

/** The literal text before the first wildcard. */
export function literalPrefix(pattern: string): string {
  return pattern.split(/[*?]/, 1)[0] ?? "";
}

function literalSuffix(pattern: string): string {
  return pattern.split(WILDCARD).at(-1) ?? "";
}

/**
 * A test for whole paths. `*` and `?` stop at a slash, `**` does not, and `**` with its slash may match
 * nothing. All else is literal. It takes time in proportion to pattern times path, never exponential.
 */
export function globMatcher(pattern: string): (path: string) => boolean {
  if (!isWild(pattern)) return (path) => path === pattern;
  const prefix = literalPrefix(pattern);
  const suffix = literalSuffix(pattern);
  const rest = pattern.slice(prefix.length);
  if (rest === "**") return (path) => path.startsWith(prefix);
  const tokens = rest.match(TOKEN) ?? [];
  return (path) =>
    path.startsWith(prefix) && path.endsWith(suffix) && matchesTokens(tokens, [...path.slice(prefix.length)]);
}

/** After each token, `reached[n]` says whether the tokens so far can match the first n characters. */
function matchesTokens(tokens: readonly string[], characters: readonly string[]): boolean {
  let reached = [true];
  for (const token of tokens) {
    const next: boolean[] = [];
    let reachedEarlier = false;
    for (let end = 0; end <= characters.length; end++) {
      const last = characters[end - 1];
      const here = reached[end] === true;
      if (token === "**") next[end] = here || reachedEarlier;
      else if (token === "**/") next[end] = here || (reachedEarlier && last === "/");
      else if (token === "*") next[end] = here || (next[end - 1] === true && last !== "/");
      else next[end] = reached[end - 1] === true && (token === "?" ? last !== "/" : last === token);
      reachedEarlier ||= here;
    }
    reached = next;
  }
  return reached[characters.length] === true;
}

export function anyGlobMatcher(patterns: readonly string[]): (path: string) => boolean {
  const literals = new Set(patterns.filter((pattern) => !isWild(pattern)));
  const matchers = patterns.filter(isWild).map(globMatcher);
  return (path) => literals.has(path) || matchers.some((matches) => matches(path));
}

/** Full case folding: the round trip takes ẞ and ß to ss, and the last step undoes the final sigma. */
export function foldCase(text: string): string {
  return text.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");
}

/** Names that a macOS or Windows checkout treats as one become equal. */
export function foldName(text: string): string {
  return foldCase(text.replace(/\p{Default_Ignorable_Code_Point}/gu, "").normalize("NFD")).normalize("NFC");
}

/**
 * Whether some path might match both lists, ignoring case. It errs only towards yes.
 * Literal paths meet in a set, and globs by how they start, so long lists stay cheap.
 */
export function anyMayOverlap(ours: readonly string[], theirs: readonly string[]): boolean {
  const [a, b] = [ours.map(foldCase), theirs.map(foldCase)];
  const [ourEnds, theirEnds] = [endsOf(a), endsOf(b)];
  const globsMeet = startWithin(ourEnds, theirEnds) || startWithin(theirEnds, ourEnds);
  // Folding makes two letters of ß, which `?` then misses, so the patterns are also tried as written.
  return globsMeet || literalsMeet(a, b) || literalsMeet(ours, theirs);
}

type Ends = { prefix: string; suffix: string }[];

const endsOf = (patterns: readonly string[]): Ends =>
  patterns
    .filter(isWild)
    .map((pattern) => ({ prefix: literalPrefix(pattern), suffix: literalSuffix(pattern) }));

/** Whether an inner glob starts as an outer one does, and may end as it does. Only those that start alike are compared. */
function startWithin(inner: Ends, outer: Ends): boolean {
  const suffixes = new Map(outer.map(({ prefix }): [string, string[]] => [prefix, []]));
  for (const { prefix, suffix } of outer) suffixes.get(prefix)?.push(suffix);
  const lengths = distinct(outer.map(({ prefix }) => prefix.length));
  return inner.some(({ prefix, suffix }) =>
    lengths.some((length) =>
      suffixes
        .get(prefix.slice(0, length))
        ?.some((other) => suffix.endsWith(other) || other.endsWith(suffix)),
    ),
  );
}

function literalsMeet(a: readonly string[], b: readonly string[]): boolean {
  const isLiteral = (pattern: string) => !isWild(pattern);
  return a.filter(isLiteral).some(anyGlobMatcher(b)) || b.filter(isLiteral).some(anyGlobMatcher(a));
}

/** Whether every path that `inner` matches is sure to match `outer`. It errs only towards no. */
export function liesWithin(inner: string, outer: string): boolean {
  if (inner === outer) return true;
  if (!isWild(inner)) return globMatcher(outer)(inner);
  const prefix = literalPrefix(outer);
  const rest = outer.slice(prefix.length);
  if (!literalPrefix(inner).startsWith(prefix)) return false;
  if (rest === "**") return true;
  const suffix = literalSuffix(outer);
  const endsAlike = literalSuffix(inner).endsWith(suffix) && !suffix.includes("/");
  if (rest === `**/*${suffix}`) return endsAlike;
  return rest === `*${suffix}` && endsAlike && !/\/|\*\*/.test(inner.slice(prefix.length));
}

/**
 * A test for paths that are guarded, which errs towards yes: it ignores case and Unicode form, and a folder's
 * pattern also matches the folder's own name, where a symlink or a submodule would supply its whole content.
 */
export function guardedMatcher(patterns: readonly string[]): (path: string) => boolean {
  const matches = anyGlobMatcher(
    patterns
      .map(foldName)
      .flatMap((pattern) => (pattern.endsWith("/**") ? [pattern, pattern.slice(0, -3)] : [pattern])),
  );
  return (path) => matches(foldName(path));
}
