import { HUMANS } from "./cast.ts";

/** The model uses only patterns that are a whole name or end in `**`. */
const matches = (patterns, name) =>
  patterns.some((pattern) =>
    pattern.endsWith("**") ? name.startsWith(pattern.slice(0, -2)) : name === pattern,
  );

const canSign = (rules, name) => !rules.revoked.includes(name) && !rules.keyless.includes(name);

export const isSamePush = (a, b) =>
  ["remote", "branch", "commit", "expected_old"].every((pin) => a?.[pin] === b?.[pin]);

function lineageOf(oracle, work) {
  const { parent } = work.packet.handoff.waybill;
  return parent === undefined ? [work] : [work, ...lineageOf(oracle, oracle.works.get(parent))];
}

/** Why the handoff, one above it, or today's policy does not allow this push. */
export function scopeFault(oracle, work, { action, pins, time }) {
  const { rules } = oracle;
  const paths = oracle.target.pathsBetween(pins.expected_old, pins.commit);
  if (!paths) return "it does not build on the tip";
  const planned = work.packet.handoff.planned_actions.find(({ name }) => name === action);
  if (planned?.params.branch !== pins.branch) return "it is not in the plan";
  if (!matches(rules.branches, pins.branch)) return "policy does not allow the branch";
  if (paths.some((path) => matches(rules.forbiddenPaths, path))) return "policy forbids a path";
  for (const each of lineageOf(oracle, work)) {
    const { from, to, scope, acceptance } = each.packet.handoff;
    const whose = each === work ? "the handoff" : "a handoff above it";
    if (each.isCancelled) return `${whose} was cancelled`;
    if (Date.parse(acceptance.expires_at) <= time) return `${whose} has expired`;
    if (!canSign(rules, from) || rules.revoked.includes(to)) return `a party to ${whose} is revoked`;
    if (!paths.every((path) => matches(scope.owned_paths, path))) return `${whose} does not own a path`;
    if (to === "builder" && !paths.every((path) => matches(rules.builderPaths, path)))
      return `the receiver of ${whose} may not change a path`;
  }
  const isDone = (key) => oracle.works.get(key)?.isVerified;
  return (work.packet.handoff.depends_on ?? []).every(isDone) ? undefined : "a dependency is not done";
}

/** The work that holds paths which this one needs, where policy makes paths exclusive. */
export function rivalOf(oracle, work) {
  const arenaOf = ({ packet: { handoff } }) => handoff.planned_actions[0].params?.remote ?? handoff.to;
  const pathsOf = ({ packet }) => packet.handoff.scope.owned_paths;
  const overlaps = (a, b) => pathsOf(a).some((pattern) => matches(pathsOf(b), pattern));
  const isRival = (other) =>
    other.isHeld &&
    !other.isVerified &&
    !lineageOf(oracle, work).includes(other) &&
    !lineageOf(oracle, other).includes(work) &&
    arenaOf(other) === arenaOf(work) &&
    (overlaps(work, other) || overlaps(other, work));
  return oracle.rules.exclusivePaths ? [...oracle.works.values()].find(isRival) : undefined;
}

/** Whether an approval that the model signed is the word of somebody who counts now. */
export function counts({ rules }, { approval, isForged }, time) {
  const { approver, expires_at } = approval;
  return !isForged && HUMANS.includes(approver) && canSign(rules, approver) && Date.parse(expires_at) > time;
}

/** Why nobody who counts has approved this very push, on this tip, under the packet in force. */
export function approvalFault(oracle, work, { action, pins, time }) {
  if (!oracle.rules.needsApproval) return undefined;
  const covers = ({ approval: { params, ...approval } }) =>
    approval.action === action &&
    oracle.rules.approvers.includes(approval.approver) &&
    params.packet_sha256 === work.packet.sha256 &&
    isSamePush({ commit: pins.commit, ...params }, pins);
  const approvals = work.approvals.filter((given) => covers(given) && counts(oracle, given, time));
  return approvals.length > 0 ? undefined : "nobody who counts approved it";
}
