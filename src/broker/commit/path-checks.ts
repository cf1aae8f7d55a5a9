// Globs against the paths of a push. Agents choose both, so the work is done in slices, between which others are served.
import type { SignedGrant } from "../../api/effects.ts";
import { quorumsOf } from "../../checker/quorum.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { pathFaults, pathRule } from "../../decide/commit/narrowing.ts";
import type { Terms } from "../../decide/core/operation.ts";
import { anyGlobMatcher } from "../../protocol/glob.ts";
import { guardedMatcher } from "../../protocol/glob-guarded.ts";
import { isMisspeltPath, pathPatternFault } from "../../protocol/glob-spelling.ts";
import type { Handoff, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { OutOfSteps, Steps, tooSlow } from "../../protocol/steps.ts";
import { isStringList } from "../../protocol/values.ts";
import type { Broker } from "../context.ts";

const STEPS_IN_A_SLICE = 1_000_000;
/** Some seconds of work. */
const STEPS_IN_ALL = 2_000_000_000;

let lastTurn: Promise<unknown> = Promise.resolve();

/** All slices wait in one line, so that many pushes at once hold up others no longer than one does. */
function nextTurn(): Promise<unknown> {
  lastTurn = lastTurn.then(() => new Promise((resolve) => setTimeout(resolve)));
  return lastTurn;
}

/** Runs a rule that limits its own steps, and lets others in if it took many. */
export async function paced<T>(rule: (steps: Steps) => T): Promise<T> {
  const steps = new Steps();
  const result = rule(steps);
  if (steps.spent > STEPS_IN_A_SLICE) await nextTurn();
  return result;
}

/** Throws an `EffectRefusal` if one path, or all of them together, take too long. */
async function mapInSlices<T>(
  paths: readonly string[],
  prepare: (steps: Steps) => (path: string) => T,
): Promise<T[]> {
  const steps = new Steps();
  const results: T[] = [];
  try {
    const judge = prepare(steps);
    let spentAtLastTurn = 0;
    for (const path of paths) {
      if (steps.spent > STEPS_IN_ALL) throw new OutOfSteps();
      if (steps.spent - spentAtLastTurn > STEPS_IN_A_SLICE) {
        await nextTurn();
        spentAtLastTurn = steps.spent;
      }
      steps.renew();
      results.push(judge(path));
    }
    return results;
  } catch (error) {
    throw error instanceof OutOfSteps ? new EffectRefusal(tooSlow("matching the paths of the push")) : error;
  }
}

export async function touchedPathFaults(
  paths: readonly string[],
  ownedPaths: readonly string[],
  policies: readonly Policy[],
): Promise<Reason[]> {
  const codes = await mapInSlices(paths, (steps) => pathRule(ownedPaths, policies, steps));
  return pathFaults(paths, codes, ownedPaths);
}

/** The distinct approvers that these policies demand for an action that touches these paths, or 0. */
export async function quorumForPaths(
  action: PlannedAction,
  paths: readonly string[],
  policies: readonly Policy[],
): Promise<number> {
  const quorums = policies.flatMap((policy) => quorumsOf(action, policy));
  for (const { approvers, paths: guarded } of quorums.sort((a, b) => b.approvers - a.approvers)) {
    if (!guarded || (await mapInSlices(paths, (steps) => guardedMatcher(guarded, steps))).includes(true))
      return approvers;
  }
  return 0;
}

/** The grants that cover every one of these paths. */
export async function grantsCovering(
  grants: readonly SignedGrant[],
  paths: readonly string[],
): Promise<SignedGrant[]> {
  if (grants.length === 0) return [];
  let left: { grant: SignedGrant; covers: (path: string) => boolean }[] = [];
  await mapInSlices(paths, (steps) => {
    left = grants.map((grant) => ({ grant, covers: anyGlobMatcher(grant.paths, steps) }));
    return (path) => {
      left = left.filter(({ covers }) => covers(path));
    };
  });
  return left.map(({ grant }) => grant);
}

/**
 * For a handoff within the limits of size. Refuses a misspelt owned path, unless it is taken over from
 * something stored, which its sender cannot correct.
 */
export async function ownedPathFaults(
  { ledger }: Broker,
  { handoff, policy }: { handoff: Handoff; policy: Policy },
  { parent, grant }: Terms,
): Promise<Reason[]> {
  const { owned_paths: patterns } = handoff.scope;
  const isMisspelt = await mapInSlices(patterns, (steps) => (pattern) => {
    steps.spend(100 + 10 * pattern.length);
    return isMisspeltPath(pattern);
  });
  const misspelt = new Set(patterns.filter((_, index) => isMisspelt[index]));
  if (misspelt.size === 0) return [];
  const keys = [handoff.idempotency_key, parent ?? []].flat();
  const stored = [
    ...(await ledger.getMany("operation", keys)).map((operation) => operation?.terms?.ownedPaths),
    grant === undefined ? [] : (await ledger.get("grant", grant))?.signed.paths,
    policy.defaults.owned_paths,
  ];
  for (const pattern of stored.filter(isStringList).flat()) misspelt.delete(pattern);
  const [fault] = [...misspelt].slice(0, 1).map(pathPatternFault);
  return fault ? [reason("malformed", fault, "scope.owned_paths")] : [];
}
