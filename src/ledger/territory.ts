import { foldCase, isWild, literalPrefix } from "../protocol/glob.ts";
import { distinct } from "../protocol/values.ts";
import type { Claim } from "./claim.ts";
import { exactly, startingWith, type TermRange, term } from "./terms.ts";

/** A claim with no receiver recorded competes with everybody's. */
const EVERYWHERE = "*";
/** Index entries have a size limit. Cutting both sides alike only widens the search. */
const LONGEST_PREFIX = 120;

export function arenasOf({ to, arenas }: Pick<Claim, "to" | "arenas">): string[] {
  return arenas ?? [to ? `to:${to}` : EVERYWHERE];
}

const prefixOf = (pattern: string) => [...literalPrefix(foldCase(pattern))].slice(0, LONGEST_PREFIX).join("");
const folderOf = (prefix: string) => prefix.slice(0, prefix.lastIndexOf("/") + 1);
const owns = (arena: string, place: string) => term("owns", arena, place);

/** A live claim is filed under each literal path that it owns, and under the folder that each glob starts in. */
export function territoryTerms(claim: Claim): string[] {
  if (claim.state !== "RESERVED") return [];
  const places = (claim.owned_paths ?? ["**"]).map((pattern) =>
    isWild(pattern) ? folderOf(prefixOf(pattern)) : prefixOf(pattern),
  );
  return distinct(arenasOf(claim).flatMap((arena) => places.map((place) => owns(arena, place))));
}

/** A rival is filed in a folder above one of these patterns, or somewhere that starts as one of them does. */
export function rivalRanges(arenas: readonly string[], patterns: readonly string[]): TermRange[] {
  const prefixes = patterns.map((pattern) => ({ prefix: prefixOf(pattern), wild: isWild(pattern) }));
  const above = distinct(prefixes.flatMap(({ prefix }) => foldersAbove(prefix)));
  const inArena = (arena: string) => [
    ...above.map((folder) => exactly(owns(arena, folder))),
    ...prefixes.map(({ prefix, wild }) =>
      wild ? startingWith(owns(arena, prefix).slice(0, -1)) : exactly(owns(arena, prefix)),
    ),
  ];
  return [...arenas.flatMap(inArena), startingWith(term("owns", EVERYWHERE))];
}

function foldersAbove(prefix: string): string[] {
  return ["", ...[...prefix.matchAll(/\//g)].map(({ index }) => prefix.slice(0, index + 1))];
}
