import { relative } from "node:path";
import { pushOf, tagsOf } from "../api/brief.ts";
import { GIT_PUSH, GIT_TAG, GITHUB_PULL_REQUEST } from "../api/effect-types.ts";
import type { RefusalAnswer } from "../api/views.ts";
import type { Claimed } from "../client/claim-handoff.ts";
import { printable } from "../protocol/printable.ts";
import { describeBrief, finishRefused, pasteable } from "./answers.ts";
import { finish, type OutputOptions } from "./output.ts";

function describeClaim({ key, brief, checkout }: Claimed): string {
  const shown = (path: string) => printable(relative(process.cwd(), path) || ".");
  const next = checkout
    ? [
        `${shown(checkout.dir)} is on ${printable(checkout.branch)}, and the task is in ${shown(checkout.files)}.`,
        brief.effects.some(({ type, state }) => type === GIT_PUSH && state === "staged")
          ? `A push is staged, and another would replace it. Run waybill wait ${pasteable(key)}, then git pull if it has landed.`
          : pushOf(brief)
            ? "Commit there, then run git push."
            : [],
        tagsOf(brief).map(({ params }) =>
          printable(
            `Make a tag named like ${params.tags ?? params.tag}, then run git push ${checkout.remote} TAG.`,
          ),
        ),
      ].flat()
    : [
        `Fetch its files with: waybill show --save DIR ${pasteable(key)}`,
        ...brief.effects
          .filter(({ type }) => ![GIT_PUSH, GIT_TAG, GITHUB_PULL_REQUEST].includes(type))
          .map(
            ({ action }) =>
              `Propose its effect with: waybill propose ${pasteable(key)} ${pasteable(action)} --param NAME=VALUE`,
          ),
        brief.effects.some(({ type }) => type === GIT_PUSH || type === GIT_TAG)
          ? `Get a clone to push from with: waybill claim --clone DIR ${pasteable(key)}`
          : `When it is done: waybill complete ${pasteable(key)}`,
      ];
  return [`Claimed ${printable(key)}, from ${printable(brief.from)}:`, describeBrief(brief), ...next].join(
    "\n",
  );
}

export function finishClaim(options: OutputOptions, answer: Claimed | RefusalAnswer): void {
  if (answer.decision === "REJECT") finishRefused(options, answer);
  // An agent's output ends up in transcripts, and the token is saved where later commands find it.
  else finish(options, { ...answer, claim: { epoch: answer.claim.epoch } }, () => describeClaim(answer));
}
