import { REPORT_TOOL } from "../../src/api/vocabulary.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { HOUR } from "../../src/protocol/time.ts";
import { THING } from "./answers.ts";
import { counts, familyOf, rivalOf } from "./authority.ts";
import { bearerDigest, HUMANS, replyTo, rulesIn } from "./cast.ts";
import { EFFECT_DECISIONS, unstage } from "./effects.ts";
import { followPause, isPaused } from "./pauses.ts";
import { grantedWithApproval, noteDenial } from "./routine.ts";
import { isTicketless, noteStop, packetOfBroker } from "./ticketless.ts";

export const OUTCOME = "waybill:outcome";
export const RESULT_FILE = "result.txt";

function fence(oracle, work) {
  work.isHeld = false;
  unstage(oracle, work);
}

function voidApprovals(work) {
  work.voided.push(...work.approvals.splice(0).map(({ approval }) => approval.sig));
}

function takePacket(oracle, work, receipt) {
  const { handoff } = receipt;
  work.packet = oracle.packets.get(handoff.packet_sha256) ?? packetOfBroker(oracle, work.key, receipt);
  Object.assign(work, { changedAt: oracle.chain.length, hasExpired: false });
  if (!isTicketless(work)) oracle.answers.happened(THING.packet(work.key, work.packet.sha256));
  const isOld = work.packet.era < oracle.era;
  oracle.require(!isOld, "authority", `${work.key} took a packet that was signed before a restore`);
}

/** A denial reaches all the open work that was passed on, whether or not that gets a receipt of its own. */
function sentBack(oracle, work, receipt) {
  Object.assign(work, { deniedAt: oracle.chain.length, needsPerson: true });
  noteDenial(oracle, work);
  noteStop(oracle, work, receipt);
  for (const each of familyOf(oracle, work).filter(({ isVerified }) => !isVerified)) {
    if (each.open) each.open.isStopped = true;
    unstage(oracle, each);
    voidApprovals(each);
  }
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
  if (!isTicketless(work)) oracle.answers.happened(THING.claim(token));
  oracle.require(claim.epoch === work.tokens.push(token), "one live claim", `${work.key} repeated an epoch`);
  oracle.require(
    !work.isCancelled && !work.isVerified,
    "one live claim",
    `${work.key} was claimed after its end`,
  );
  oracle.require(!oracle.isOnHold, "authority", `${work.key} was claimed on hold`);
  oracle.require(!isPaused(oracle, work), "authority", `${work.key} was claimed while paused`);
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

function outcomeFault(oracle, work, receipt) {
  const { planned_actions, waybill } = work.packet.handoff;
  const from = oracle.grants.get(work.sponsor)?.approver ?? work.packet.handoff.from;
  if (work.isCancelled) return "it was cancelled";
  if (work.open) return "an effect may yet land";
  const given = oracle.approvals.get(receipt.approval?.sig);
  const isConfirmed = given?.key === work.key && given.approval.action === OUTCOME;
  if (receipt.no_change)
    return isConfirmed && given.approval.approver === from ? undefined : "its sender did not say so";
  const effects = planned_actions.filter(({ tool }) => tool !== REPORT_TOOL);
  const owed = effects.filter(({ name }) => !waybill.optional_actions?.includes(name));
  if (!owed.every(({ name }) => work.executed.has(name))) return "an effect that it owes has not landed";
  if (waybill.expect === RESULT_FILE) return work.hasFile ? undefined : "its file was not handed in";
  if (waybill.expect !== "review" && effects.length > 0) return undefined;
  return isConfirmed && counts(oracle, given, oracle.time) ? undefined : "nobody who counts reviewed it";
}

/** What each kind of decision means, and what must be so for it to be right. */
const DECISIONS = {
  "amend amended"(oracle, work, receipt) {
    requireNothingUnderWay(oracle, work, "amended");
    takePacket(oracle, work, receipt);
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
    fence(oracle, work);
  },
  "recovery fence_and_redeliver"(oracle, work) {
    requireNothingUnderWay(oracle, work, "recovered");
    fence(oracle, work);
  },
  "cancel cancelled"(oracle, work, receipt) {
    noteStop(oracle, work, receipt);
    if (work.open) work.open.isStopped = true;
    fence(oracle, work);
    work.isCancelled = true;
  },
  "approval approval_accepted"(oracle, work, { approval }) {
    const given = oracle.approvals.get(approval.sig);
    if (HUMANS.includes(approval.approver) && approval.params.commit) {
      oracle.suspended.delete(work.packet.handoff.to);
      if (isTicketless(work)) work.needsPerson = false;
    }
    if (given?.key === work.key && !work.voided.includes(approval.sig))
      work.approvals.push({ ...given, address: oracle.target.address });
  },
  "review sent_back": sentBack,
  "question asked"(_oracle, work, { text_sha256 }) {
    work.question = text_sha256;
  },
  "question answered"(oracle, work, { text_sha256 }) {
    const isItsReply = text_sha256 === crypto.sha256(replyTo(work.question));
    oracle.require(isItsReply, "receipts", `${work.key} was given the answer to another question`);
  },
  "restore voided"(oracle, work) {
    const effects = work.packet.handoff.planned_actions.filter(({ tool }) => tool !== REPORT_TOOL);
    const isKnown = (name) => !isTicketless(work) || work.open?.action === name || work.doubts.has(name);
    work.doubts = new Set(
      effects.map(({ name }) => name).filter((name) => !work.executed.has(name) && isKnown(name)),
    );
    Object.assign(work, { open: undefined, wasVoided: true });
    fence(oracle, work);
  },
  "complete completed"(_oracle, work, { handed_in = [] }) {
    for (const { bytes } of handed_in) work.hasFile = bytes > 0;
  },
  ...EFFECT_DECISIONS,
};

function delivered(oracle, key, receipt) {
  oracle.require(!oracle.works.has(key), "at most once", `${key} was delivered twice`);
  const lists = { tokens: [], approvals: [], voided: [], attempts: [], children: [], formerStages: [] };
  const work = { key, ...lists, stages: new Map(), executed: new Map(), doubts: new Set() };
  oracle.works.set(key, work);
  takePacket(oracle, work, receipt);
  work.sponsor = work.packet.handoff.waybill.grant;
  oracle.works.get(receipt.parent)?.children.push(key);
}

function granted(oracle, grant) {
  oracle.answers.happened(THING.grant(grant.id));
  oracle.require(grant.era === oracle.era, "authority", `${grant.id} was signed before a restore`);
  grant.isGiven = true;
}

function changeRules(oracle, { registry, registry_version, new_tokens_for = [] }) {
  for (const name of new_tokens_for) {
    if (oracle.bearers.has(name)) oracle.oldBearers.push(oracle.bearers.get(name));
    oracle.bearers.set(name, bearerDigest(name, oracle.nextBearer));
  }
  if (registry) oracle.rules = rulesIn(registry);
  oracle.registryVersion = registry_version;
  for (const work of oracle.works.values())
    if (oracle.rules.revoked.includes(work.packet.handoff.to)) work.isHolderRevoked = true;
  for (const grant of oracle.grants.values())
    if (grant.isGiven && oracle.rules.revoked.includes(grant.receiver)) grant.isRevoked = true;
}

/** The ledger's time steps back, and whatever had expired stays so. */
export function keepExpired(oracle, to) {
  const hadExpired = ({ expires_at }) => Date.parse(expires_at) <= oracle.time;
  for (const work of oracle.works.values()) {
    work.hasExpired ||= hadExpired(work.packet.handoff.acceptance);
    work.approvals = work.approvals.filter(({ approval }) => !hadExpired(approval));
  }
  for (const grant of oracle.grants.values()) grant.isRevoked ||= grant.isGiven && hadExpired(grant);
  oracle.reach(oracle.time - to > HOUR ? "clock back from a leap" : "clock back a little");
}

/** Takes the next receipt into the oracle's own picture of the work. */
export function follow(oracle, receipt) {
  const { kind, decision, handoff, events = [] } = receipt;
  const key = handoff?.idempotency_key;
  oracle.reach(`${kind} ${decision}`);
  if (kind === "registry" && receipt.registry_version) changeRules(oracle, receipt);
  if (kind === "hold" && decision !== "denied") oracle.isOnHold = decision !== "resumed";
  if (kind === "pause") followPause(oracle, receipt);
  if (oracle.isOnHold) oracle.lastHold = receipt.seq;
  if (receipt.with_approval_of) grantedWithApproval(oracle, receipt);
  else if (decision === "granted") granted(oracle, oracle.grants.get(receipt.grant.id));
  else if (kind === "grant" && !["denied", "routine_ended"].includes(decision))
    oracle.grants.get(receipt.grant.id).isRevoked = true;
  if (decision === "delivered") delivered(oracle, key, receipt);
  const work = oracle.works.get(key);
  if (!work) return;
  DECISIONS[`${kind} ${decision}`]?.(oracle, work, receipt);
  if (events.some(({ event }) => event === "outcome_verified")) {
    const fault = outcomeFault(oracle, work, receipt);
    oracle.require(!fault, "no false success", `${key} is verified though ${fault}`);
    work.isVerified = true;
    work.changedAt = receipt.seq;
    if (receipt.no_change) oracle.reach("no change");
  }
}
