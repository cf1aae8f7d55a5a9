import { GIT_PUSH, GIT_TAG } from "../../api/effect-types.ts";
import { typeGranted } from "../../api/effects.ts";
import { globMatcher } from "../../protocol/glob.ts";
import { branchPatternFault } from "../../protocol/glob-spelling.ts";
import type { Params, PlannedAction } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isAbsent, isText } from "../../protocol/values.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { isBranchName } from "./branch-name.ts";
import { type Remotes, requireRemote, unknownRemote } from "./connector.ts";

/** A longer name could not be a file's in the upstream's repository. */
const LONGEST_TAG = 250;

export const isTagName = (name: string) => name.length <= LONGEST_TAG && isBranchName(name);

/** A plan names one `tag`, or gives `tags`, a glob for the name of the one that it makes. */
export const isTagAt =
  (remote: string, tag?: string) =>
  ({ tool, params }: PlannedAction) =>
    tool === GIT_TAG &&
    params?.remote === remote &&
    (tag === undefined || (isText(params.tags) ? globMatcher(params.tags)(tag) : params.tag === tag));

function targetFaults(remotes: Remotes, { remote, tag, tags }: Params): Reason[] {
  const name = tag ?? tags;
  if (!isText(remote) || !isText(name) || !(isAbsent(tag) || isAbsent(tags)))
    return [reason("effect_params_unplanned", "a tag needs a remote, and either a tag or a glob as tags")];
  if (!remotes(remote)) return [unknownRemote(remote)];
  if (name.length > LONGEST_TAG)
    return [reason("bad_tag", `a tag's name has at most ${LONGEST_TAG} characters`)];
  const fault = isText(tags) ? branchPatternFault(name) : !isTagName(name) && `${name} cannot name a tag`;
  return fault ? [reason("bad_tag", fault)] : [];
}

async function inspect(
  remotes: Remotes,
  { agent, planned, pins: { tag = "", object = "" }, payload, staged = [] }: Proposed,
): Promise<Inspected> {
  const remote = String(planned.remote);
  const pushes = staged.filter(({ pins }) => pins.remote === remote);
  const quarantine = await requireRemote(remotes, remote).receive(payload);
  try {
    const found = await quarantine.inspectTag({
      tag,
      object,
      stagedCommits: pushes.flatMap(({ pins }) => pins.commit ?? []),
      scanForSecrets: remotes(remote)?.scanForSecrets !== false,
      agent,
    });
    const { commit, comesWith, findings, flags } = found;
    const push = pushes.find(({ pins }) => pins.commit === comesWith);
    return {
      pins: { remote, tag, commit, object },
      paths: [],
      findings,
      flags,
      after: push && { key: push.key, fingerprint: push.fingerprint },
      observed: { annotated: object !== commit },
      payload: found.payload,
      describe: async () => ({ kind: "tag", ...(await found.review()) }),
      execute: found.send,
      discard: () => quarantine.discard(),
    };
  } catch (error) {
    await quarantine.discard();
    throw error;
  }
}

/** Creates a tag, and never moves or deletes one. */
export function tagConnector(remotes: Remotes): Connector {
  const hasLanded: Connector["hasLanded"] = async ({ remote = "", tag = "", object }) =>
    (await requireRemote(remotes, remote).tagged(tag)) === object;
  return {
    type: GIT_TAG,
    proposedWith: "git push",
    isNumbered: true,
    mayComeAfter: GIT_PUSH,
    // Where every push needs several people, a release does not need fewer.
    countsAs: GIT_PUSH,
    grantPins: { remote: "remote", branches: "tag" },
    oneOff: {
      mayAskUnder: (grant, { remote, tag }) =>
        typeGranted(grant) === GIT_PUSH &&
        grant.remote === remote &&
        grant.tags !== undefined &&
        isText(tag) &&
        globMatcher(grant.tags)(tag),
    },
    pinning: { target: ["remote", "tag"], state: [] },
    targetFaults: (planned) => targetFaults(remotes, planned),
    arena: ({ remote }) => `remote:${String(remote)}`,
    approvers: ({ remote }) => remotes(String(remote))?.approvers,
    inspect: (proposed) => inspect(remotes, proposed),
    // The upstream creates a tag only where it has none.
    isSafeToRepeat: () => true,
    hasLanded,
    isCurrent: (pins) => hasLanded(pins, {}),
  };
}
