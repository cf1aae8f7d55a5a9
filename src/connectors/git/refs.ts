import { isBranchName } from "./branch-name.ts";
import { refuse } from "./refusal.ts";

export const ZERO_ID = "0".repeat(40);
export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
export const HEADS = "refs/heads/";
export const TAGS = "refs/tags/";

export const isObjectId = (text: string) => /^[0-9a-f]{40}$/.test(text);
export const shortId = (id: string) => id.slice(0, 12);

/** The upstream's refs at one moment. */
export interface Refs {
  /** By full name. */
  ids: ReadonlyMap<string, string>;
  /** Null when HEAD names no branch that exists. */
  defaultBranch: string | null;
}

export const tipOf = (refs: Refs, branch: string | null | undefined) =>
  (branch && refs.ids.get(HEADS + branch)) || null;

export function tipsOf(refs: Refs, branches: readonly string[]): Map<string, string> {
  return new Map(
    branches.flatMap((branch) => {
      const tip = tipOf(refs, branch);
      return tip ? [[branch, tip]] : [];
    }),
  );
}

export const branchesOf = ({ ids }: Refs) =>
  [...ids.keys()].flatMap((name) => (name.startsWith(HEADS) ? [name.slice(HEADS.length)] : []));

export const tagsOf = ({ ids }: Refs) =>
  new Map([...ids].flatMap(([name, id]) => (name.startsWith(TAGS) ? [[name.slice(TAGS.length), id]] : [])));

/** Git keeps refs as files, so it cannot have both `a` and `a/b`. */
export function nameClashIn({ ids }: Refs, prefix: string, name: string) {
  const ref = prefix + name;
  const clash = [...ids.keys()].find((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`));
  return clash && refuse("ref_name_taken", `${name} cannot exist beside ${clash.slice(prefix.length)}`);
}

export const sha256Refusal = () =>
  refuse("object_format_unsupported", "the upstream is a SHA-256 repository; only SHA-1 is supported");

const ID_AND_NAME = /^([^ \t\0]*)[ \t\0]?([^ \t\0]*)/;

/** From lines of an id, white space and a name. Keeps the well-formed names under `prefixes`. */
export function toRefs(
  lines: readonly string[],
  head: string | undefined,
  prefixes: readonly string[],
): Refs {
  const ids = new Map<string, string>();
  for (const line of lines) {
    const [, id = "", name = ""] = ID_AND_NAME.exec(line) ?? [];
    if (id.length === 64) throw sha256Refusal();
    if (!prefixes.some((prefix) => name.startsWith(prefix)) || !isBranchName(name)) continue;
    if (!isObjectId(id)) throw refuse("remote_unreachable", "the upstream's list of refs is malformed");
    ids.set(name, id);
  }
  return refsOf(ids, head);
}

export function refsOf(ids: Refs["ids"], head: string | undefined): Refs {
  return { ids, defaultBranch: head?.startsWith(HEADS) && ids.has(head) ? head.slice(HEADS.length) : null };
}
