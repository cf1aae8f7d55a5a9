import { foldCase, isWild, literalPrefix } from "../protocol/glob.ts";
import { type Steps, unlimited } from "../protocol/steps.ts";
import { distinct } from "../protocol/values.ts";
import type { Claim } from "./claim-record.ts";
import { exactly, startingWith, type TermRange, term } from "./terms.ts";

/** A claim with no receiver recorded competes with everybody's. */
const EVERYWHERE = "*";
/** Index entries have a size limit. Cutting both sides alike only widens the search. */
const LONGEST_PREFIX = 120;
const STEPS_FOR_A_RANGE = 500;

export function arenasOf({ to, arenas }: Pick<Claim, "to" | "arenas">): string[] {
  return arenas ?? [to ? `to:${to}` : EVERYWHERE];
}

/** Folding makes nothing shorter, so only as much is folded as can be kept. */
function prefixOf(pattern: string): string {
  const prefix = foldCase(literalPrefix(pattern.slice(0, 2 * LONGEST_PREFIX)));
  return prefix.length > LONGEST_PREFIX ? [...prefix].slice(0, LONGEST_PREFIX).join("") : prefix;
}

const folderOf = (prefix: string) => prefix.slice(0, prefix.lastIndexOf("/") + 1);
const owns = (arena: string, place: string) => term("owns", arena, place);

/** A live claim is filed under each literal path that it owns, and under the folder that each glob starts in. */
export function ownedPathTerms(claim: Claim): string[] {
  if (claim.state !== "RESERVED") return [];
  const places = (claim.owned_paths ?? ["**"]).map((pattern) =>
    isWild(pattern) ? folderOf(prefixOf(pattern)) : prefixOf(pattern),
  );
  return distinct(arenasOf(claim).flatMap((arena) => places.map((place) => owns(arena, place))));
}

/** A rival is filed in a folder above one of these patterns, or somewhere that starts as one of them does. */
function placesToSearch(patterns: readonly string[], steps: Steps): { whole: string[]; starts: string[] } {
  const [whole, starts] = [new Set<string>(), [] as string[]];
  for (const pattern of patterns) {
    const prefix = prefixOf(pattern);
    const above = foldersAbove(prefix);
    steps.spend(100 + 5 * prefix.length + 60 * above.length);
    for (const folder of above) whole.add(folder);
    if (isWild(pattern)) starts.push(prefix);
    else whole.add(prefix);
  }
  // A start that lies within another would find the same entries again.
  const widest: string[] = [];
  for (const start of starts.sort())
    if (widest.length === 0 || !start.startsWith(widest.at(-1) ?? "")) widest.push(start);
  return { whole: [...whole], starts: widest };
}

/** Spends what the store will take to look up `rivalRanges`. */
export function payForSearch(arenas: readonly string[], patterns: readonly string[], steps: Steps): void {
  const { whole, starts } = placesToSearch(patterns, steps);
  steps.spend(STEPS_FOR_A_RANGE * arenas.length * (whole.length + starts.length));
}

export function rivalRanges(arenas: readonly string[], patterns: readonly string[]): TermRange[] {
  const { whole, starts } = placesToSearch(patterns, unlimited());
  const inArena = (arena: string) => [
    ...whole.map((place) => exactly(owns(arena, place))),
    ...starts.map((start) => startingWith(owns(arena, start).slice(0, -1))),
  ];
  return [...arenas.flatMap(inArena), startingWith(term("owns", EVERYWHERE))];
}

function foldersAbove(prefix: string): string[] {
  return ["", ...[...prefix.matchAll(/\//g)].map(({ index }) => prefix.slice(0, index + 1))];
}
