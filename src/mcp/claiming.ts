import * as z from "zod/mini";
import { GIT_PUSH } from "../api/roster.ts";
import type { Brief } from "../api/views.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { keySchema } from "../protocol/scalars.ts";
import { describeTask, optional } from "./common-tools.ts";
import { describeTerms, linesOf, remainingWork } from "./plan.ts";
import type { Desk, Reply } from "./tool.ts";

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
  action: optional(z.string(), "Its name in the plan; by default, the first that is not done"),
};

/** Proposes the named action of the plan. How a push is made depends on the desk. */
export async function proposePlanned(
  desk: Desk,
  { key, action }: { key: string; action?: string | undefined },
  push: (brief: Brief) => Promise<Reply>,
): Promise<Reply> {
  const { brief } = await desk.call("show", { key });
  const effects = brief?.effects ?? [];
  const effect =
    action === undefined
      ? (effects.find(({ state }) => state !== "executed") ?? effects.at(-1))
      : effects.find((each) => each.action === action);
  if (!brief || !effect) {
    const planned = effects.map((each) => each.action).join(", ");
    const fault = planned ? `plans only ${planned}` : "plans no effect, and ends with complete";
    throw new WaybillError("bad_option", `${key} ${fault}`);
  }
  if (effect.type === GIT_PUSH) return push(brief);
  throw new WaybillError("bad_option", `${effect.action} is not a push`);
}
