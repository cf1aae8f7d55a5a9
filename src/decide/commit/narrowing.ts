import { GIT_PUSH, HTTP_REQUEST } from "../../api/effect-types.ts";
import { REPORT_TOOL } from "../../api/vocabulary.ts";
import { canonical } from "../../protocol/canonical.ts";
import { anyGlobMatcher, withinAny } from "../../protocol/glob.ts";
import { guardedMatcher } from "../../protocol/glob-guarded.ts";
import type { Handoff, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, type ReasonCode, reason } from "../../protocol/reasons.ts";
import { Steps, tooSlow, unlessOutOfSteps } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";

const PATHS_SHOWN = 10;

export function listed(names: readonly string[]): string {
  const more = names.length > PATHS_SHOWN ? ` and ${names.length - PATHS_SHOWN} more` : "";
  return names.slice(0, PATHS_SHOWN).join(", ") + more;
}

/** Judges a touched path against the handoff's scope, and the policy of everybody whose hands it went through. */
export function pathRule(
  ownedPaths: readonly string[],
  policies: readonly Policy[],
  steps: Steps,
): (path: string) => ReasonCode | undefined {
  const isOwned = anyGlobMatcher(ownedPaths, steps);
  const ceilings = policies
    .flatMap(({ allowedPaths }) => allowedPaths)
    .map((each) => anyGlobMatcher(each, steps));
  const isForbidden = guardedMatcher(
    distinct(policies.flatMap(({ forbiddenPaths }) => forbiddenPaths)),
    steps,
  );
  return (path) => {
    if (isForbidden(path)) return "path_forbidden";
    if (!ceilings.every((allows) => allows(path))) return "path_outside_receiver_policy";
    return isOwned(path) ? undefined : "path_outside_scope";
  };
}

/** Words what `pathRule` said of each path. */
export function pathFaults(
  paths: readonly string[],
  codes: readonly (ReasonCode | undefined)[],
  ownedPaths: readonly string[],
): Reason[] {
  const wordings: [ReasonCode, string][] = [
    ["path_forbidden", "policy forbids"],
    ["path_outside_receiver_policy", "the receiver may not change"],
    ["path_outside_scope", `the handoff owns only ${listed(ownedPaths) || "nothing"}, not`],
  ];
  return wordings.flatMap(([code, words]) => {
    const found = paths.filter((_, index) => codes[index] === code);
    return found.length > 0 ? [reason(code, `${words} ${listed(found)}`)] : [];
  });
}

/** The patterns that may reach beyond the outer ones, or undefined if it takes too long to tell. */
export function patternsBeyond(
  patterns: readonly string[],
  outers: readonly string[],
  steps: Steps,
): string[] | undefined {
  return unlessOutOfSteps(() => {
    const isWithin = withinAny(outers, steps);
    return patterns.filter((pattern) => !isWithin(pattern));
  }, undefined);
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
  steps = new Steps(),
): Reason[] {
  const widePaths = patternsBeyond(child.scope.owned_paths, parent.scope.owned_paths, steps);
  if (!widePaths) return [tooSlow(`comparing its paths with those of ${parent.idempotency_key}`)];
  const lacking = (needed: readonly string[], among: readonly string[]) =>
    needed.filter((name) => !among.includes(name));
  const isPlanned = sameOrNarrowerThan(parent.planned_actions ?? []);
  const expiry = (handoff: Handoff) => parseTime(handoff.acceptance.expires_at) ?? Number.NaN;
  const excesses: [string, string[]][] = [
    ["paths", widePaths],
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
