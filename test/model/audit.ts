import { isDeepStrictEqual } from "node:util";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { effectAnswerSchema } from "../../src/api/views.ts";
import { TROUBLED_STATES } from "../../src/api/vocabulary.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { isSameEffect } from "./authority.ts";

function claimStateOf(work) {
  if (work.tokens.length === 0 && !work.wasVoided) return undefined;
  if (work.isVerified) return "COMPLETED";
  return work.isHeld ? "RESERVED" : "RELEASED";
}

/** A record that says more or less than the receipts do has changed without one. */
function auditWork(oracle, work, { operation, claim }) {
  const effects = Object.fromEntries([...work.executed.keys()].map((action) => [action, "EXECUTED"]));
  for (const action of work.doubts) effects[action] = "UNCONFIRMED";
  if (work.open) effects[work.open.action] = "UNCONFIRMED";
  const told = [claimStateOf(work), work.tokens.length, work.packet.sha256, effects, work.open !== undefined];
  const stored = [
    claim?.state,
    claim?.epoch ?? 0,
    operation.terms.packetSha256,
    Object.fromEntries([
      ...(operation.executed ?? []).map(({ action }) => [action, "EXECUTED"]),
      ...[operation.intent ?? [], operation.doubts ?? []].flat().map(({ action }) => [action, "UNCONFIRMED"]),
    ]),
    operation.intent !== undefined,
  ];
  if (!isDeepStrictEqual(told, stored))
    oracle.broken(
      "receipts",
      `${work.key} is stored as ${JSON.stringify(stored)}, not ${JSON.stringify(told)}`,
    );
  const { state } = operation.status;
  if (operation.terms.ticketless && !work.open && work.doubts.size === 0)
    oracle.require(
      // A person may send back a report that it is complete, and the next push then goes on.
      !TROUBLED_STATES.includes(state) || state === "failed_outcome",
      "it can end",
      `${work.key} has no ticket, and is ${state}`,
    );
  for (const { action, pins } of operation.stages ?? [])
    oracle.require(
      isSameEffect(work.stages.get(action), pins),
      "receipts",
      `${work.key} has a stage with no receipt`,
    );
}

/** Holds the records of the keys that changed against the chain, and the tally against all records. */
export async function auditRecords(oracle, ledger, keys) {
  for (const key of keys.filter((each) => oracle.records.has(each))) {
    const record = oracle.records.get(key);
    if (!oracle.works.has(key)) return oracle.broken("receipts", `${key} is stored with no receipt`);
    auditWork(oracle, oracle.works.get(key), record);
    for (const { payload } of record.operation.stages ?? []) {
      const chunk = await ledger.blob(`chunk/${payload.id}/0`);
      oracle.require(
        chunk?.length === payload.bytes,
        "tally",
        `the staged pack of ${key} is not in the ledger`,
      );
    }
  }
  const counted = { states: {}, stagedBytes: 0 };
  for (const { operation } of oracle.records.values()) {
    counted.states[operation.status.state] = (counted.states[operation.status.state] ?? 0) + 1;
    for (const { payload } of operation.stages ?? []) counted.stagedBytes += payload.bytes;
  }
  const { states = {}, stagedBytes = 0 } = (await ledger.get("tally", "#tally")) ?? {};
  const tally = {
    states: Object.fromEntries(Object.entries(states).filter(([, count]) => count !== 0)),
    stagedBytes,
  };
  if (!isDeepStrictEqual(tally, counted))
    oracle.broken("tally", `it is ${JSON.stringify(tally)}, and the records say ${JSON.stringify(counted)}`);
}

/** These repeat what an earlier receipt says, or find nothing to decide. */
const NO_DECISION = [
  "nothing_to_claim",
  "effect_unconfirmed",
  "effect_not_pending",
  "effect_already_executed",
];

const RECEIPTED_AS = {
  RECORDED: ({ decision }) => decision !== "denied",
  EXECUTED: ({ decision }) => decision === "executed" || decision === "performed_by_child",
  REJECT: ({ reasons }, code) => reasons[0]?.code === code,
};

const HOLDERS_ONLY = ["complete", "ask", "send", "report"];

/** Whatever a caller is told is true, and in the chain by the time they hear it. */
export function auditAnswer(oracle, name, input, answer) {
  if (name === "begin" && !answer.decision) return;
  const schema = ENDPOINTS[name]?.output ?? effectAnswerSchema;
  oracle.require(
    schema.safeParse(answer).success,
    "fails closed",
    `${name} answered ${JSON.stringify(answer)}`,
  );
  const { decision, key } = answer;
  const token = input.claim_token && crypto.sha256(input.claim_token);
  if (decision === "ACCEPT") {
    const isTheirs = oracle.works.get(key).tokens[answer.claim.epoch - 1] === token;
    return oracle.require(isTheirs, "one live claim", `two workers were given one epoch of ${key}`);
  }
  if (!(decision in RECEIPTED_AS) || name === "wait") return;
  const code = answer.reasons?.[0]?.code;
  if (decision === "REJECT") {
    oracle.require(code, "fails closed", `${name} was refused with no code`);
    // An approval is receipted even when another broker's work on the stage is what the approver hears of.
    if (answer.receipt === undefined && (NO_DECISION.includes(code) || name === "approve")) return;
  }
  const { receipt, holder } = oracle.chain[answer.receipt - 1] ?? {};
  // Stopping verified work stops only its children, so the receipt is theirs.
  const isOfKey =
    receipt?.handoff?.idempotency_key === key || ["cancelled", "sent_back"].includes(receipt?.decision);
  const isItsReceipt = receipt && isOfKey && RECEIPTED_AS[decision](receipt, code);
  oracle.require(isItsReceipt, "receipts", `${name} answered ${decision} ${code ?? ""} without its receipt`);
  const isHoldersWord =
    HOLDERS_ONLY.includes(name) && token && decision === "RECORDED" && receipt?.kind !== "amend";
  if (isHoldersWord)
    oracle.require(holder === token, "only the holder", `${name} was taken from a former holder`);
}
