// A tool runs with a credential, so it runs only what no agent can have written.
import { existsSync, lstatSync, readlinkSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isWithin, isWithinAny, realOf } from "./paths.ts";
import { TOOLCHAINS } from "./toolchains.ts";

/** Each folder, link and file on the way to a path, through every link. */
function stepsTo(path: string, seen = new Set<string>()): string[] {
  if (path === "/" || seen.has(path)) return [];
  seen.add(path);
  const step = resolve(realOf(dirname(path)), path.slice(path.lastIndexOf("/") + 1));
  const isLink = existsSync(step) && lstatSync(step).isSymbolicLink();
  const onward = isLink ? stepsTo(resolve(dirname(step), readlinkSync(step)), seen) : [];
  return [...stepsTo(dirname(path), seen), step, ...onward];
}

/** nvm, pyenv and Homebrew are git repositories, as a home folder may be. No agent works in those. */
function isCheckout(folder: string): boolean {
  if (!existsSync(join(folder, ".git"))) return false;
  const home = realOf(homedir());
  const toolchains = TOOLCHAINS.map((name) => join(home, name));
  const holds = (path: string) => isWithin(realOf(path), folder);
  return !holds(home) && !holds(process.execPath) && !isWithinAny(folder, toolchains);
}

/** The git checkout that a path lies in, or leads through. */
export const checkoutAround = (path: string) => stepsTo(path).findLast(isCheckout);

/** Why an agent may be able to choose what is at this whole path. `agentsFolders` are others that one can write. */
export function agentsReach(path: string, agentsFolders: readonly string[]): string | undefined {
  const checkout = checkoutAround(path);
  if (checkout) return `it is in the checkout ${checkout}, which an agent can write`;
  const folders = agentsFolders.map(realOf);
  for (const step of stepsTo(path).filter(existsSync)) {
    if (isWithinAny(step, folders)) return `an agent can write ${step}, by itself or through a tool`;
    const stats = statSync(step);
    // In a sticky folder, such as /tmp, nobody replaces another's file.
    if (stats.mode & 0o002 && !(stats.isDirectory() && stats.mode & 0o1000))
      return `every user can write ${step}`;
    // Where the agent is another user, this is what keeps it out.
    if (process.getuid?.() !== 0 && ![0, process.getuid?.()].includes(stats.uid))
      return `${step} belongs to a user who is neither root nor the broker's`;
  }
  return undefined;
}
