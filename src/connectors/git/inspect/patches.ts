// Changed files as a reviewer sees them: each with its patch, and with what could hide in it flagged.
import { giveWay } from "../../../node/give-way.ts";
import { recordsOf } from "../git-process.ts";
import type { ChangedFile } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import { type Selection, type ShownChange, WITH_RENAMES } from "./renames.ts";

/** Characters of patch for one file. */
const FILE_ROOM = 2 ** 20;
const SEARCHED_AT_ONCE = 2 ** 16;
const STATUS = { A: "added", D: "deleted", M: "modified", T: "type_changed", R: "renamed" } as const;
const NO_MODE = "000000";
// Tabs, line ends and emoji styles are ordinary; other controls, and what reorders or hides text, are not.
const INVISIBLE =
  /[^\P{Cc}\t\n\r]|\r(?!$)|[\p{Zl}\p{Zp}]|(?![\ufe0e-\ufe0f])\p{Default_Ignorable_Code_Point}/u;

/** Characters of patch that may still be kept. */
export interface Room {
  left: number;
}

/** Fills in the patches of `files`, which are all that `git diff-tree` lists for this selection, in its order. */
export async function addPatches(
  repository: Repository,
  files: readonly ChangedFile[],
  room: Room,
  { args, input }: Selection,
): Promise<void> {
  // A patch names a change of type twice: as a deletion, then an addition.
  const sections = files.flatMap((file) => (file.status === "type_changed" ? [file, file] : [file]));
  let section = -1;
  let isInHunks = false;
  const patch = new PatchWriter(room);
  const git = repository.start(["diff-tree", ...WITH_RENAMES, "--patch", ...args, "--"]);
  for await (const lines of recordsOf(git, "\n", input)) {
    for (const line of lines) {
      if (line.startsWith("diff --git ")) {
        section++;
        isInHunks = false;
      }
      const file = sections[section];
      isInHunks ||= line.startsWith("@@");
      if (!file) continue;
      if (!isInHunks) {
        if (line.startsWith("Binary files ")) flag(file, "binary");
        continue;
      }
      patch.add(file, line);
      if (!line.startsWith("+")) continue;
      for (let start = 0; start < line.length; start += SEARCHED_AT_ONCE) {
        if (start > 0) await giveWay();
        // One more, since a character can take two, and a carriage return depends on what follows it.
        if (INVISIBLE.test(line.slice(start, start + SEARCHED_AT_ONCE + 1)))
          flag(file, "invisible_characters");
      }
    }
  }
  patch.flush();
  if (section + 1 !== sections.length) throw new Error("git's patch does not fit its list of changed files");
}

export function toChangedFile({ path, oldPath, status, oldMode, newMode }: ShownChange): ChangedFile {
  const modes = [oldMode, newMode];
  const flags: ChangedFile["flags"] = [];
  if (modes.includes("120000")) flags.push("symlink");
  if (modes.includes("160000")) flags.push("submodule");
  if (oldMode !== newMode && !modes.includes(NO_MODE)) flags.push("mode_change");
  if (INVISIBLE.test(`${oldPath} ${path}`)) flags.push("invisible_characters");
  return {
    path,
    status: STATUS[status],
    ...(oldPath !== undefined && { oldPath }),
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
    if (line.startsWith("+")) file.additions++;
    if (file.flags.includes("cut") || line.length >= Math.min(this.#room.left, FILE_ROOM - this.#length)) {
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
