import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { WaybillError } from "../protocol/errors.ts";
import { askGit, type Setting } from "./git-settings.ts";
import { expand, isFolder, isWithin, isWithinAny, realFrom, realOf, shellWord, textIfAny } from "./paths.ts";

export interface WalledCheckout {
  top: string;
  /** The git folder that all worktrees of the repository share. */
  common: string;
  /** The top, and the git folder if it is elsewhere: all of the repository that the agent can write. */
  folders: string[];
}

/** Where a `.git`, `commondir` or `gitdir` file leads. */
export function targetOf(pointer: string): string {
  const path = textIfAny(pointer)?.replace(/^gitdir: |[\r\n]+$/g, "");
  return path === undefined ? realOf(pointer) : realFrom(dirname(pointer), path);
}

/** Found without git, which would obey a `commondir` that an agent had planted. */
export function locateCheckout(folder: string): WalledCheckout {
  const top = realOf(folder);
  const own = targetOf(join(top, ".git"));
  if (!isFolder(own)) {
    const message = `${top} is not the top of a git checkout; run this in a clone of your repository`;
    throw new WaybillError("wall_refused", message);
  }
  const isLinked = dirname(own).endsWith("/worktrees") && existsSync(join(own, "../../objects"));
  const common = isLinked ? dirname(dirname(own)) : own;
  return { top, common, folders: isWithin(common, top) ? [top] : [top, common] };
}

/** `kept` says what each path is, for the message. */
export function refuseIfHolding(
  { top, folders }: WalledCheckout,
  kept: [what: string, path: string][],
): void {
  const held = kept.find(
    ([, path]) => isWithinAny(resolve(path), folders) || isWithinAny(realOf(path), folders),
  );
  if (!held) return;
  const cause = `the checkout ${top} contains ${held[0]} (${held[1]}), which the agent could then change`;
  const remedy = `git clone "$(git -C ${shellWord(top)} remote get-url origin)" ANOTHER-FOLDER`;
  throw new WaybillError("wall_refused", `${cause}; work in a clone that does not: ${remedy}`);
}

/** A clone made with `--reference` or `--shared`. The agent can write this list, so what it names is never shown. */
export function refuseHiddenObjects(
  { top, common, folders }: WalledCheckout,
  hidden: readonly string[],
): void {
  const list = join(common, "objects/info/alternates");
  const lender = (textIfAny(list) ?? "")
    .split("\n")
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => realFrom(join(common, "objects"), line))
    .find((folder) => existsSync(folder) && isWithinAny(folder, hidden) && !isWithinAny(folder, folders));
  if (lender === undefined) return;
  const cause = `this checkout borrows commits from ${lender}, which is out of sight inside the wall`;
  const remedy = `git -C ${shellWord(top)} repack -a -d && rm ${shellWord(list)}`;
  throw new WaybillError("wall_refused", `${cause}; to give it its own copy, run: ${remedy}`);
}

/** Other worktrees are out of sight inside, so git there would take their records for stale and prune them. */
export const otherWorktrees = ({ top, common }: WalledCheckout) =>
  expand(common, "worktrees/*/gitdir")
    .filter((pointer) => !isWithin(targetOf(pointer), top))
    .map((pointer) => dirname(pointer));

/** What an agent or an editor obeys in a project. */
const PROJECT_SETTINGS = [
  ".claude/settings.json",
  ".claude/settings.local.json",
  ".claude/hooks",
  ".mcp.json",
  ".codex",
  ".opencode",
  "opencode.json",
  "opencode.jsonc",
  ".vscode",
];

/**
 * The settings and hooks in the work tree that git does not track, and so no review would show a change to.
 * Tracked ones stay writable, or git could not switch between commits that differ in them.
 */
export function untrackedSettings(
  git: string,
  { top }: WalledCheckout,
  settings: readonly Setting[],
): string[] {
  const hooks = settings.filter(({ key }) => key === "core.hookspath").map(({ value }) => value);
  const present = [...PROJECT_SETTINGS, ...hooks]
    .map((name) => resolve(top, name))
    .filter((path) => existsSync(path) && path !== top && isWithin(realOf(path), top));
  if (present.length === 0) return [];
  const listing = askGit(git, top, ["--literal-pathspecs", "ls-files", "-z", "--", ...present]);
  const tracked = listing.split("\0").map((name) => join(top, name));
  return present.filter((path) => !tracked.some((file) => isWithin(file, path)));
}
