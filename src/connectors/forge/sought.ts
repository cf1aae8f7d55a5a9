// The pull request that a person has opened by hand for a branch that an agent pushes.
import type { PullRequest } from "../../api/forge.ts";
import { SOUGHT } from "../../decide/core/sought.ts";
import { SECOND } from "../../protocol/time.ts";
import type { Watched } from "../connector.ts";
import type { Forge } from "./forge.ts";
import { isKnownWriter } from "./reading.ts";

export const isUnlinked = ({ since }: Watched) => since === SOUGHT;

/** One that has ended may be of earlier work on a branch of the same name. A stranger's must not be able to end the work. */
export async function isSoughtBy(forge: Forge, { pins, memo }: Watched, pull: PullRequest): Promise<boolean> {
  if (pull.from_fork || pull.branch !== pins.branch) return false;
  const isSince = Date.parse(pull.created_at) + SECOND > Number(memo?.begun);
  if (pull.state !== "open" && !(isSince && pull.commit === pins.commit)) return false;
  return isKnownWriter(forge, pull.author);
}

export async function findSought(forge: Forge, watched: Watched): Promise<PullRequest | undefined> {
  if (watched.pins.branch === undefined) return undefined;
  for (const pull of await forge.pullRequestsFrom(watched.pins.branch, "recent"))
    if (await isSoughtBy(forge, watched, pull)) return pull;
  return undefined;
}
