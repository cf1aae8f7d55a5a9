import { type Change, ChangeReader, PLAIN_DIFF } from "./changes.ts";
import { recordsOf } from "./git-process.ts";
import { mergeAutomatically } from "./merge.ts";
import { EMPTY_TREE } from "./refs.ts";
import type { ChangedFile, GitLimits, PushReview } from "./remote-types.ts";
import { type Repository, toLines } from "./repository.ts";
import { type Ends, eventualMerge } from "./touched-paths.ts";

/** Characters of patch for one file, for the overall change, and for all the commits together. */
const ROOM = { file: 2 ** 20, overall: 2 ** 23, commits: 2 ** 23 };
const MAX_MESSAGE_CHARACTERS = 2 ** 14;
const STATUS = { A: "added", D: "deleted", M: "modified", T: "type_changed" } as const;
const NO_MODE = "000000";
// Tabs, line ends and emoji styles are ordinary; other controls, and what reorders or hides text, are not.
const INVISIBLE =
  /[^\P{Cc}\t\n\r]|\r(?!$)|[\p{Zl}\p{Zp}]|(?![\ufe0e-\ufe0f])\p{Default_Ignorable_Code_Point}/u;

export async function reviewPush(
  repository: Repository,
  { commit, old, base }: Ends,
  newCommits: readonly string[],
  limits: GitLimits,
): Promise<PushReview> {
  const diff = (from: string, to: string, room: Room) => changedFiles(repository, from, to, room, limits);
  const merge = await eventualMerge(repository, base, commit);
  const start = base ?? old ?? EMPTY_TREE;
  const overall = await diff(start, merge.tree, { left: ROOM.overall });
  const room = { left: ROOM.commits };
  const commits: PushReview["commits"] = [];
  for (const header of await headersOf(repository, newCommits)) {
    const [ours = EMPTY_TREE, theirs, ...others] = header.parents;
    // An octopus has no automatic merge, so it shows all that it brings to its first parent.
    const from =
      theirs && others.length === 0 ? (await mergeAutomatically(repository, ours, theirs)).tree : ours;
    // The one commit of a push, straight on its start, is the overall change.
    const isOverall = newCommits.length === 1 && header.id === commit && from === start;
    commits.push({ ...header, files: isOverall ? overall : await diff(from, header.id, room) });
  }
  return { commits, overall, conflicts: [...merge.conflicts.keys()].sort() };
}

interface Room {
  left: number;
}

async function headersOf(repository: Repository, ids: readonly string[]) {
  const headers: Omit<PushReview["commits"][number], "files">[] = [];
  if (ids.length === 0) return headers;
  const git = repository.start([
    "log",
    "--no-walk=unsorted",
    "--stdin",
    "-z",
    "--format=%H %P%n%an <%ae>%n%B",
  ]);
  for await (const records of recordsOf(git, "\0", toLines(ids))) {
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

async function changedFiles(repository: Repository, from: string, to: string, room: Room, limits: GitLimits) {
  const files = (await new ChangeReader(repository, limits).between(from, to)).map(toChangedFile);
  // The patch names files in the same order, and a change of type twice: as a deletion, then an addition.
  const sections = files.flatMap((file) => (file.status === "type_changed" ? [file, file] : [file]));
  let section = -1;
  let isInHunks = false;
  const patch = new PatchWriter(room);
  for await (const lines of recordsOf(
    repository.start(["diff-tree", ...PLAIN_DIFF, "--patch", from, to, "--"]),
    "\n",
  )) {
    for (const line of lines) {
      if (line.startsWith("diff --git ")) {
        section++;
        isInHunks = false;
      }
      const file = sections[section];
      isInHunks ||= line.startsWith("@@");
      if (file && isInHunks) patch.add(file, line);
      else if (file && line.startsWith("Binary files ")) flag(file, "binary");
    }
  }
  patch.flush();
  if (section + 1 !== sections.length) throw new Error("git's patch does not fit its list of changed files");
  return files;
}

function toChangedFile({ path, status, oldMode, newMode }: Change): ChangedFile {
  const modes = [oldMode, newMode];
  const flags: ChangedFile["flags"] = [];
  if (modes.includes("120000")) flags.push("symlink");
  if (modes.includes("160000")) flags.push("submodule");
  if (oldMode !== newMode && !modes.includes(NO_MODE)) flags.push("mode_change");
  if (INVISIBLE.test(path)) flags.push("invisible_characters");
  return {
    path,
    status: STATUS[status],
    flags,
    oldMode: oldMode === NO_MODE ? null : oldMode,
    newMode: newMode === NO_MODE ? null : newMode,
    additions: 0,
    deletions: 0,
    patch: "",
  };
}

/** Joins a file's lines once it has them all. A string that grew line by line would keep three objects for each. */
class PatchWriter {
  readonly #room: Room;
  #file: ChangedFile | undefined;
  #lines: string[] = [];
  #length = 0;

  constructor(room: Room) {
    this.#room = room;
  }

  add(file: ChangedFile, line: string): void {
    if (file !== this.#file) this.flush();
    this.#file = file;
    if (line.startsWith("-")) file.deletions++;
    if (line.startsWith("+")) {
      file.additions++;
      if (INVISIBLE.test(line)) flag(file, "invisible_characters");
    }
    if (file.flags.includes("cut") || line.length >= Math.min(this.#room.left, ROOM.file - this.#length)) {
      flag(file, "cut");
    } else {
      this.#lines.push(line);
      this.#length += line.length + 1;
      this.#room.left -= line.length + 1;
    }
  }

  flush(): void {
    if (this.#file) this.#file.patch = [...this.#lines, ""].join("\n");
    this.#lines = [];
    this.#length = 0;
  }
}

function flag(file: ChangedFile, name: ChangedFile["flags"][number]): void {
  if (!file.flags.includes(name)) file.flags.push(name);
}
