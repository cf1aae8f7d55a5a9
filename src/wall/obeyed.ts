// The files in a checkout that the person's git would obey outside the wall, and which of them are harmless.
import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { causeOf } from "../node/files.ts";
import { targetOf, type WalledCheckout } from "./checkout.ts";
import { type Setting, settingOf, settingsIn } from "./git-settings.ts";
import { entriesOf } from "./listing.ts";
import { isWithinAny, readAtOnce, realFrom, realOf } from "./paths.ts";

export const IN_A_GIT_FOLDER = ["config", "config.worktree", "commondir", "hooks"];
const LARGEST_CONFIG = 2 ** 22;

/** What `git init`, `clone`, `submodule`, `push -u` and editors write. None of it names a program. */
const PLAIN_SETTINGS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)$/,
  /^(core\.sparsecheckout(cone)?|index\.sparse|user\.(name|email)|lfs\.repositoryformatversion)$/,
  /^(pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|rerere\.enabled|core\.(autocrlf|eol))$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)$/,
  /^remote\..*\.(fetch|tagopt|mirror|gh-resolved)$/,
  /^branch\..*\.(merge|rebase|description|vscode-merge-base|gh-merge-base|github-pr-[\w-]+)$/,
  /^submodule\..*\.(active|branch)$/,
];
const ADDRESS_SETTINGS = /^((remote|submodule)\..*\.url|branch\..*\.(remote|pushremote))$/;

/** Every `.git` pointer, and the config, hooks and `commondir` of every folder that git takes for its own. */
export function findObeyed({ top, folders }: WalledCheckout): string[] {
  const found: string[] = [];
  const waiting = [...folders];
  for (let folder = waiting.pop(); folder !== undefined; folder = waiting.pop()) {
    const entries = entriesOf(folder);
    const has = (name: string) => entries.some((entry) => entry.name.toLowerCase() === name);
    const isGits = (has("objects") && has("refs")) || (has("head") && has("commondir"));
    for (const entry of entries) {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) waiting.push(path);
      const name = entry.name.toLowerCase();
      const isPointer = name === ".git" && !entry.isDirectory();
      if (isPointer || (isGits && IN_A_GIT_FOLDER.includes(name))) found.push(path);
    }
  }
  // Claude Code keeps this one out of git, and runs the hooks in it.
  const claudes = join(top, ".claude", "settings.local.json");
  return existsSync(claudes) && isWithinAny(realOf(dirname(claudes)), folders) ? [...found, claudes] : found;
}

/** A file's bytes, or for anything else a text that changes when it does. */
export type Content = { bytes: string } | { mark: string };

/** An existing hooks folder is read-only inside, so a change in it is the person's and only its identity counts. */
export function contentOf(path: string): Content {
  try {
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) return { mark: `link ${readlinkSync(path)}` };
    if (stats.isFile() && stats.size <= LARGEST_CONFIG) return { bytes: readAtOnce(path).toString("base64") };
    return { mark: `${stats.ino} ${stats.isDirectory() ? stats.birthtimeMs : stats.ctimeMs}` };
  } catch (error) {
    return { mark: causeOf(error) };
  }
}

export const textOf = (content: Content | undefined) =>
  content && "bytes" in content ? Buffer.from(content.bytes, "base64").toString() : "";

function addsOnlyPlainSettings(git: string, path: string, now: string, before: string, folders: string[]) {
  const old = settingsIn(git, before);
  const isPlain = ({ key, value }: Setting) =>
    PLAIN_SETTINGS.some((pattern) => pattern.test(key)) ||
    (ADDRESS_SETTINGS.test(key) && !/^-|::/.test(value) && settingOf(old, key) === undefined) ||
    (key === "core.worktree" && isWithinAny(realFrom(dirname(path), value), folders));
  const isOld = ({ key, value }: Setting) => old.some((had) => had.key === key && had.value === value);
  return settingsIn(git, now).every((setting) => isPlain(setting) || isOld(setting));
}

/** Whether a new or changed file is only what git itself makes for a worktree, a submodule or a clone. */
export function isHarmless(
  git: string,
  { folders }: WalledCheckout,
  path: string,
  before?: Content,
  now = contentOf(path),
): boolean {
  try {
    const name = basename(path);
    if (name === "hooks")
      return lstatSync(path).isDirectory() && readdirSync(path).every((hook) => hook.endsWith(".sample"));
    if (!("bytes" in now)) return false;
    if (name === "commondir") {
      const common = targetOf(path);
      return dirname(dirname(path)) === join(common, "worktrees") && isWithinAny(common, folders);
    }
    if (name === ".git") return !before && isWithinAny(targetOf(path), folders);
    return (
      name.startsWith("config") && addsOnlyPlainSettings(git, path, textOf(now), textOf(before), folders)
    );
  } catch {
    return false;
  }
}
