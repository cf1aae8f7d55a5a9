import { GIT_PUSH, HTTP_REQUEST } from "../api/roster.ts";
import { REPORT_TOOL } from "../api/vocabulary.ts";
import { canonical } from "../protocol/canonical.ts";
import { anyGlobMatcher, guardedMatcher, isWild, liesWithin } from "../protocol/glob.ts";
import type { Handoff, PlannedAction } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import { type Reason, type ReasonCode, reason } from "../protocol/reasons.ts";
import { parseTime } from "../protocol/time.ts";

const PATHS_SHOWN = 10;

export function listed(names: readonly string[]): string {
  const more = names.length > PATHS_SHOWN ? ` and ${names.length - PATHS_SHOWN} more` : "";
  return names.slice(0, PATHS_SHOWN).join(", ") + more;
}

/** Judges touched paths against the handoff's scope, and the policy of everybody whose hands it went through. */
export function pathFaults(
  paths: readonly string[],
  ownedPaths: readonly string[],
  policies: readonly Policy[],
): Reason[] {
  const isOwned = anyGlobMatcher(ownedPaths);
  const ceilings = policies.flatMap(({ allowedPaths }) => allowedPaths).map(anyGlobMatcher);
  const isForbidden = guardedMatcher(policies.flatMap(({ forbiddenPaths }) => forbiddenPaths));
  const faults: [ReasonCode, string, string[]][] = [
    ["path_forbidden", "policy forbids", []],
    ["path_outside_receiver_policy", "the receiver may not change", []],
    ["path_outside_scope", `the handoff owns only ${listed(ownedPaths) || "nothing"}, not`, []],
  ];
  for (const path of paths) {
    const broken = [isForbidden(path), !ceilings.every((allows) => allows(path)), !isOwned(path)];
    faults[broken.indexOf(true)]?.[2].push(path);
  }
  return faults.flatMap(([code, words, found]) =>
    found.length > 0 ? [reason(code, `${words} ${listed(found)}`)] : [],
  );
}

/** Policy can name an action, so only pushes, which are numbered, may be called anything else. */
const kindOf = ({ tool, name }: PlannedAction) => canonical([tool, tool === GIT_PUSH ? null : name]);

/** A request that fixes further parameters is narrower; for another tool they might mean anything. */
export function sameOrNarrowerThan(targets: readonly PlannedAction[]): (action: PlannedAction) => boolean {
  const spelling = (action: PlannedAction) => kindOf(action) + canonical(action.params ?? {});
  const spellings = new Set(targets.map(spelling));
  const narrows = ({ name, params }: PlannedAction, outer: PlannedAction) =>
    outer.tool === HTTP_REQUEST &&
    outer.name === name &&
    canonical(params ?? {}) === canonical({ ...params, ...outer.params });
  return (action) =>
    spellings.has(spelling(action)) ||
    (action.tool === HTTP_REQUEST && targets.some((outer) => narrows(action, outer)));
}

/** Every way in which a handoff grants more than the one that it was passed on from. */
export function excessOverParent(
  child: Handoff,
  parent: Handoff,
  isMediated: (action: PlannedAction) => boolean,
): Reason[] {
  const lacking = (needed: readonly string[], among: readonly string[]) =>
    needed.filter((name) => !among.includes(name));
  const isPlanned = sameOrNarrowerThan(parent.planned_actions ?? []);
  const owned = parent.scope.owned_paths;
  const isOwned = anyGlobMatcher(owned);
  const isInherited = (path: string) =>
    isWild(path) ? owned.includes(path) || owned.some((outer) => liesWithin(path, outer)) : isOwned(path);
  const expiry = (handoff: Handoff) => parseTime(handoff.acceptance.expires_at) ?? Number.NaN;
  const excesses: [string, string[]][] = [
    ["paths", child.scope.owned_paths.filter((path) => !isInherited(path))],
    ["tools", lacking(child.authority.allowed_tools, [...parent.authority.allowed_tools, REPORT_TOOL])],
    ["actions that it forbids", lacking(parent.scope.forbidden, child.scope.forbidden)],
    [
      "actions that need approval",
      lacking(parent.authority.approval_required_for, child.authority.approval_required_for),
    ],
    ["dependencies", lacking(parent.depends_on ?? [], child.depends_on ?? [])],
    [
      "targets",
      (child.planned_actions ?? [])
        .filter((action) => isMediated(action) && !isPlanned(action))
        .map(({ name }) => name),
    ],
    [
      "budget",
      (["tokens", "usd", "minutes"] as const).filter(
        (each) => child.authority.budget[each] > parent.authority.budget[each],
      ),
    ],
    ["expiry", expiry(child) <= expiry(parent) ? [] : [child.acceptance.expires_at]],
  ];
  return excesses
    .filter(([, found]) => found.length > 0)
    .map(([what, found]) =>
      reason("exceeds_parent", `it goes beyond ${parent.idempotency_key} in its ${what}: ${listed(found)}`),
    );
}
