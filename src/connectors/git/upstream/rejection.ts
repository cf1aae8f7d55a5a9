// What a host means when it rejects a push. Git's protocol has one word for all of it, and the reason is free text.
import type { Reason } from "../../../protocol/reasons.ts";
import { refuse } from "../refusal.ts";
import type { PushInspection } from "../remote-types.ts";

/** The host's own word comes first, in brackets. What follows may be a hook's, which can say anything. */
const HOST_SAYS = /^the upstream refused the push(?:: \[remote rejected\])? \(([^)]*)\)/;
/** GitHub's words for trouble of its own. */
const HOST_TROUBLE =
  /^(internal server error|service unavailable|failure|failed|fatal error in commit_refs|unable to determine .* timeout.*)$/i;
const WORKFLOW_DENIAL = /\(refusing to allow an? [\w ]+ to create or update workflow `([^`]+)` without/;

/** Such a push may have been applied in part, so only a reading of the ref shows that it was not. */
export const isHostTrouble = ({ message }: Reason) => HOST_TROUBLE.test(HOST_SAYS.exec(message)?.[1] ?? "");

export const lacksPermission = ({ message }: Reason) => WORKFLOW_DENIAL.test(message);

/** The true reason for a `push_rejected`, once the ref has been seen not to have moved. */
export function explainRejection(
  rejection: Reason,
  {
    paths,
    base,
    isBehindBase,
    replaced,
  }: Pick<PushInspection, "paths" | "base" | "isBehindBase"> & Partial<Pick<PushInspection, "replaced">>,
): Reason {
  const { message } = rejection;
  if (isHostTrouble(rejection)) return refuse("push_failed", message).reason;
  const workflow = WORKFLOW_DENIAL.exec(message)?.[1];
  if (workflow === undefined) return rejection;
  // GitHub takes a branch's older copy of a workflow for a change to it.
  if (base && isBehindBase && !paths.includes(workflow)) {
    const cause = `${workflow} has changed on ${base.branch}, and the upstream takes no branch with the older copy`;
    const steps = replaced
      ? `git rebase ${base.commit} && git push --force-with-lease`
      : `git merge ${base.commit} && git push`;
    return refuse("behind_base", `${cause}. Run: git fetch && ${steps}`).reason;
  }
  const remedy = `To push ${workflow}, the broker's credential needs "Workflows: Read and write", or a classic token's "workflow" scope`;
  return refuse("broker_credentials_missing", `${message}. ${remedy}`).reason;
}
