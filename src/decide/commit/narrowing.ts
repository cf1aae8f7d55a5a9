// Authority only narrows. A handoff that an agent writes must lie within its parent, or within its grant.
import { mayStart, type SignedGrant } from "../../api/effects.ts";
import { BARRIER, REPORT_TOOL } from "../../api/vocabulary.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Extension } from "../../protocol/extension.ts";
import { withinAny } from "../../protocol/glob.ts";
import type { Handoff, PlannedAction } from "../../protocol/packet.ts";
import { listed, type Reason, reason } from "../../protocol/reasons.ts";
import { type Steps, tooSlow, unlessOutOfSteps } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import type { BrokerFacts } from "./facts.ts";
import { isForTarget, opensOneOff } from "./grants.ts";

type Kinds = BrokerFacts["kinds"];

const onRequestIn = ({ waybill }: Handoff) => (waybill as Extension | undefined)?.on_request ?? [];

/** False if either time cannot be read. */
const isNoLater = (time: string, limit: string) =>
  (parseTime(time) ?? Number.NaN) <= (parseTime(limit) ?? Number.NaN);

/** The patterns that may reach beyond the outer ones, or undefined if it takes too long to tell. */
function patternsBeyond(
  patterns: readonly string[],
  outers: readonly string[],
  steps: Steps,
): string[] | undefined {
  return unlessOutOfSteps(() => {
    const isWithin = withinAny(outers, steps);
    return patterns.filter((pattern) => !isWithin(pattern));
  }, undefined);
}

export function sameOrNarrowerThan(
  outers: readonly PlannedAction[],
  kinds: Kinds,
): (action: PlannedAction) => boolean {
  // Policy can name an action, so only those that are told apart by number may be called anything else.
  const spelling = ({ tool, name, params }: PlannedAction) =>
    canonical([tool, kinds.get(tool)?.isNumbered ? null : name, params ?? {}]);
  const spellings = new Set(outers.map(spelling));
  const narrows = ({ tool, name, params }: PlannedAction, outer: PlannedAction) =>
    outer.tool === tool &&
    (outer.name === name || kinds.get(tool)?.isNumbered) &&
    kinds.get(tool)?.narrows?.(params ?? {}, outer.params ?? {});
  return (action) => spellings.has(spelling(action)) || outers.some((outer) => narrows(action, outer));
}

/** Every way in which a handoff grants more than the one that it was passed on from. */
export function excessOverParent(child: Handoff, parent: Handoff, kinds: Kinds, steps: Steps): Reason[] {
  const widePaths = patternsBeyond(child.scope.owned_paths, parent.scope.owned_paths, steps);
  if (!widePaths) return [tooSlow(`comparing its paths with those of ${parent.idempotency_key}`)];
  const lacking = (needed: readonly string[], among: readonly string[]) =>
    needed.filter((name) => !among.includes(name));
  const isPlanned = sameOrNarrowerThan(parent.planned_actions ?? [], kinds);
  const unplanned = (child.planned_actions ?? []).filter(
    (action) => kinds.has(action.tool) && !isPlanned(action),
  );
  const { expires_at } = child.acceptance;
  const excesses: [string, string[]][] = [
    ["paths", widePaths],
    ["tools", lacking(child.authority.allowed_tools, [...parent.authority.allowed_tools, REPORT_TOOL])],
    ["actions that it forbids", lacking(parent.scope.forbidden, child.scope.forbidden)],
    [
      "actions that need approval",
      lacking(parent.authority.approval_required_for, child.authority.approval_required_for),
    ],
    ["effects on request", onRequestIn(child)],
    ["dependencies", lacking(parent.depends_on ?? [], child.depends_on ?? [])],
    ["targets", unplanned.map(({ name }) => name)],
    [
      "budget",
      (["tokens", "usd", "minutes"] as const).filter(
        (each) => child.authority.budget[each] > parent.authority.budget[each],
      ),
    ],
    ["expiry", isNoLater(expires_at, parent.acceptance.expires_at) ? [] : [expires_at]],
  ];
  return excesses
    .filter(([, found]) => found.length > 0)
    .map(([what, found]) =>
      reason("exceeds_parent", `it goes beyond ${parent.idempotency_key} in its ${what}: ${listed(found)}`),
    );
}

/** Every way in which a handoff that an agent or the broker wrote goes beyond the grant that lets it. */
export function excessOverGrant(handoff: Handoff, grant: SignedGrant, kinds: Kinds, steps: Steps): Reason[] {
  const { from, to, planned_actions, scope, acceptance } = handoff;
  const isInside = ({ tool, params }: PlannedAction) =>
    // Only the broker plans a one-off effect under a grant. An agent could give it a name that policy does not know.
    kinds.get(tool)?.oneOff
      ? (from === BARRIER || kinds.get(tool)?.isInGrant) && opensOneOff(grant, kinds.get(tool), params ?? {})
      : isForTarget(grant, kinds.get(tool), params ?? {}, steps) && params?.base === grant.base;
  const powers = (planned_actions ?? []).flatMap(({ tool, params }) =>
    Object.entries(kinds.get(tool)?.powersOf?.(grant) ?? {})
      .filter(([name, value]) => canonical([params?.[name] ?? value ?? null]) !== canonical([value ?? null]))
      .map(([name]) => name),
  );
  const widePaths = patternsBeyond(scope.owned_paths, grant.paths, steps);
  const isAllInside = unlessOutOfSteps(() => (planned_actions ?? []).every(isInside), undefined);
  if (!widePaths || isAllInside === undefined) return [tooSlow(`comparing it with grant ${grant.id}`)];
  const excesses = [
    !((from === BARRIER ? grant.ticketless : mayStart(grant) && from === to) && to === grant.receiver) &&
      `does not let ${from} start work for ${to}`,
    widePaths.length > 0 && `does not cover ${listed(widePaths)}`,
    !(planned_actions?.length && isAllInside) && `covers only pushes to ${grant.remote}:${grant.branches}`,
    onRequestIn(handoff).some((type) => !kinds.get(type)?.isInGrant?.(grant)) &&
      "allows no effect on request",
    powers.length > 0 && `does not allow: ${powers[0]}`,
    !isNoLater(acceptance.expires_at, grant.expires_at) && `ends at ${grant.expires_at}`,
  ];
  return excesses.flatMap((excess) =>
    excess ? [reason("exceeds_grant", `grant ${grant.id} ${excess}`)] : [],
  );
}
