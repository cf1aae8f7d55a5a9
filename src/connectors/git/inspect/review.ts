import { recordsOf } from "../git-process.ts";
import { EMPTY_TREE } from "../refs.ts";
import type { ChangedFile, GitLimits, PushInspection, PushReview } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";
import { ChangeReader } from "./changes.ts";
import { revisionsOf } from "./inspect.ts";
import { mergeAutomatically } from "./merge.ts";
import { addPatches, type Room, toChangedFile } from "./patches.ts";
import { type Ends, eventualMerge } from "./touched-paths.ts";

/** Characters of patch for the overall change, and as many again for all the commits together. */
const ROOM = 2 ** 23;
const MAX_MESSAGE_CHARACTERS = 2 ** 14;

export async function reviewPush(
  repository: Repository,
  ends: Ends,
  inspection: PushInspection,
  limits: GitLimits,
): Promise<PushReview> {
  const review = await reviewCommits(repository, ends, inspection, limits);
  const { commit, old, base } = ends;
  if (!inspection.replaced || old === null) return review;
  const { dropped } = inspection.replaced;
  // Each version is merged into the base first, so that what a rebase takes in from there is left out.
  const [before, after, headers] = await Promise.all([
    eventualMerge(repository, base, old),
    eventualMerge(repository, base, commit),
    headersOf(
      repository,
      dropped.map(({ id }) => id),
    ),
  ]);
  const changes = (await new ChangeReader(repository, limits).between(before.tree, after.tree)).map(
    toChangedFile,
  );
  await addPatches(repository, changes, { left: ROOM }, { args: [before.tree, after.tree] });
  const named = headers.map(({ id, author, message }, index) => ({
    id,
    author,
    subject: message.split("\n", 1)[0] ?? "",
    by_others: dropped[index]?.isByOthers ?? true,
  }));
  return { ...review, replaced: { dropped: named, changes } };
}

async function reviewCommits(
  repository: Repository,
  ends: Ends,
  { newCommits, isBehindBase }: PushInspection,
  limits: GitLimits,
): Promise<PushReview> {
  const { commit, old, base } = ends;
  const start = base ?? old ?? EMPTY_TREE;
  async function diff(from: string, to: string, room: Room): Promise<ChangedFile[]> {
    const files = (await new ChangeReader(repository, limits).between(from, to)).map(toChangedFile);
    await addPatches(repository, files, room, { args: [from, to] });
    return files;
  }
  // A commit that holds its base is its own merge.
  const merge = await eventualMerge(repository, isBehindBase ? base : null, commit);
  const [overall, headers] = await Promise.all([
    diff(start, merge.tree, { left: ROOM }),
    headersOf(repository, newCommits),
  ]);
  const conflicts = [...merge.conflicts.keys()].sort();
  const [first] = headers;
  // The one commit of a push, straight on its start, is the overall change.
  if (first?.id === commit && (first.parents.join() || EMPTY_TREE) === start)
    return { commits: [{ ...first, files: overall }], overall, conflicts };

  const room = { left: ROOM };
  const plain = await filesOfPlainCommits(repository, ends, room, limits);
  const commits: PushReview["commits"] = [];
  for (const header of headers) {
    const [ours = EMPTY_TREE, theirs, ...others] = header.parents;
    // An octopus has no automatic merge, so it shows all that it brings to its first parent.
    const from =
      theirs && others.length === 0 ? (await mergeAutomatically(repository, ours, theirs)).tree : ours;
    commits.push({ ...header, files: plain.get(header.id) ?? (await diff(from, header.id, room)) });
  }
  return { commits, overall, conflicts };
}

/** The new commits that are no merges, in two processes however many they are. */
async function filesOfPlainCommits(repository: Repository, ends: Ends, room: Room, limits: GitLimits) {
  const newestFirst = await new ChangeReader(repository, limits).commits(revisionsOf(ends));
  const plain = newestFirst.filter(({ parents }) => parents.length < 2).reverse();
  const files = new Map(plain.map(({ id, changes }) => [id, changes.map(toChangedFile)]));
  const selection = { args: ["--stdin", "--root", "--no-commit-id"], input: toLines([...files.keys()]) };
  await addPatches(repository, [...files.values()].flat(), room, selection);
  return files;
}

export async function headersOf(repository: Repository, ids: readonly string[]) {
  const headers: Omit<PushReview["commits"][number], "files">[] = [];
  if (ids.length === 0) return headers;
  const git = repository.start([
    "log",
    "--no-walk=unsorted",
    "--stdin",
    "-z",
    "--format=%H %P%n%an <%ae>%n%B",
  ]);
  for await (const records of recordsOf(git, "\0", toLines(ids), MAX_MESSAGE_CHARACTERS + 1)) {
    for (const record of records) {
      const shown =
        record.length > MAX_MESSAGE_CHARACTERS ? `${record.slice(0, MAX_MESSAGE_CHARACTERS)} [cut]` : record;
      const [lineage = "", author = "", ...message] = shown.toWellFormed().split("\n");
      const [id = "", ...parents] = lineage.trim().split(" ");
      headers.push({ id, parents, author, message: message.join("\n").trimEnd() });
    }
  }
  if (headers.length !== ids.length) throw new Error("git log did not describe every commit");
  return headers;
}
