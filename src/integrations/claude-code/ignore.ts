import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { git, tryGit } from "../../client/git.ts";
import { textIfAny } from "../../wall/paths.ts";

const MARK = "# waybill connect";

/** What keeps files out of the commits of the repository that a folder is in, if it is in one. */
export async function repositoryOf(folder: string) {
  const found = await tryGit(folder, [
    "rev-parse",
    "--path-format=absolute",
    "--show-toplevel",
    "--git-path",
    "info/exclude",
  ]);
  const [top, excludes] = found.stdout.split("\n");
  if (!found.isOk || !top || !excludes) return undefined;
  return {
    top,
    tracks: async (file: string) => (await git(top, ["--literal-pathspecs", "ls-files", "--", file])) !== "",
    /** In the clone's own list, which is no part of the project. Those that are not wanted are taken off it. */
    ignore(files: string[], isWanted: (file: string) => boolean): void {
      const before = textIfAny(excludes) ?? "";
      const text = files.reduce((list, file) => {
        const entry = `${MARK}\n/${relative(top, file).replace(/[\\*?[]/g, "\\$&")}\n`;
        if (!isWanted(file)) return list.replace(entry, "");
        return list.includes(entry) ? list : list.replace(/(?<=[^\n])$/, "\n") + entry;
      }, before);
      if (text === before) return;
      mkdirSync(dirname(excludes), { recursive: true });
      writeFileSync(excludes, text);
    },
  };
}
