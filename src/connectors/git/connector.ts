import { GIT_PUSH } from "../../api/effect-types.ts";
import { anyGlobMatcher } from "../../protocol/glob.ts";
import type { Params, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isAbsent, isObject, isText } from "../../protocol/values.ts";
import { type Connector, EffectRefusal, type Inspected, type Proposed } from "../connector.ts";
import { isBranchName } from "./branch-name.ts";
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

const unknownRemote = (name: string) => reason("remote_unknown", `the broker has no remote called ${name}`);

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
  return [reason("branch_not_allowed", `${branch} matches none of: ${unmet.join(", ")}. ${remedy}`)];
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
function withRemedy(fault: Reason, branch: string): Reason {
  if (fault.code !== "non_fast_forward") return fault;
  return { ...fault, message: `${fault.message}. On ${branch}, run: git pull --no-rebase && git push` };
}

async function inspect(
  remotes: Remotes,
  { agent, planned, pins: proposed, payload: pack }: Proposed,
): Promise<Inspected> {
  const git = requireRemote(remotes, String(planned.remote));
  const { commit = "", expected_old } = proposed;
  const target: PushTarget = {
    branch: String(planned.branch),
    commit,
    base: isText(planned.base) ? planned.base : undefined,
    expectedOld: expected_old === NEW_BRANCH ? null : expected_old,
    scanForSecrets: remotes(String(planned.remote))?.scanForSecrets !== false,
    agent,
  };
  const quarantine = await git.receive(pack);
  try {
    const inspection = await quarantine.inspect(target);
    await assertInputsUnchanged(git, planned, inspection);
    const { old, base, newCommits, paths, findings, isBehindBase } = inspection;
    // A push with the commit forgotten would otherwise spend the plan's push, and verify work that was never done.
    if (old === null && base && newCommits.length === 0)
      throw new EffectRefusal(reason("no_change", `it holds no commit that ${base.branch} lacks`));
    return {
      pins: {
        remote: String(planned.remote),
        branch: target.branch,
        commit,
        expected_old: old ?? NEW_BRANCH,
      },
      paths,
      findings,
      flags: inspection.flags,
      move: { from: old ?? undefined, to: commit, isShared: inspection.isDefault },
      plainPaths: async () =>
        old === null || inspection.isStraight ? [] : quarantine.pathsBetween(old, commit),
      // It names no remote, since an existing checkout's `origin` is not the broker.
      advice:
        base && isBehindBase
          ? `${base.branch} has moved on. To take it in: git fetch && git merge ${base.commit}`
          : undefined,
      observed: { commits: newCommits.length, base: base?.commit ?? null },
      payload: () => inspection.pack.read(),
      describe: async () => ({ kind: "push", base, ...(await quarantine.review(target, inspection)) }),
      async execute(deadline) {
        const result = await quarantine.send(target, inspection, deadline);
        return result.outcome === "refused"
          ? { ...result, reason: withRemedy(result.reason, target.branch) }
          : result;
      },
      discard: () => quarantine.discard(),
    };
  } catch (error) {
    await quarantine.discard();
    throw error instanceof EffectRefusal
      ? new EffectRefusal(withRemedy(error.reason, target.branch), error.retryAfterMs)
      : error;
  }
}

export function gitConnector(remotes: Remotes): Connector {
  return {
    type: GIT_PUSH,
    proposedWith: "git push",
    mayGoUnapproved: true,
    isNumbered: true,
    grantPins: { remote: "remote", branches: "branch" },
    pinning: { target: ["remote", "branch"], state: ["expected_old"] },
    targetFaults: (planned, policies) => targetFaults(remotes, planned, policies),
    arena: ({ remote }) => `remote:${String(remote)}`,
    approvers: ({ remote }) => remotes(String(remote))?.approvers,
    inspect: (proposed) => inspect(remotes, proposed),
    // The compare-and-swap lets only one of two land on the same tip.
    isSafeToRepeat: () => true,
    hasLanded: async ({ remote = "", branch = "", commit = "" }) =>
      (await requireRemote(remotes, remote).observe(branch, commit)).landed,
    isCurrent: async ({ remote = "", branch = "", commit }) =>
      (await requireRemote(remotes, remote).tips([branch])).get(branch) === commit,
    buildsOn: async ({ remote = "", commit = "" }, { commit: inner = "" }) =>
      inner !== commit && requireRemote(remotes, remote).isAncestor(inner, commit),
  };
}
