import type { EffectProgress } from "../../api/views.ts";
import { approverFaults, pinsWholly } from "../../decide/commit/approvals.ts";
import type { Effect, Operation } from "../../decide/core/operation.ts";
import { distinct } from "../../protocol/values.ts";
import { factsOf } from "../commit/facts.ts";
import type { Request } from "../context.ts";

const LATEST_LANDINGS = 10;

/** How far each effect has got, and who has signed for exactly it. What is furthest from settled comes first. */
export function progressOf({ broker, membership }: Request, operation: Operation): EffectProgress[] {
  const { intent, doubts = [], stages = [], executed = [], approvals = [] } = operation;
  const facts = factsOf(broker, membership);
  const as =
    (state: EffectProgress["state"]) =>
    ({ action, type, pins }: Effect): EffectProgress => {
      const signed = approvals
        .map(({ approval }) => approval)
        .filter((approval) => [action, type].includes(approval.action) && pinsWholly(approval, pins))
        .filter((approval) => state !== "staged" || approverFaults(facts, operation, approval).length === 0);
      return { action, pins, state, approved_by: distinct(signed.map(({ approver }) => approver)) };
    };
  return [
    ...(intent ? [as(intent.unknown ? "unknown" : "sending")(intent)] : []),
    ...doubts.map(as("unknown")),
    ...stages.map(as("staged")),
    ...executed.slice(-LATEST_LANDINGS).map(as("executed")),
  ];
}
