// Patterns that allow something keep one narrow meaning. One that was plainly meant otherwise is refused when it is given.
import { globMatcher } from "./glob.ts";
import { expandBraces } from "./glob-braces.ts";
import { fromTheTop } from "./glob-guarded.ts";

const SHOWN = 5;
/** Braces with a comma or a sequence in them. Others, as in `{{name}}`, are part of real names. */
const CHOICES = /\{[^{},]*,[^{}]*\}|\{-?\w+\.\.-?\w+\}/;
/** `[0-9]`, `[!a]` and the end of `*.[ch]`. Others, as in `app/[id]`, are part of real names. */
const CHARACTER_SET = /\[(?:(?:\w-\w)+[_.-]*|[!^][\w.-]+|\[:[a-z]+:\])\]|\[(?<=\*\.\w{0,8}\[)\w+\]/;

/** A comma after a star, or between two. */
function isList(pattern: string): boolean {
  return (
    pattern.includes("*,") ||
    pattern.slice(pattern.indexOf("*") + 1, pattern.lastIndexOf("*") + 1).includes(",")
  );
}

function quoted(patterns: readonly string[]): string {
  const shown = patterns.slice(0, SHOWN).map((pattern) => `'${pattern}'`);
  return shown.join(" and ") + (patterns.length > SHOWN ? " and so on" : "");
}

/** Each mistake: whether a pattern has it, and then the words for it, which can take longer. */
type Mistake = [has: (pattern: string) => boolean, words: (pattern: string) => string];

const NEGATION: Mistake = [
  (pattern) => pattern.startsWith("!"),
  () => "excludes nothing, since ! is literal; list only what is meant",
];

const BRACES: Mistake = [
  (pattern) => CHOICES.test(pattern),
  (pattern) => {
    const choices = expandBraces(pattern, 4 * SHOWN);
    return `has braces, which are literal; write ${choices ? quoted(choices) : "* in their place"}`;
  },
];

const LIST: Mistake = [
  (pattern) => isList(pattern) && !pattern.includes("{"),
  (pattern) => `is one pattern, not a list; write ${quoted(pattern.split(",").map((each) => each.trim()))}`,
];

const BRACKETS: Mistake = [
  (pattern) => CHARACTER_SET.test(pattern),
  (pattern) => {
    const wider = pattern.replace(new RegExp(CHARACTER_SET, "g"), "?");
    return `has brackets, which are literal; write a pattern for each choice, or '${wider}' for any character`;
  },
];

/** Git's own names have no `.` or `..` in them, and no slash at an end or beside another. */
const SLASHES: Mistake = [
  (pattern) => pattern !== pattern.trim() || /\/\.{0,2}\/|\\\*/.test(`/${pattern}/`),
  (pattern) => {
    const written = pattern.trim().replaceAll("\\", "/");
    const path = fromTheTop(written);
    const isFolder = /\/\.?$/.test(written) && !path.endsWith("**");
    return `would match nothing; write '${path === "" ? "**" : isFolder ? `${path}/**` : path}'`;
  },
];

const BEFORE_BRANCH = /^refs\/heads\/|^[^:]*:/;
const NOT_IN_BRANCH = /[\p{Cc} ~^[\\]|\.\.|@\{|(?<=^|\/)\.|\.lock(?=\/|$)|\.$/u;

const IN_ANY = [NEGATION, BRACES, LIST, BRACKETS];
const IN_PATHS = [...IN_ANY, SLASHES];
const IN_BRANCHES: Mistake[] = [
  ...IN_PATHS,
  [
    (pattern) => BEFORE_BRANCH.test(pattern),
    (pattern) => `is more than a branch's name; write '${pattern.replace(BEFORE_BRANCH, "")}'`,
  ],
  [
    (pattern) => NOT_IN_BRANCH.test(pattern),
    (pattern) => `would match nothing, since git allows no '${NOT_IN_BRANCH.exec(pattern)}' there`,
  ],
];
/** Nearly every spelling works in a pattern that restricts, but none makes an exception. */
const IN_GUARDS: Mistake[] = [
  NEGATION,
  LIST,
  [(pattern) => pattern.trim() === "", () => "would match nothing; write '**' for every file"],
  [(pattern) => !expandBraces(pattern), () => "has braces for over 1000 patterns; write * in their place"],
];

function faultOf(pattern: string, mistakes: readonly Mistake[]): string | undefined {
  const [, words] = mistakes.find(([has]) => has(pattern)) ?? [];
  return words && `'${pattern}' ${words(pattern)}`;
}

export const isMisspeltPath = (pattern: string) => IN_PATHS.some(([has]) => has(pattern));
export const pathPatternFault = (pattern: string) => faultOf(pattern, IN_PATHS);
export const branchPatternFault = (pattern: string) => faultOf(pattern, IN_BRANCHES);
export const guardedPatternFault = (pattern: string) => faultOf(pattern, IN_GUARDS);

/** For a pattern over a fixed set of names. */
export function namePatternFault(pattern: string, names: readonly string[]): string | undefined {
  if (names.some(globMatcher(pattern))) return undefined;
  const isGroup = names.some((name) => name.startsWith(`${pattern}.`));
  const fix = isGroup ? `write '${pattern}.*'` : `choose among ${names.join(", ")}`;
  return faultOf(pattern, IN_ANY) ?? `'${pattern}' would match nothing; ${fix}`;
}
