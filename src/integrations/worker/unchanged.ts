// Having no commit of its own to send does not yet mean that a run changed nothing.
import { pushOf } from "../../api/brief.ts";
import { shellWord } from "../../api/commands.ts";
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

/** For the sender, once for each host. A host that the agent only tried in passing then holds nothing up again. */
export function describeBlocked(hosts: readonly string[], allowFlags = ""): string {
  return [
    "The run changed nothing, and the wall blocked a connection that it may have needed.",
    ...hosts.map(
      (host) =>
        `To allow ${host}, run on the worker's machine: waybill allow ${shellWord(host)}${allowFlags}`,
    ),
    "If the next run changes nothing either and no other host is blocked, it is reported as no change.",
  ].join("\n");
}
