// `git status` enters every repository that the index names, and obeys its config.
import { execFile } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { targetOf } from "./checkout.ts";
import { isFolder, realOf } from "./paths.ts";

const LIST = ["-c", "core.fsmonitor=", "ls-files", "--stage", "-z"];
const ASKING = { env: { GIT_ALLOW_PROTOCOL: "" }, maxBuffer: 2 ** 28, timeout: 5000 };

/** Gives a function that finds the work trees which git enters from `top`, itself included. */
export function workTreesFrom(git: string, top: string): () => Promise<string[]> {
  const listed = new Map<string, { version: string; names: string[] }>();

  async function namedIn(tree: string): Promise<string[]> {
    const folder = targetOf(join(tree, ".git"));
    const index = isFolder(folder) ? statSync(join(folder, "index"), { throwIfNoEntry: false }) : undefined;
    if (!index?.isFile()) return [];
    const version = `${index.ino} ${index.ctimeMs} ${index.size}`;
    if (listed.get(tree)?.version !== version) {
      const { stdout } = await promisify(execFile)(git, LIST, { ...ASKING, cwd: tree });
      const names = [...stdout.matchAll(/(?:^|\0)160000 [^\t]*\t([^\0]+)/g)].map(([, name = ""]) => name);
      listed.set(tree, { version, names });
    }
    return listed.get(tree)?.names ?? [];
  }

  return async () => {
    const trees = new Set([top]);
    // An index that cannot be read stops the person's git too.
    for (const tree of trees)
      for (const name of await namedIn(tree).catch(() => listed.get(tree)?.names ?? []))
        if (existsSync(join(tree, name, ".git")) && realOf(join(tree, name)) === join(tree, name))
          trees.add(join(tree, name));
    return [...trees];
  };
}
