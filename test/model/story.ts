import { authorityFor, counts, isSamePush, rivalOf, scopeFault } from "./authority.ts";
import { rulesIn } from "./cast.ts";

export const OUTCOME = "waybill:outcome";
export const RESULT_FILE = "result.txt";

function fence(work) {
  work.isHeld = false;
  work.stages.clear();
}

function voidApprovals(work) {
  for (const given of work.approvals.splice(0)) given.isVoid = true;
}

function startEpoch(oracle, work, { claim }) {
  const { spent_tokens = [], claim_token_sha256 } = oracle.records.get(work.key).claim;
  const token = [...spent_tokens, claim_token_sha256][work.tokens.length];
  oracle.require(
    !oracle.tokens.has(token),
    "one live claim",
    `${work.key} took a token that was used before`,
  );
  oracle.tokens.add(token);
  oracle.require(claim.epoch === work.tokens.push(token), "one live claim", `${work.key} repeated an epoch`);
  oracle.require(
    !work.isCancelled && !work.isVerified,
    "one live claim",
    `${work.key} was claimed after its end`,
  );
  oracle.require(!oracle.isOnHold, "authority", `${work.key} was claimed on hold`);
  work.isHeld = true;
  work.isHolderRevoked = false;
}

function requireFreePaths(oracle, work) {
  const rival = rivalOf(oracle, work);
  oracle.require(!rival, "one live claim", `${work.key} was given paths that ${rival?.key} holds`);
}

function requireNothingUnderWay(oracle, work, what) {
  oracle.require(!work.open, "no false success", `${work.key} was ${what} while its push may yet land`);
}

/** The holder proposes in person, or the broker takes up what a holder staged and nobody has withdrawn. */
function requireHolder(oracle, work, { actor, effect, observed }) {
  const holder = oracle.holderOf(work.key);
  const isTheirs =
    actor === work.packet.handoff.to
      ? oracle.proposals[observed.proposal] === holder
      : isSamePush(work.stages.get(effect.action), effect);
  const cause = work.isHolderRevoked ? "a holder who was revoked" : "a holder who was fenced out";
  oracle.require(holder && isTheirs, "only the holder", `${work.key} went ahead for ${cause}`);
}

function intended(oracle, work, receipt) {
  const { key } = work;
  const { action, remote, branch, commit, expected_old } = receipt.effect;
  const grant = oracle.grants.get(receipt.grant);
  const attempt = { key, action, pins: { remote, branch, commit, expected_old }, time: oracle.time, grant };
  requireHolder(oracle, work, receipt);
  oracle.require(!work.open, "at most once", `${key} has two intents open`);
  oracle.require(
    !work.executed.has(action),
    "at most once",
    `${action} of ${key} was begun after it was done`,
  );
  oracle.require(!oracle.isOnHold, "authority", `${key} was begun on hold`);
  const outOfScope = scopeFault(oracle, work, attempt);
  oracle.require(!outOfScope, "authority", `${key} was begun though ${outOfScope}`);
  const authority = !outOfScope && authorityFor(oracle, work, attempt);
  oracle.require(authority, "approved", `${key} was begun though nobody who counts approved it`);
  oracle.reach(`push by ${authority}`);
  if (grant && ++grant.used === grant.uses) oracle.reach("grant used up");
  if (work.sponsor) oracle.reach("push of started work");
  if (receipt.approvals.some(({ params }) => !params.commit)) oracle.reach("approved up front");
  if (work.packet.handoff.waybill.parent) oracle.reach("push passed on");
  if (work.packet.handoff.depends_on) oracle.reach("push after a dependency");
  work.attempts.push(attempt);
  work.open = attempt;
}

function executed(oracle, work, { effect, late }) {
  const { key } = work;
  const { action } = effect;
  oracle.require(
    oracle.hasLanded(key, action, effect),
    "no false success",
    `${key} is executed, but not that push`,
  );
  oracle.require(!work.executed.has(action), "at most once", `${action} of ${key} was receipted twice`);
  work.executed.set(action, effect);
  work.stages.delete(action);
  if (work.open?.action === action) work.open = undefined;
  if (late) oracle.reach("late landing");
  if (action !== "push") oracle.reach("further push");
}

/** A refusal that clears an intent says so in its conditions. */
function turnedDown(oracle, work, { conditions }) {
  if (conditions?.effect_unknown_from !== null) return;
  oracle.require(work.open?.wasRefused, "at most once", `${work.key} cleared an intent that nobody refused`);
  if (work.open?.grant) work.open.grant.used--;
  work.open = undefined;
}

function outcomeFault(oracle, work, receipt) {
  const { planned_actions, waybill } = work.packet.handoff;
  const from = work.sponsor?.approver ?? work.packet.handoff.from;
  if (work.isCancelled) return "it was cancelled";
  if (work.open) return "a push may yet land";
  const given = oracle.approvals.get(receipt.approval?.sig);
  const isConfirmed = given?.key === work.key && given.approval.action === OUTCOME;
  if (receipt.no_change)
    return isConfirmed && given.approval.approver === from ? undefined : "its sender did not say so";
  const pushes = planned_actions.filter(({ tool }) => tool === "git_push");
  const owed = pushes.filter(({ name }) => !waybill.optional_actions?.includes(name));
  if (!owed.every(({ name }) => oracle.hasLanded(work.key, name)))
    return "a push that it owes has not landed";
  if (waybill.expect === RESULT_FILE) return work.hasFile ? undefined : "its file was not handed in";
  if (waybill.expect !== "review" && pushes.length > 0) return undefined;
  return isConfirmed && counts(oracle, given, oracle.time) ? undefined : "nobody who counts reviewed it";
}

/** What each kind of decision means, and what must be so for it to be right. */
const DECISIONS = {
  "amend amended"(oracle, work, { handoff }) {
    requireNothingUnderWay(oracle, work, "amended");
    work.packet = oracle.packets.get(handoff.packet_sha256);
    work.isVerified = false;
    if (work.isHeld) requireFreePaths(oracle, work);
    voidApprovals(work);
  },
  "claim accepted"(oracle, work, receipt) {
    oracle.require(!work.isHeld, "one live claim", `${work.key} was claimed while it was held`);
    requireFreePaths(oracle, work);
    startEpoch(oracle, work, receipt);
  },
  "claim taken_over"(oracle, work, receipt) {
    requireNothingUnderWay(oracle, work, "taken over");
    startEpoch(oracle, work, receipt);
  },
  "release released"(oracle, work) {
    requireNothingUnderWay(oracle, work, "released");
    fence(work);
  },
  "recovery fence_and_redeliver"(oracle, work) {
    requireNothingUnderWay(oracle, work, "recovered");
    fence(work);
  },
  "cancel cancelled"(oracle, work) {
    requireNothingUnderWay(oracle, work, "cancelled");
    fence(work);
    work.isCancelled = true;
  },
  "approval approval_accepted"(oracle, work, { approval }) {
    const given = oracle.approvals.get(approval.sig);
    if (given?.key === work.key && !given.isVoid) work.approvals.push(given);
  },
  "review sent_back"(oracle, work) {
    requireNothingUnderWay(oracle, work, "denied");
    work.wasDenied = true;
    work.stages.clear();
    voidApprovals(work);
  },
  "complete completed"(_oracle, work, { handed_in = [] }) {
    for (const { bytes } of handed_in) work.hasFile = bytes > 0;
  },
  "effect staged"(oracle, work, receipt) {
    if (receipt.actor === work.packet.handoff.to) requireHolder(oracle, work, receipt);
    work.stages.set(receipt.effect.action, receipt.effect);
  },
  "effect intended": intended,
  "effect executed": executed,
  "effect denied": turnedDown,
  "effect errored": turnedDown,
  "effect abandoned"(_oracle, work) {
    work.open = undefined;
  },
};

function newWork(key, packet) {
  return { key, packet, tokens: [], approvals: [], attempts: [], stages: new Map(), executed: new Map() };
}

function changeRules(oracle, { registry, registry_version }) {
  oracle.rules = rulesIn(registry);
  oracle.registryVersion = registry_version;
  for (const work of oracle.works.values())
    if (oracle.rules.revoked.includes(work.packet.handoff.to)) work.isHolderRevoked = true;
  for (const grant of oracle.grants.values())
    if (grant.isGiven && oracle.rules.revoked.includes(grant.receiver)) grant.isRevoked = true;
}

/** Takes the next receipt into the oracle's own picture of the work. */
export function follow(oracle, receipt) {
  const { kind, decision, handoff, events = [] } = receipt;
  const key = handoff?.idempotency_key;
  oracle.reach(`${kind} ${decision}`);
  if (receipt.registry) changeRules(oracle, receipt);
  if (kind === "hold" && decision !== "denied") oracle.isOnHold = decision === "held";
  if (kind === "grant" && decision !== "denied")
    oracle.grants.get(receipt.grant.id)[decision === "granted" ? "isGiven" : "isRevoked"] = true;
  if (decision === "delivered") {
    oracle.require(!oracle.works.has(key), "at most once", `${key} was delivered twice`);
    oracle.works.set(key, newWork(key, oracle.packets.get(handoff.packet_sha256)));
    oracle.works.get(key).sponsor = oracle.grants.get(oracle.works.get(key).packet.handoff.waybill.grant);
    if (receipt.parent) oracle.works.get(receipt.parent).hasPassedOn = true;
  }
  const work = oracle.works.get(key);
  if (!work) return;
  DECISIONS[`${kind} ${decision}`]?.(oracle, work, receipt);
  if (events.some(({ event }) => event === "outcome_verified")) {
    const fault = outcomeFault(oracle, work, receipt);
    oracle.require(!fault, "no false success", `${key} is verified though ${fault}`);
    work.isVerified = true;
    if (receipt.no_change) oracle.reach("no change");
  }
}
