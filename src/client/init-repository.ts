import { git } from "./git.ts";

/** The broker serves only SHA-1, whatever the user's git would choose for a new repository. */
export const initRepository = (dir: string, ...args: string[]) =>
  git(dir, ["init", "--quiet", "--object-format=sha1", ...args]);

export const isSha1 = async (dir: string) =>
  (await git(dir, ["rev-parse", "--show-object-format"])) === "sha1";
