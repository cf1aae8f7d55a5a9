import { FLAGGED_FILE, HUMANS, REVIEW_FILE, SECRET_FILE, signerIn } from "./cast.ts";
import { isReplacing, needsEyes, refFault } from "./rewrites.ts";
import { isOwnBranch, isTicketless } from "./ticketless.ts";

/** The model uses only patterns that are a whole name or end in `**`. */
export const matches = (patterns, name) =>
  patterns.some((pattern) =>
    pattern.endsWith("**") ? name.startsWith(pattern.slice(0, -2)) : name === pattern,
  );

const canSign = (rules, name, kid) =>
  !rules.revoked.includes(name) && !rules.keyless.includes(name) && signerIn(rules, name).kid === kid;

const PINS = [
  "remote",
  "branch",
  "commit",
  "expected_old",
  "rewrite",
  "tag",
  "object",
  "endpoint",
  "request_sha256",
];

export const isSameEffect = (a, b) => PINS.every((pin) => a?.[pin] === b?.[pin]);

export const pinsOf = (effect) =>
  Object.fromEntries(PINS.flatMap((pin) => (effect[pin] ? [[pin, effect[pin]]] : [])));

/** Names a planned action, which is to have one effect. */
export const slotOf = (key, action) => `${action} of ${key}`;

/** The work, and all that was passed on from it. */
export const familyOf = (oracle, work) => [
  work,
  ...work.children.flatMap((key) => familyOf(oracle, oracle.works.get(key))),
];

const pathsAdded = ({ target }, { branch, commit, expected_old }) =>
  branch ? target.beyond(commit, expected_old).map((id) => target.pathOf(id)) : [];

/** What it adds, and what it drops. */
const pathsOf = (oracle, pins) => [
  ...pathsAdded(oracle, pins),
  ...pathsAdded(oracle, { ...pins, commit: pins.expected_old, expected_old: pins.commit }),
];

export function lineageOf(oracle, work) {
  const { parent } = work.packet.handoff.waybill;
  return parent === undefined ? [work] : [work, ...lineageOf(oracle, oracle.works.get(parent))];
}

/** Whether a grant stands, on the word of somebody who counts, and this push lies wholly inside it. */
function isInside({ rules, target, era }, grant, work, pins, time) {
  const { approver, receiver, branches, paths, expires_at } = grant;
  return (
    grant.isGiven &&
    grant.era === era &&
    pins.branch &&
    !grant.isRevoked &&
    !grant.isForged &&
    Date.parse(expires_at) > time &&
    rules.approvers.includes(approver) &&
    (grant.webauthn ? rules.hasPasskey : canSign(rules, approver, grant.kid)) &&
    receiver === work.packet.handoff.to &&
    matches([branches], pins.branch) &&
    pathsOf({ target }, pins).every((path) => matches(paths, path))
  );
}

/** Why the handoff, one above it, or today's policy does not allow this push. */
export function scopeFault(oracle, work, { action, pins, time }) {
  const { rules } = oracle;
  const paths = pathsOf(oracle, pins);
  const planned = work.packet.handoff.planned_actions.find(({ name }) => name === action);
  if (!planned || planned.params.branch !== pins.branch || planned.params.endpoint !== pins.endpoint)
    return "it is not in the plan";
  const ofRef = refFault(oracle, work, planned, pins);
  if (ofRef) return ofRef;
  if (pins.branch && !matches(rules.branches, pins.branch)) return "policy does not allow the branch";
  if (paths.some((path) => matches(rules.forbiddenPaths, path))) return "policy forbids a path";
  for (const each of lineageOf(oracle, work)) {
    const { from, to, scope, acceptance } = each.packet.handoff;
    const whose = each === work ? "the handoff" : "a handoff above it";
    if (each.isCancelled) return `${whose} was cancelled`;
    if (each.hasExpired || Date.parse(acceptance.expires_at) <= time) return `${whose} has expired`;
    if (!(isTicketless(each) || canSign(rules, from, each.packet.kid)) || rules.revoked.includes(to))
      return `a party to ${whose} is revoked`;
    if (!paths.every((path) => matches(scope.owned_paths, path))) return `${whose} does not own a path`;
    if (to === "builder" && !paths.every((path) => matches(rules.builderPaths, path)))
      return `the receiver of ${whose} may not change a path`;
  }
  const sponsor = oracle.grants.get(work.sponsor);
  if (sponsor && !((sponsor.start || sponsor.ticketless) && isInside(oracle, sponsor, work, pins, time)))
    return "the grant that it was started under does not carry it";
  if (isTicketless(work) && sponsor.used >= sponsor.uses) return "its grant is used up";
  const isDone = (key) => oracle.works.get(key)?.isVerified;
  return (work.packet.handoff.depends_on ?? []).every(isDone) ? undefined : "a dependency is not done";
}

/** The work that holds paths which this one needs, where policy makes paths exclusive. */
export function rivalOf(oracle, work) {
  const arenaOf = ({ packet: { handoff } }) => handoff.planned_actions[0].params?.remote ?? handoff.to;
  const ownedBy = ({ packet }) => packet.handoff.scope.owned_paths;
  const overlaps = (a, b) => ownedBy(a).some((pattern) => matches(ownedBy(b), pattern));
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
export function counts({ rules, era }, { approval, isForged, era: signedIn }, time) {
  const { approver, expires_at } = approval;
  const hasKey = approval.webauthn ? rules.hasPasskey : canSign(rules, approver, approval.kid);
  return (
    !isForged && signedIn === era && HUMANS.includes(approver) && hasKey && Date.parse(expires_at) > time
  );
}

/** On what authority this very push, on this tip, may land under the packet in force. Undefined if on none. */
export function authorityFor(oracle, work, { action, pins, time, address }, grant) {
  const { rules } = oracle;
  const paths = pathsOf(oracle, pins);
  const hasSecret = pathsAdded(oracle, pins).includes(SECRET_FILE);
  const isKept = paths.includes(REVIEW_FILE);
  const needsQuorum = paths.some((path) => matches(rules.quorumPaths, path));
  const covers = ({ approver, params, ...approval }) =>
    approval.action === action &&
    rules.approvers.includes(approver) &&
    params.packet_sha256 === work.packet.sha256 &&
    isSameEffect({ commit: isReplacing(pins) || pins.tag ? undefined : pins.commit, ...params }, pins) &&
    (!isKept || params.commit) &&
    (!hasSecret || (params.commit && params.override === "secrets"));
  const sound = work.approvals.filter(
    (given) => covers(given.approval) && counts(oracle, given, time) && !(given.address < address),
  );
  const { size } = new Set(sound.map(({ approval }) => approval.approver));
  if (size < (needsQuorum ? 2 : 1) && (needsQuorum || hasSecret || isKept)) return undefined;
  if (hasSecret) return "an override";
  if (needsQuorum) return "a quorum";
  if (isKept) return "a review";
  if (size > 0) return sound.every(({ approval }) => approval.webauthn) ? "a passkey" : "an approval";
  if (needsEyes(oracle, work, pins)) return undefined;
  // A routine grant that was given after the work's own denial counts.
  const lineage = lineageOf(oracle, work).slice(grant?.routine ? 1 : 0);
  if (pins.endpoint || lineage.some(({ needsPerson }) => needsPerson)) return undefined;
  // Work that an agent started has nothing behind it but its grant, so that grant's bounds always apply.
  if (!rules.needsApproval && !work.sponsor && !work.needsPerson) return "policy";
  if (oracle.suspended.has(work.packet.handoff.to)) return undefined;
  if (grant?.routine && (grant.wasDenied || pins.rewrite || paths.includes(FLAGGED_FILE))) return undefined;
  if (grant?.ticketless || grant?.routine ? !isOwnBranch(oracle, work, pins) : isTicketless(work))
    return undefined;
  const isUsable = grant && !grant.review && grant.used < grant.uses && (grant.rewrite || !pins.rewrite);
  if (!isUsable || !isInside(oracle, grant, work, pins, time)) return undefined;
  return grant.isOfApproval ? "the grant of an approval" : grant.routine ? "a routine grant" : "a grant";
}
