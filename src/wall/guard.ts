// Keeps watch, while the command runs, over what the person's git and editor obey. Mounts alone do not: a new file has
// none, and one that is replaced from outside loses its own. Nothing says who wrote a file, so its content is judged.
import { lstatSync, mkdirSync, watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../protocol/errors.ts";
import { targetOf } from "./checkout.ts";
import { workTreesFrom } from "./nested.ts";
import { type Content, contentOf, IN_A_GIT_FOLDER, isHarmless } from "./obeyed.ts";
import { isFolder, isWithinAny, realOf } from "./paths.ts";
import type { WallPlan } from "./plan.ts";
import type { Mounts } from "./remount.ts";
import { loadRecord, undo } from "./set-aside.ts";

/** For what no event tells of, such as a write through mapped memory. */
const LOOK_MS = 200;
/** Each undoing follows a moment in which git could have obeyed the file. Only an agent makes a `commondir`. */
const MOST_UNDONE = { commondirs: 3, others: 20 };
/** Another run's guard, or git itself, may be at the same file. */
const MOST_FAULTS = 3;

const statsOf = (path: string) =>
  isFolder(dirname(path)) ? lstatSync(path, { throwIfNoEntry: false }) : undefined;

/** Calls `giveUp` with the cause, if the run must end. Gives the function that ends the watch. */
export function guard(
  plan: WallPlan,
  file: string,
  mounts: Mounts,
  giveUp: (cause: string) => void,
): () => void {
  const record = loadRecord(file);
  if (!record) throw new Error("the record of this run is gone");
  const { checkout, before } = record;
  const { git } = plan.programs;
  const accepted = new Map<string, Content>(Object.entries(before));
  const undone = { commondirs: 0, others: 0 };
  const judged = new Set<string>();
  const watched = new Set<string>();
  const isInCheckout = (path: string) =>
    realOf(dirname(path)) === dirname(path) && isWithinAny(path, checkout.folders);
  const mounted = new Set(plan.readOnly.map(realOf).filter(isInCheckout));
  const identityOf = (path: string) => {
    const stats = statsOf(path);
    return stats && `${stats.ino} ${stats.birthtimeMs || stats.ctimeMs}`;
  };
  const protectedAs = new Map([...mounted].map((path) => [path, identityOf(path)]));
  let faults = 0;
  let isOver = false;

  function follow(path: string): void {
    const folder = dirname(path);
    if (watched.has(folder) || !isFolder(folder)) return;
    watched.add(folder);
    try {
      watch(folder, (_, name) => {
        const changed = join(folder, name ?? "");
        if (judged.has(changed) || mounted.has(changed)) look([changed]);
      }).on("error", () => {});
    } catch {
      // The system has no watch to spare, which leaves the regular look.
    }
  }

  function addGitFolder(folder: string): void {
    for (const name of IN_A_GIT_FOLDER) judged.add(join(folder, name));
  }

  function protect(path: string): void {
    const identity = identityOf(path);
    if (!mounted.has(path) || identity === undefined || identity === protectedAs.get(path)) return;
    const holds = mounts.protect(path);
    // A file whose content is judged is safe without its mount.
    if (!holds && !(judged.has(path) && statsOf(path)?.isFile()))
      throw new Error(`${path} was replaced, and cannot be made read-only again`);
    protectedAs.set(path, identity);
  }

  function judge(path: string): void {
    if (!judged.has(path) || !statsOf(path) || (basename(path) === ".git" && statsOf(path)?.isDirectory()))
      return;
    const [now, last] = [contentOf(path), accepted.get(path)];
    // A new hooks folder has no mount, so it is what it holds that counts.
    const isSame = isDeepStrictEqual(now, last) && (basename(path) !== "hooks" || path in before);
    if (isSame || !isInCheckout(path)) return;
    if (isDeepStrictEqual(now, before[path]) || isHarmless(git, checkout, path, before[path], now))
      return void accepted.set(path, now);
    // Git may have been half way through writing it.
    const isMoving = !isDeepStrictEqual(now, contentOf(path));
    if (isMoving && isHarmless(git, checkout, path, before[path])) return;
    undo(file, path, last);
    if (basename(path) === "hooks" && mounted.has(path)) mkdirSync(path);
    const kind = basename(path) === "commondir" ? "commondirs" : "others";
    if (++undone[kind] >= MOST_UNDONE[kind])
      giveUp(`what would be obeyed outside it had to be undone ${undone[kind]} times, last in ${path}`);
  }

  function look(paths: Iterable<string>): void {
    if (isOver) return;
    try {
      for (const path of paths) {
        follow(path);
        protect(path);
        judge(path);
        protect(path);
      }
      faults = 0;
    } catch (error) {
      if (++faults >= MOST_FAULTS) giveUp(messageOf(error));
      else look(paths);
    }
  }

  async function keepLooking(): Promise<void> {
    const workTrees = workTreesFrom(git, checkout.top);
    while (!isOver) {
      await sleep(LOOK_MS);
      for (const tree of await workTrees()) {
        judged.add(join(tree, ".git"));
        addGitFolder(targetOf(join(tree, ".git")));
      }
      look([...judged, ...mounted]);
    }
  }

  for (const path of Object.keys(before)) {
    judged.add(path);
    if (IN_A_GIT_FOLDER.includes(basename(path))) addGitFolder(dirname(path));
  }
  // One may have been replaced while the wall went up.
  for (const path of mounted) if (mounts.isExposed(path)) protectedAs.delete(path);
  look([...judged, ...mounted]);
  keepLooking().catch((error) => giveUp(messageOf(error)));
  return () => {
    isOver = true;
  };
}
