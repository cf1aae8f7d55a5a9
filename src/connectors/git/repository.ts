import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitOptions, type GitProcess, outputOf, startGit } from "./git-process.ts";

const CONFIG = `[core]
repositoryFormatVersion = 0
bare = true
bigFileThreshold = 16m
[gc]
auto = 0
[maintenance]
auto = false
[fetch]
unpackLimit = 1
[repack]
writeBitmaps = false
[uploadPack]
allowFilter = true
`;

/** For objects that do not outlive a push. */
export const NOT_DURABLE = "[core]\nfsync = none\n";

/** Git reads attributes, the mail map and submodule settings through HEAD, so this one names nothing. */
const UNBORN_HEAD = "ref: refs/heads/unborn\n";

/** Lays out a bare repository (gitrepository-layout). `git init` would cost every push a process. */
export function layOutRepository(path: string, extraConfig = ""): void {
  mkdirSync(join(path, "objects/pack"), { recursive: true, mode: 0o700 });
  mkdirSync(join(path, "refs"));
  writeFileSync(join(path, "config"), CONFIG + extraConfig);
  writeFileSync(join(path, "HEAD"), UNBORN_HEAD);
}

/** A bare repository, and git run in it. */
export class Repository {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  exists(): boolean {
    return ["HEAD", "config", "refs", "objects/pack"].every((name) => existsSync(join(this.path, name)));
  }

  start(args: readonly string[], options: GitOptions = {}): GitProcess {
    return startGit(args, { ...options, env: { GIT_DIR: this.path, ...options.env } });
  }

  async run(args: readonly string[], input = "", options: GitOptions = {}): Promise<string> {
    return (await outputOf(this.start(args, options), input)).stdout;
  }

  async isAncestor(ancestor: string, commit: string): Promise<boolean> {
    const git = this.start(["merge-base", "--is-ancestor", ancestor, commit], { answers: [1] });
    const { code, stderr } = await outputOf(git);
    // It also exits with 1 when it could not read some of the history.
    if (code === 1 && stderr !== "") throw new Error(`git merge-base failed: ${stderr}`);
    return code === 0;
  }

  /** The type of each object is "missing" if the repository lacks it. */
  async describe(ids: readonly string[]): Promise<{ id: string; type: string; size: number }[]> {
    const lines = (await this.run(["cat-file", "--batch-check", "--buffer"], toLines(ids))).split("\n");
    return ids.map((id, index) => {
      const [, type = "missing", size] = lines[index]?.split(" ") ?? [];
      return { id, type, size: Number(size) };
    });
  }
}

export const toLines = (items: readonly string[]) => items.map((item) => `${item}\n`).join("");
