import type { Comparison } from "../../../api/review.ts";
import type { ReviewOptions } from "../../connector.ts";
import { recordsOf } from "../git-process.ts";
import { EMPTY_TREE, ZERO_ID } from "../refs.ts";
import type { ChangedFile, GitLimits, PushInspection, PushReview } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";
import { ChangeReader } from "./changes.ts";
import { revisionsOf } from "./inspect.ts";
import { mergeAutomatically } from "./merge.ts";
import { addPatches, type Room, toChangedFile } from "./patches.ts";
import { changesWithRenames, mayHoldRename } from "./renames.ts";
import { eventualMerge, type PushEnds } from "./touched-paths.ts";
import { broughtUpTo, forkOf, takeInEarlier } from "./versions.ts";

/** Characters of patch for each view of the whole, and as many again for all the commits together. */
const ROOM = 2 ** 23;
const MAX_MESSAGE_CHARACTERS = 2 ** 14;

interface Reviewing {
  repository: Repository;
  limits: GitLimits;
  ends: PushEnds;
  /** Git's option for the lines of context. */
  unified: string;
}

export async function reviewPush(
  repository: Repository,
  ends: PushEnds,
  { newCommits, isBehindBase, replaced }: Pick<PushInspection, "newCommits" | "isBehindBase" | "replaced">,
  limits: GitLimits,
  { earlier, context = 3 }: ReviewOptions,
): Promise<PushReview> {
  const reviewing = { repository, limits, ends, unified: `--unified=${context}` };
  const { commit, old, base } = ends;
  const start = base ?? old ?? EMPTY_TREE;
  // A commit that holds its base is its own merge.
  const [merge, fork, headers] = await Promise.all([
    eventualMerge(repository, isBehindBase ? base : null, commit),
    isBehindBase ? forkOf(repository, ends) : base,
    headersOf(repository, newCommits),
  ]);
  // Most views of most pushes are the same diff.
  const diffs = new Map<string, Promise<ChangedFile[]>>();
  function whole(from: string, to: string): Promise<ChangedFile[]> {
    const files = diffs.get(from + to) ?? diff(reviewing, from, to, { left: ROOM });
    diffs.set(from + to, files);
    return files;
  }
  async function compareWith(version: string | null): Promise<Comparison> {
    const { from, conflicts } = await broughtUpTo(repository, version, fork);
    return { changes: await whole(from, commit), resolved: conflicts };
  }
  async function compareWithEarlier(): Promise<Comparison | undefined> {
    const version = earlier?.pins.commit ?? ZERO_ID;
    if (!earlier || version === ZERO_ID || !(await takeInEarlier(repository, earlier.payload, limits)))
      return undefined;
    return (await repository.describe([version]))[0]?.type === "commit" ? compareWith(version) : undefined;
  }
  const [only] = headers[0]?.id === commit && headers[0].parents.length < 2 ? headers : [];
  const [overall, landing, commits] = await Promise.all([
    whole(start, merge.tree),
    compareWith(old),
    only
      ? whole(only.parents[0] ?? EMPTY_TREE, commit).then((files) => [{ ...only, files }])
      : withFiles(reviewing, headers),
  ]);
  // Whatever is wrong with an earlier version must not keep this one from being read. The reader is told of the lack.
  const since = await compareWithEarlier().catch(() => undefined);
  const review = { commits, overall, conflicts: [...merge.conflicts.keys()].sort(), since };
  if (!replaced) {
    const isSame = landing.changes === overall || (newCommits.length === 0 && old === null);
    return { ...review, landing: isSame ? undefined : landing };
  }
  const ids = replaced.dropped.map(({ id }) => id);
  const dropped = (await headersOf(repository, ids)).map(({ id, author, message }, index) => ({
    id,
    author,
    subject: message.split("\n", 1)[0] ?? "",
    by_others: replaced.dropped[index]?.isByOthers ?? true,
  }));
  return { ...review, replaced: { dropped, ...landing } };
}

async function diff({ repository, limits, unified }: Reviewing, from: string, to: string, room: Room) {
  const plain = await new ChangeReader(repository, limits).between(from, to);
  const paired = mayHoldRename(plain)
    ? await changesWithRenames(repository, { args: [from, to] })
    : undefined;
  const files = (paired?.get("") ?? plain).map(toChangedFile);
  await addPatches(repository, files, room, { args: [unified, from, to] });
  return files;
}

async function withFiles(reviewing: Reviewing, headers: Awaited<ReturnType<typeof headersOf>>) {
  const room = { left: ROOM };
  const plain = await filesOfPlainCommits(reviewing, room);
  const commits: PushReview["commits"] = [];
  for (const header of headers) {
    const [ours = EMPTY_TREE, theirs, ...others] = header.parents;
    // An octopus has no automatic merge, so it shows all that it brings to its first parent.
    const from =
      theirs && others.length === 0
        ? (await mergeAutomatically(reviewing.repository, ours, theirs)).tree
        : ours;
    commits.push({
      ...header,
      files: plain.get(header.id) ?? (await diff(reviewing, from, header.id, room)),
    });
  }
  return commits;
}

/** The new commits that are no merges, in three processes at most however many they are. */
async function filesOfPlainCommits({ repository, ends, limits, unified }: Reviewing, room: Room) {
  const newestFirst = await new ChangeReader(repository, limits).commits(revisionsOf(ends));
  const plain = newestFirst.filter(({ parents }) => parents.length < 2).reverse();
  const [args, input] = [["--stdin", "--root"], toLines(plain.map(({ id }) => id))];
  const paired = plain.some(({ changes }) => mayHoldRename(changes))
    ? await changesWithRenames(repository, { args, input })
    : undefined;
  const files = new Map(
    plain.map(({ id, changes }) => [id, (paired?.get(id) ?? changes).map(toChangedFile)]),
  );
  await addPatches(repository, [...files.values()].flat(), room, {
    args: [unified, ...args, "--no-commit-id"],
    input,
  });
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
