import { GIT_PUSH } from "../../api/effect-types.ts";
import { pushPowersOf } from "../../api/push-powers.ts";
import type { Flag } from "../../api/review.ts";
import type { Pins } from "../../api/views.ts";
import { canonical } from "../../protocol/canonical.ts";
import { anyGlobMatcher } from "../../protocol/glob.ts";
import type { Params, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isAbsent, isObject, isText } from "../../protocol/values.ts";
import { type Connector, EffectRefusal, type Inspected, type Proposed } from "../connector.ts";
import { isBranchName } from "./branch-name.ts";
import { confirmationOf, memoOf } from "./confirmation.ts";
import { type Guards, guardFlags, guardsAt, type HostOf } from "./guarded.ts";
import { inspectWithLfs } from "./lfs/inspect.ts";
import type { PointerCheck } from "./lfs/types.ts";
import { ZERO_ID } from "./refs.ts";
import type { GitRemote, PushInspection, PushTarget } from "./remote-types.ts";

/** `expected_old` for a branch that does not exist yet. */
export const NEW_BRANCH = "new";

const LONGEST_BRANCH = 1024;

export interface ConfiguredRemote {
  git: GitRemote;
  branches?: readonly string[] | undefined;
  approvers?: readonly string[] | undefined;
  scanForSecrets?: boolean | undefined;
}

/** The operator's remotes, as they are now. */
export type Remotes = (name: string) => ConfiguredRemote | undefined;

export const isPushTo = (remote: string, branch?: string) => (planned: PlannedAction) =>
  planned.tool === GIT_PUSH &&
  planned.params?.remote === remote &&
  (branch === undefined || planned.params.branch === branch);

export const unknownRemote = (name: string) =>
  reason("remote_unknown", `the broker has no remote called ${name}`);

export function requireRemote(remotes: Remotes, name: string): GitRemote {
  const remote = remotes(name);
  if (!remote) throw new EffectRefusal(unknownRemote(name));
  return remote.git;
}

function targetFaults(remotes: Remotes, planned: Params, policies: readonly Policy[]): Reason[] {
  const { remote, branch, base, inputs } = planned;
  if (!isText(remote) || !isText(branch))
    return [reason("effect_params_unplanned", "the push names no remote and branch")];
  if (!isAbsent(inputs) && !(isObject(inputs) && isText(base) && Object.values(inputs).every(isText))) {
    return [reason("effect_params_unplanned", "a push's inputs must map paths to digests, and need a base")];
  }
  const configured = remotes(remote);
  if (!configured) return [unknownRemote(remote)];
  if (branch.length > LONGEST_BRANCH)
    return [reason("bad_branch", `a branch's name has at most ${LONGEST_BRANCH} characters`)];
  if (!isBranchName(branch)) return [reason("bad_branch", `${branch} cannot name a branch`)];
  if (!isAbsent(base) && !(isText(base) && isBranchName(base)))
    return [reason("bad_branch", "the base cannot name a branch")];
  const ceilings = [
    ...policies.flatMap(({ allowedBranches }) => allowedBranches),
    configured.branches ?? ["**"],
  ];
  const unmet = ceilings.find((patterns) => !anyGlobMatcher(patterns)(branch));
  if (!unmet) return [];
  const remedy =
    unmet === configured.branches
      ? `They are the branches of ${remote} in waybill.json`
      : "To allow any name, an operator runs: waybill registry allow-branches '**'";
  return [
    reason("branch_not_allowed", `the branch ${branch} matches none of: ${unmet.join(", ")}. ${remedy}`),
  ];
}

/** Files of the repository that the sender pinned must be as they were, on the very base that was inspected. */
async function assertInputsUnchanged(
  git: GitRemote,
  { inputs }: Params,
  { base }: PushInspection,
): Promise<void> {
  if (!isObject(inputs) || !base) return;
  const digests = await git.fileDigests(base.branch, Object.keys(inputs));
  const changed = Object.keys(inputs).filter((path) => digests.get(path) !== inputs[path]);
  if (changed.length === 0) return;
  throw new EffectRefusal(
    reason("artifact_hash_mismatch", `${changed.join(", ")} changed on ${base.branch} after it was pinned`),
  );
}

/** A refusal for a branch that moved comes with the commands that bring the work up to date. */
function withRemedy(fault: Reason, { branch, commit, expected_old, rewrite }: Pins): Reason {
  if (fault.code !== "non_fast_forward") return fault;
  // After a rebase, a pull would bring the replaced commits back beside their copies.
  const remedy = rewrite
    ? `To keep what has arrived, run on ${branch}: git fetch && git cherry-pick ${expected_old}..@{upstream} && git push --force-with-lease`
    : `On ${branch}, run: git pull --no-rebase && git push`;
  const wayOn = commit === ZERO_ID ? "Fetch, and read what has arrived before you delete it" : remedy;
  return { ...fault, message: `${fault.message}. ${wayOn}` };
}

const isEmptyBranch = ({ old, base, newCommits }: PushInspection) =>
  old === null && base !== null && newCommits.length === 0;

/** A push with the commit forgotten would otherwise verify work that was never done. */
const NO_COMMITS: Flag = {
  name: "no_commits",
  message: "holds no new commit, and would count as the work",
  needs_person: true,
};

/** It names no remote, since an existing checkout's `origin` is not the broker. */
function adviceOn(inspection: PushInspection): string | undefined {
  const { base, replaced, isBehindBase } = inspection;
  if (!base) return undefined;
  if (isEmptyBranch(inspection))
    return `It holds no commit that ${base.branch} lacks. If it should, commit and push again.`;
  const takeIn = `git ${replaced ? "rebase" : "merge"} ${base.commit}`;
  return isBehindBase ? `${base.branch} has moved on. To take it in: git fetch && ${takeIn}` : undefined;
}

async function shows(remotes: Remotes, pins: Pins, memo: Pins, wasSeen: boolean): Promise<boolean> {
  const { remote = "", branch = "" } = pins;
  const git = requireRemote(remotes, remote);
  const wanted = confirmationOf(pins, memo, wasSeen);
  if ("holds" in wanted) return (await git.observe(branch, wanted.holds, wanted.without)).landed;
  return ((await git.tips([branch])).get(branch) ?? null) === wanted.tip;
}

/** A push that is passed on may do without what its parent's may do. */
function narrows(planned: Params, outer: Params): boolean {
  const givenUp = Object.keys(pushPowersOf({})).filter((name) => planned[name] === undefined);
  return (
    canonical(planned) ===
    canonical({ ...outer, ...Object.fromEntries(givenUp.map((name) => [name, undefined])) })
  );
}

async function inspect(
  remotes: Remotes,
  guards: Guards,
  { agent, planned, pins: proposed, seen, own, isOwed, payload: pack }: Proposed,
  checkPointers: PointerCheck,
): Promise<Inspected> {
  const git = requireRemote(remotes, String(planned.remote));
  const { commit = "", expected_old } = proposed;
  const target: PushTarget = {
    branch: String(planned.branch),
    commit,
    seen: expected_old ?? seen,
    own,
    may: { rewrite: planned.rewrite === true, delete: planned.delete === true },
    base: isText(planned.base) ? planned.base : undefined,
    expectedOld: expected_old === NEW_BRANCH ? null : expected_old,
    scanForSecrets: remotes(String(planned.remote))?.scanForSecrets !== false,
    checkPointers,
    agent,
  };
  // The host is asked only of a branch that would otherwise be the agent's own, and while the push is taken in.
  // One that comes straight from git may have been expected, and a stage never is.
  if (own) guards.begin(planned, expected_old === undefined);
  const quarantine = await git.receive(pack);
  const asking = own && guards.take(planned);
  asking?.catch(() => {});
  try {
    const inspection = await quarantine.inspect(target);
    const { old, base, newCommits, replaced, others, paths, findings } = inspection;
    const [isRewrite, isDeletion] = [replaced?.act === "rewrite", replaced?.act === "delete"];
    if (!isDeletion) await assertInputsUnchanged(git, planned, inspection);
    const guard = old === null ? undefined : await asking;
    const ofHost = guardFlags(guard, target.branch, replaced !== undefined);
    const pins = {
      remote: String(planned.remote),
      branch: target.branch,
      commit,
      expected_old: old ?? NEW_BRANCH,
      ...(isRewrite && { rewrite: "true" }),
    };
    return {
      pins,
      memo:
        isRewrite || old === null ? memoOf(newCommits.length > 0, replaced?.oldestDropped ?? []) : undefined,
      paths,
      findings,
      flags: [...inspection.flags, ...ofHost, ...(isOwed && isEmptyBranch(inspection) ? [NO_COMMITS] : [])],
      move: {
        from: old ?? undefined,
        to: isDeletion ? undefined : commit,
        isShared: inspection.isDefault || (guard !== undefined && !replaced),
        isRewrite: isRewrite || undefined,
        others,
      },
      plainPaths: async () =>
        old === null || isDeletion || inspection.isStraight ? [] : quarantine.pathsBetween(old, commit),
      advice: adviceOn(inspection),
      observed: {
        commits: newCommits.length,
        lines_added: inspection.lines?.added,
        lines_deleted: inspection.lines?.deleted,
        dropped: replaced?.dropped.length,
        base: base?.commit ?? null,
      },
      payload: () => inspection.pack.read(),
      describe: async (options) => ({
        kind: "push",
        base,
        ...(await quarantine.review(target, inspection, options)),
      }),
      readFile: async (id, path) =>
        id === commit || newCommits.includes(id)
          ? quarantine.readFile(id, path)
          : { lack: "that commit is no longer staged" },
      async execute(deadline, isStopped) {
        const result = await quarantine.send(target, inspection, deadline, isStopped);
        return result.outcome === "refused" ? { ...result, reason: withRemedy(result.reason, pins) } : result;
      },
      discard: () => quarantine.discard(),
    };
  } catch (error) {
    await quarantine.discard();
    throw error instanceof EffectRefusal
      ? new EffectRefusal(
          withRemedy(error.reason, { ...proposed, branch: target.branch }),
          error.retryAfterMs,
        )
      : error;
  }
}

export function gitConnector(remotes: Remotes, hostOf: HostOf = async () => undefined): Connector {
  const guards = guardsAt(hostOf);
  return {
    type: GIT_PUSH,
    proposedWith: "git push",
    mayGoUnapproved: true,
    isNumbered: true,
    grantPins: { remote: "remote", branches: "branch" },
    pinning: { target: ["remote", "branch"], state: ["expected_old"] },
    targetFaults: (planned, policies) => targetFaults(remotes, planned, policies),
    powersOf: pushPowersOf,
    narrows,
    arena: ({ remote }) => `remote:${String(remote)}`,
    approvers: ({ remote }) => remotes(String(remote))?.approvers,
    expect: (target, own) => own && guards.begin(target),
    inspect: async (proposed) =>
      inspectWithLfs(requireRemote(remotes, String(proposed.planned.remote)).lfs, proposed, (...push) =>
        inspect(remotes, guards, ...push),
      ),
    // The compare-and-swap lets only one of two land on the same tip.
    isSafeToRepeat: () => true,
    hasLanded: (pins, memo, wasSeen = false) => shows(remotes, pins, memo, wasSeen),
    landed: ({ remote = "", commit = "", expected_old = NEW_BRANCH }, { base }) =>
      requireRemote(remotes, remote).landed({
        commit,
        old: expected_old === NEW_BRANCH ? null : expected_old,
        base: isText(base) ? base : null,
      }),
    isCurrent: async ({ remote = "", branch = "", commit }) =>
      ((await requireRemote(remotes, remote).tips([branch])).get(branch) ?? ZERO_ID) === commit,
    buildsOn: async ({ remote = "", commit = "" }, { commit: inner = "" }) =>
      inner !== commit &&
      ![inner, commit].includes(ZERO_ID) &&
      requireRemote(remotes, remote).isAncestor(inner, commit),
  };
}
