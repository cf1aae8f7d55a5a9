// A packet may let its receiver ask for some kinds of effect as often as it needs. Each request is an action of its own.
import type { RefusalAnswer } from "../../api/views.ts";
import { nounFor } from "../../api/vocabulary.ts";
import type { Params } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import type { EffectKind } from "../commit/facts.ts";
import { rule, StaleCheck } from "../core/draft.ts";
import { unsettledOf } from "../core/effect.ts";
import { about } from "../core/journal.ts";
import { isExecuted, isOpen, type Terms } from "../core/operation.ts";
import { type HolderRequest, workerFault } from "../core/rights.ts";

const MAX_WAITING = 20;
const MAX_REQUESTS = 200;

export interface ActionRequest extends HolderRequest {
  kind: Pick<EffectKind, "type" | "bearing">;
  /** What its actions' names start with. */
  name: string;
  /** From the plan of the packet with this digest, and never from the agent. */
  target: Params;
  packetSha256: string;
  paramsSha256: string;
  /** It takes the place of one of its kind that is planned or staged. Otherwise it waits beside that. */
  replaces: boolean;
}

/** The action under which a request is to be proposed. It allows nothing: the proposal still passes every check. */
export const actionFor = rule((draft, request: ActionRequest): { action: string } | RefusalAnswer => {
  const { caller, key, kind, paramsSha256 } = request;
  return about(draft, { kind: "effect", key, caller }, (operation, deny) => {
    const { terms, stages = [], abandoned = [], revision } = operation;
    if (terms?.packetSha256 !== request.packetSha256) throw new StaleCheck();
    const fault = workerFault(draft, operation, request);
    if (fault) return deny(fault);
    if (!isOpen(operation)) return deny(reason("operation_ended", `${key} has ended`));
    if (!terms.onRequest?.includes(kind.type))
      return deny(reason("effect_not_planned", `${key} allows no ${nounFor(kind.type)}`));

    const begun = [...stages, ...unsettledOf(operation), ...abandoned];
    const isBegun = (action: string) => begun.some((effect) => effect.action === action);
    const isOpenOfKind = ({ action, type, params }: Terms["effects"][number]) =>
      type === kind.type && !isExecuted(operation, action) && (!params || isBegun(action));
    const earlier =
      begun.find((effect) => effect.type === kind.type && effect.paramsSha256 === paramsSha256) ??
      (request.replaces ? terms.effects.find(isOpenOfKind) : undefined);
    if (earlier) return { action: earlier.action };

    // One that was refused has no further use.
    const effects = terms.effects.filter(
      ({ action, params }) => !params || isBegun(action) || isExecuted(operation, action),
    );
    if (stages.length >= MAX_WAITING || effects.filter(({ params }) => params).length >= MAX_REQUESTS)
      return deny(
        reason(
          "limit_exceeded",
          `a handoff takes ${MAX_REQUESTS} requests, of which ${MAX_WAITING} may wait at once`,
        ),
      );
    const action = `${request.name}-${revision + 1}`;
    if (effects.some((effect) => effect.action === action))
      return deny(reason("malformed", `two actions are called ${action}`));
    effects.push({ action, type: kind.type, optional: true, bearing: kind.bearing, params: request.target });
    draft.put("operation", key, { ...operation, terms: { ...terms, effects }, revision: revision + 1 });
    return { action };
  });
});
