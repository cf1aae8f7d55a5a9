import { GIT_PUSH, GIT_TAG } from "./effect-types.ts";
import type { Brief } from "./views.ts";

export type PlannedEffect = Brief["effects"][number];

export const tagsOf = ({ effects }: Brief) => effects.filter(({ type }) => type === GIT_TAG);

/** The push that a checkout is for: the first that has not landed, else the first. */
export function pushOf({ effects }: Brief): PlannedEffect | undefined {
  const pushes = effects.filter(({ type }) => type === GIT_PUSH);
  return pushes.find(({ state }) => state !== "executed") ?? pushes[0];
}
