// A hold stops all work, and a pause is a hold on the work of one agent. Every rule asks about both in the same way.
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Draft } from "./draft.ts";
import type { Operation } from "./operation.ts";
import type { Control, Hold } from "./records.ts";

export type Holds = Pick<Control, "hold" | "pauses">;

export type Work = Pick<Operation, "from" | "to" | "terms">;

export const pauseOf = ({ pauses }: Holds, name: string) => pauses?.find(({ agent }) => agent === name);

/** `line` is some work, and all the work that it was passed on from. A pause of any party to those stops it. */
export const pauseOver = ({ pauses }: Holds, line: readonly Work[]) =>
  pauses?.find(({ agent }) => line.some(({ from, to }) => agent === to || agent === from));

/** Nearest first. */
export function ancestorsOf(draft: Draft, { terms }: Pick<Operation, "terms">): Operation[] {
  const parent = terms?.parent === undefined ? undefined : draft.get("operation", terms.parent);
  return parent ? [parent, ...ancestorsOf(draft, parent)] : [];
}

export function holdOver(draft: Draft, work: Work): Hold | undefined {
  const { control } = draft;
  return control.hold ?? (control.pauses && pauseOver(control, [work, ...ancestorsOf(draft, work)]));
}

export const reasonOfHold = ({ agent, by }: Hold): Reason =>
  agent === undefined
    ? reason("broker_on_hold", `${by} put the broker on hold`)
    : reason("agent_paused", `${by} paused ${agent}`);

/** What a stage that has to wait for this hold says that it waits for. */
export const awaitedEndOf = ({ agent, by }: Hold) =>
  agent === undefined ? `resume:${by}` : `pause:${agent}`;
