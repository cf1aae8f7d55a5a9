import * as z from "zod/mini";
import { GIT_PUSH } from "../api/effect-types.ts";
import { resultOf } from "../api/result.ts";
import type { Brief } from "../api/views.ts";
import { describeEffectAnswer } from "../api/wording.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { keySchema } from "../protocol/scalars.ts";
import { describeTask, optional } from "./common-tools.ts";
import { assertExact } from "./gated-tools.ts";
import { describeTerms, linesOf, owedEffects, remainingWork } from "./plan.ts";
import { type Desk, type Reply, refused, restated } from "./tool.ts";

export const claimFields = {
  key: optional(keySchema, "By default, the next handoff that is free"),
  takeover: optional(z.boolean(), "With a key: carry on after your own restart, keeping what was staged"),
};

export async function claimed(desk: Desk, brief: Brief, directions: string): Promise<Reply> {
  const task = await describeTask(desk, brief).catch(() => "Read the full task with check.");
  const heading = `Claimed ${printable(brief.key)}.`;
  const text = linesOf(heading, describeTerms(brief), task, directions, `Next: ${remainingWork(brief)}`);
  return { decision: "ACCEPT", key: brief.key, text };
}

export const proposalFields = {
  action: optional(z.string(), "Its name in the plan; by default, the first that is owed"),
  params: optional(
    z.record(z.string(), z.unknown()),
    "For an action that is not a push: what the plan leaves open",
  ),
};

interface ProposalInput {
  key: string;
  claim_token?: string | undefined;
  action?: string | undefined;
  params?: Record<string, unknown> | undefined;
}

/** Proposes the named action of the plan. How a push is made depends on the desk. */
export async function proposePlanned(
  desk: Desk,
  proposal: ProposalInput,
  push: (brief: Brief) => Promise<Reply>,
): Promise<Reply> {
  const { key, action, params } = proposal;
  const { brief } = await desk.call("show", { key });
  const effects = brief?.effects ?? [];
  const effect =
    action === undefined
      ? ((brief && owedEffects(brief)[0]) ??
        effects.find(({ state }) => state !== "executed") ??
        effects.at(-1))
      : effects.find((each) => each.action === action);
  if (!brief || !effect) {
    const planned = effects.map((each) => each.action).join(", ");
    const fault = planned ? `plans only ${planned}` : "plans no effect, and ends with complete";
    throw new WaybillError("bad_option", `${key} ${fault}`);
  }
  if (effect.type === GIT_PUSH) return push(brief);
  assertExact(params);
  const claim_token = desk.tokenFor(proposal);
  const answer = await desk.call("propose", { key, claim_token, action: effect.action, params });
  if (answer.decision === "REJECT") return refused(desk, answer);
  return restated(
    desk,
    key,
    { decision: answer.decision, result: resultOf(answer), text: describeEffectAnswer(answer, key) },
    answer,
  );
}
