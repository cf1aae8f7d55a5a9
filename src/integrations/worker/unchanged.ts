// Having no commit of its own to send does not yet mean that a run changed nothing.
import { pushOf } from "../../api/brief.ts";
import type { Brief } from "../../api/views.ts";
import { git, tryGit } from "../../client/git.ts";
import { headOf, workFault } from "../../client/work-tree.ts";
import { isText } from "../../protocol/values.ts";

/** HEAD, if it has gone on to commits that the upstream has only on another branch, as after a fast-forward. */
export async function fastForwardedHead(dir: string, brief: Brief): Promise<string | undefined> {
  const head = await headOf(dir);
  if (head === undefined || brief.effects.some(({ pins }) => pins?.commit === head)) return undefined;
  const { branch, base } = pushOf(brief)?.params ?? {};
  for (const name of [branch, base].filter(isText)) {
    const start = `refs/remotes/origin/${name}`;
    if ((await tryGit(dir, ["show-ref", "--verify", "--quiet", start])).code === 1) continue;
    return (await git(dir, ["rev-list", "-1", head, `^${start}`, "--"])) === "" ? undefined : head;
  }
  return undefined;
}

/** Only HEAD is pushed, so work that was put anywhere else would be lost as "no change". */
export async function assertNothingAside(dir: string): Promise<void> {
  if ((await git(dir, ["for-each-ref", "refs/stash"])) !== "")
    throw workFault("the only changes are in the stash; bring them back with git stash pop, or drop them");
  const aside = ["--branches", "--not", "--remotes=origin", "--"];
  const [branch] = (await git(dir, ["log", "-1", "--no-show-signature", "--format=%S", ...aside])).split(
    "\n",
  );
  if (branch)
    throw workFault(
      `the only new commits are on the branch ${branch}, which is not checked out here; merge it, or delete it`,
    );
}
