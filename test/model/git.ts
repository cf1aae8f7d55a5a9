// The git connectors' own rules for targets, pins, ownership and confirmation, over the model's target.
import { EffectRefusal } from "../../src/connectors/connector.ts";
import { memoOf } from "../../src/connectors/git/confirmation.ts";
import { gitConnector } from "../../src/connectors/git/connector.ts";
import { othersOn, replacementFault, replacementFlags } from "../../src/connectors/git/own-branch.ts";
import { tagConnector } from "../../src/connectors/git/tag-connector.ts";
import { FLAGGED_FILE, prose, SECRET_FILE } from "./cast.ts";
import { bytesOf, DEFAULT_BRANCH, DELETION, fault, NO_BRANCH, ONE_REMOTE, streamOf } from "./target.ts";

const refusal = (code) => new EffectRefusal(fault(code));

function inspectPush(target, { planned, pins: { commit, expected_old }, seen, own }, old) {
  const { remote, branch } = planned;
  if (old === (commit === DELETION ? NO_BRANCH : commit)) throw refusal("no_change");
  const [added, lost] = [target.beyond(commit, old), target.beyond(old, commit)];
  const act = lost.length > 0 && (commit === DELETION ? "delete" : "rewrite");
  if ((expected_old ?? (act ? seen : old)) !== old) throw refusal("non_fast_forward");
  const arrived = own && target.holds(old, own.leftAt) ? target.beyond(old, own.leftAt) : undefined;
  const others = old === NO_BRANCH ? [] : othersOn(own, arrived);
  const isDefault = branch === DEFAULT_BRANCH;
  const barred =
    act &&
    replacementFault({ act, branch, old, isDefault, isOwn: others !== undefined, isPlanned: planned[act] });
  if (barred) throw new EffectRefusal(barred);
  const isRewrite = act === "rewrite";
  const paths = [...new Set([...added, ...lost].map((id) => target.pathOf(id)))];
  const hasSecret = added.some((id) => target.pathOf(id) === SECRET_FILE);
  return {
    pins: { remote, branch, commit, expected_old: old, ...(isRewrite && { rewrite: "true" }) },
    memo: isRewrite ? memoOf(added.length > 0, lost.slice(-1)) : undefined,
    paths,
    flags: [
      ...(act
        ? replacementFlags(
            act,
            lost.map((id) => ({ isByOthers: others.includes(id) })),
          )
        : []),
      ...(paths.includes(FLAGGED_FILE) ? [{ name: "dependencies", message: prose("changes them") }] : []),
    ],
    move: {
      from: old === NO_BRANCH ? undefined : old,
      to: commit === DELETION ? undefined : commit,
      isShared: isDefault,
      isRewrite,
      others: others?.filter((id) => !lost.includes(id)),
    },
    findings: hasSecret ? [{ path: SECRET_FILE, line: 1, rule: "key", commit }] : [],
    observed: { commits: added.length - target.commitsOnBase },
  };
}

/** A tag's object is modelled as a child of its commit. */
function inspectTag(target, { planned: { remote }, pins: { tag, object }, staged }) {
  const [, commit] = target.beyond(object, NO_BRANCH);
  if (target.tags.has(tag)) throw refusal("tag_exists");
  const push = target.isUpstream(commit)
    ? null
    : staged.find(({ pins }) => target.holds(pins.commit, commit));
  if (push === undefined) throw refusal("tagged_commit_missing");
  return {
    pins: { remote, tag, commit, object },
    paths: [],
    flags: [{ name: "tag", message: "creates a tag", needs_person: true }],
    after: push ? { key: push.key, fingerprint: push.fingerprint } : undefined,
  };
}

/** As one broker process sees them. */
export function gitConnectorsFor(target, owner) {
  const { read } = target.networkFor(owner);
  const tipOf = (branch) => (target.tip(branch) === NO_BRANCH ? undefined : target.tip(branch));
  const holds = (branch, commit) => target.holds(target.tip(branch), commit);
  const git = {
    tips: ([branch]) => read(() => new Map([[branch, tipOf(branch)]])),
    tagged: (tag) => read(() => target.tags.get(tag)),
    observe: (branch, commit, without) =>
      read(() => ({ landed: holds(branch, commit) && !without.some((id) => holds(branch, id)) })),
    isAncestor: (inner, outer) => read(() => target.holds(outer, inner)),
  };
  const remotes = (name) => ONE_REMOTE(name) && { git };
  const over = (connector, inspect) => ({
    ...connector,
    address: () => `repository ${target.address}`,
    async inspect(proposed) {
      const { address } = target;
      const pack = await bytesOf(proposed.payload);
      const { proposal } = JSON.parse(pack.toString());
      const { meanwhile } = target;
      target.meanwhile = undefined;
      await meanwhile?.();
      const found = inspect(target, proposed, await read(() => target.tip(proposed.planned.branch)));
      return {
        ...found,
        // `proposal` reaches the receipt, and tells the oracle whose push this was.
        observed: { ...found.observed, proposal, address },
        payload: () => streamOf(pack),
        describe: async () => ({ kind: "push", base: null, commits: [], overall: [], conflicts: [] }),
        execute: (deadline) => target.execute(owner, found.pins, deadline),
        discard: async () => {},
      };
    },
  });
  return [over(gitConnector(remotes), inspectPush), over(tagConnector(remotes), inspectTag)];
}
