// The commits that a branch has now: whose they are, and which of them a rewrite or a deletion drops.
import { MAX_OTHERS, othersOn } from "../own-branch.ts";
import type { PushTarget, Replaced } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import type { ChangeReader } from "./changes.ts";
import { changesOfMerge, type PushEnds } from "./touched-paths.ts";

const not = (...ids: (string | null)[]) => ids.flatMap((id) => (id === null ? [] : [`^${id}`]));

/** As `othersOn`. It runs git only if somebody else has moved the branch. */
export async function findOthers(
  repository: Repository,
  { own }: PushTarget,
  { old, base }: PushEnds,
): Promise<string[] | undefined> {
  if (old === null) return [];
  if (!own || own.leftAt === old) return othersOn(own, []);
  const { leftAt } = own;
  const carriesOn =
    (await repository.describe([leftAt]))[0]?.type === "commit" &&
    (await repository.isAncestor(leftAt, old)) &&
    // Once its work is merged, any new branch of this name would hold it too. With no base, that cannot be told.
    base !== null &&
    !(await repository.isAncestor(leftAt, base));
  if (!carriesOn) return undefined;
  const listing = ["rev-list", `--max-count=${MAX_OTHERS + 1}`, old, ...not(leftAt, base), "--"];
  return othersOn(own, (await repository.run(listing)).split("\n").filter(Boolean));
}

/** Notes in `reader` all that the dropped commits touch. Those that the base holds are not lost, and do not count. */
export async function readDropped(
  repository: Repository,
  reader: ChangeReader,
  { commit, old, base }: PushEnds & { old: string },
  others: readonly string[],
): Promise<Pick<Replaced, "dropped" | "oldestDropped">> {
  const commits = await reader.commits([old, ...not(commit, base)]);
  for (const merge of commits.filter(({ parents }) => parents.length > 1))
    await changesOfMerge(repository, reader, merge);
  const dropped = commits.map(({ id }) => ({ id, isByOthers: others.includes(id) })).reverse();
  const ids = new Set(commits.map(({ id }) => id));
  const oldest = commits.filter(({ parents }) => !parents.some((parent) => ids.has(parent)));
  return { dropped, oldestDropped: oldest.length > 0 ? oldest.map(({ id }) => id) : [old] };
}
