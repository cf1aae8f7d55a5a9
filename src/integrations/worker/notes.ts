// What workers keep in their folder beside each claim's own. No agent behind a wall can see any of it.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { InputOf } from "../../api/endpoints.ts";
import { WORK_FOLDER, workFolderOf } from "../../mcp/workplace.ts";
import { readJson, writeJson } from "../../node/files.ts";
import { tryLock } from "../../store/file-lock.ts";
import type { Failing } from "./failing.ts";

/** What a restarted worker must know of a claim. It is saved before each step. */
export interface RunNotes {
  key?: string;
  epoch: number | undefined;
  attempt?: number;
  runs: number;
  step: "run" | "hand in" | "ask" | "wait";
  /** The receipt of the latest notice that was acted on. */
  heard: number;
  /** The news that the next run is to act on. */
  feedback?: string | undefined;
  /** How the last run ended, if badly. */
  fault?: string | undefined;
  /** People's answers and denials so far, and the agent's own last words. */
  said?: string[] | undefined;
  words?: string | undefined;
  /** The tools that the last run was denied. */
  deniedTools?: string | undefined;
  /** The hosts that the sender has been told were blocked, when a run changed nothing. */
  toldBlocked?: string[] | undefined;
  /** The last run's account, until the broker has it. */
  account?: Omit<InputOf<"account">, "key"> | undefined;
  /** The commit that was staged last. */
  staged?: string | undefined;
  /** What was pending when news called for a run, and so is not of that run's making. */
  wokenFrom?: string | undefined;
  hasGivenUp?: boolean | undefined;
  failing?: Failing | undefined;
}

const notesFile = (folder: string, key: string) => `${workFolderOf(folder, key)}.json`;

const notesIn = (file: string) =>
  existsSync(file) ? (readJson(file, "the worker's notes") as unknown as RunNotes) : undefined;

export const readNotes = (folder: string, key: string) => notesIn(notesFile(folder, key));

export const saveNotes = (folder: string, key: string, notes: RunNotes) =>
  writeJson(notesFile(folder, key), { ...notes, key }, { replace: true });

export const notedKeys = (folder: string) =>
  readdirSync(join(folder, WORK_FOLDER))
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => notesIn(join(folder, WORK_FOLDER, name))?.key ?? []);

/** Workers may share a folder, and whoever has this lock works on the claim. */
export const lockClaim = (folder: string, key: string) => tryLock(`${workFolderOf(folder, key)}.lock`);

export function forgetClaim(folder: string, key: string): void {
  const paths = ["", ".wall", ".json", ".lock"].map((ending) => workFolderOf(folder, key) + ending);
  // Go, for one, leaves its cache in folders that cannot be written. No link inside them is followed.
  spawnSync("chmod", ["-R", "u+rwX", "--", ...paths.slice(0, 2)]);
  for (const path of paths) rmSync(path, { recursive: true, force: true });
}

const workedFile = (folder: string) => join(folder, WORK_FOLDER, ".worked");

export const noteThatItWorked = (folder: string) => writeFileSync(workedFile(folder), `${Date.now()}\n`);

/** When a run in this folder last went well. */
export const lastWorkedAt = (folder: string) =>
  statSync(workedFile(folder), { throwIfNoEntry: false })?.mtimeMs ?? 0;
