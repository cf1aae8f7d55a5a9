import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { lacks } from "../e2e/setup/support.ts";

/** Holds the newest `git`, `git-lfs` and `jj`. */
export const GIT_TOOLS = join(process.env.WAYBILL_GIT_TOOLS ?? "", "tools/bin");

export const lacksGitTools = lacks(
  "the newest git, git-lfs and jj: set WAYBILL_GIT_TOOLS to what scripts/install-git-tools.sh prints",
  existsSync(join(GIT_TOOLS, "jj")),
);

/** A PATH on which `git` is the newest one. */
export const NEWEST_GIT_PATH = GIT_TOOLS + delimiter + process.env.PATH;

/** A PATH on which `git` is the system's, and `git-lfs` and `jj` are found too. */
export const SYSTEM_GIT_PATH = process.env.PATH + delimiter + GIT_TOOLS;
