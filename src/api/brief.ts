import { canonical } from "../protocol/canonical.ts";
import { GIT_PUSH, GIT_TAG } from "./effect-types.ts";
import type { Brief } from "./views.ts";

export type PlannedEffect = Brief["effects"][number];

export const tagsOf = ({ effects }: Brief) => effects.filter(({ type }) => type === GIT_TAG);

/** The plan for reading. Optional pushes that are all alike and unused are one entry, named for the first and the last. */
export function foldedEffects(effects: PlannedEffect[]): PlannedEffect[] {
  const isSpare = ({ type, state, optional }: PlannedEffect) =>
    type === GIT_PUSH && optional && state === "open";
  const first = effects.find(isSpare);
  const alike = effects.filter(
    (each) => isSpare(each) && canonical(each.params) === canonical(first?.params),
  );
  if (alike.length < 3) return effects;
  return effects.flatMap((each) =>
    each === first
      ? [{ ...each, action: `${each.action} to ${alike.at(-1)?.action}` }]
      : alike.includes(each)
        ? []
        : [each],
  );
}

/** The push that a checkout is for: the first that has not landed, else the first. */
export function pushOf({ effects }: Brief): PlannedEffect | undefined {
  const pushes = effects.filter(({ type }) => type === GIT_PUSH);
  return pushes.find(({ state }) => state !== "executed") ?? pushes[0];
}
