const MAX_EXPANSIONS = 1000;

interface Braces {
  start: number;
  end: number;
  choices: string[];
}

/** The members of `1..9`, `01..10..2` or `a..f`. One more than the limit stands for too many. */
function sequenceOf(text: string): string[] | undefined {
  const [, first, last, stride = "1"] =
    /^(-?\d+)\.\.(-?\d+)(?:\.\.-?(\d+))?$/.exec(text) ??
    /^([a-z])\.\.([a-z])(?:\.\.-?(\d+))?$/i.exec(text) ??
    [];
  if (first === undefined || last === undefined) return undefined;
  const isLetters = Number.isNaN(Number(first));
  const ordinalOf = (end: string) => (isLetters ? end.charCodeAt(0) : Number(end));
  const [from, to, step] = [ordinalOf(first), ordinalOf(last), Number(stride) || 1];
  const width = [first, last].some((end) => /^-?0\d/.test(end)) ? Math.max(first.length, last.length) : 0;
  const length = Math.min(Math.floor(Math.abs(to - from) / step), MAX_EXPANSIONS) + 1;
  return Array.from({ length }, (_, index) => {
    const member = from + Math.sign(to - from) * step * index;
    if (isLetters) return String.fromCharCode(member);
    return member < 0 ? `-${String(-member).padStart(width - 1, "0")}` : String(member).padStart(width, "0");
  });
}

/** The first pair of braces to close that a shell would expand. */
function firstBraces(pattern: string): Braces | undefined {
  // For each open brace, where it and its commas stand.
  const open: number[][] = [];
  for (let end = 0; end < pattern.length; end++) {
    const character = pattern[end];
    if (character === "\\") end++;
    else if (character === "{") open.push([end]);
    else if (character === ",") open.at(-1)?.push(end);
    else if (character === "}") {
      const marks = open.pop() ?? [];
      const parts = marks.map((mark, index) => pattern.slice(mark + 1, marks[index + 1] ?? end));
      const choices = parts.length > 1 ? parts : sequenceOf(parts[0] ?? "");
      if (choices) return { start: marks[0] ?? 0, end, choices };
    }
  }
  return undefined;
}

/** What a shell makes of a pattern's braces, or undefined if that is more than `most` patterns. */
export function expandBraces(pattern: string, most = MAX_EXPANSIONS): string[] | undefined {
  const [waiting, expanded] = [[pattern], [] as string[]];
  let rounds = 0;
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const braces = firstBraces(next);
    if (!braces) expanded.push(next);
    else {
      const [before, after] = [next.slice(0, braces.start), next.slice(braces.end + 1)];
      waiting.push(...braces.choices.map((choice) => before + choice + after).reverse());
    }
    // Braces with one choice add rounds, though no patterns.
    if (waiting.length + expanded.length > most || ++rounds > 3 * most) return undefined;
  }
  return [...new Set(expanded)];
}
