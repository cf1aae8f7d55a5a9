import { afterEach, expect, test, vi } from "vitest";
import { reason, refusal } from "../../src/protocol/reasons.ts";
import { runModel } from "./run.ts";

/** Which safeguard is taken out. The modules below are the product's own in all else. */
const mutation = vi.hoisted(() => ({ without: undefined }));

vi.mock("../../src/ledger/holding.ts", async (original) => {
  const real = await original();
  return {
    ...real,
    heldBy: (claim, holder) =>
      real.heldBy(claim, mutation.without === "the epoch test" ? { tokenRequired: false } : holder),
    dependencyFaults: (...args) =>
      mutation.without === "the dependency test" ? [] : real.dependencyFaults(...args),
  };
});

vi.mock("../../src/decide/commit/admit.ts", async (original) => {
  const real = await original();
  const admit = (state, request, now) => {
    const { key, origin } = request;
    const live = state.get("claim", key)?.claim_token_sha256;
    const isUnfenced = mutation.without === "the epoch test at commit" && origin.tokenSha256;
    const decision = real.admit(
      state,
      isUnfenced ? { ...request, origin: { ...origin, tokenSha256: live } } : request,
      now,
    );
    const isUnrecorded = mutation.without === "the intent record" && decision.answer.decision === "INTENDED";
    return isUnrecorded ? { ...decision, changes: [], receipts: [] } : decision;
  };
  return { ...real, admit };
});

vi.mock("../../src/decide/commit/authorise.ts", async (original) => {
  const real = await original();
  function* consentFor(facts, plan, inspection, fingerprint) {
    const approved = plan.operation.approvals?.at(-1)?.approval.params;
    const isUnpinned = mutation.without === "the commit pin" && approved?.commit;
    const pins = isUnpinned ? { ...inspection.pins, commit: approved.commit } : inspection.pins;
    const findings = mutation.without === "the secret scan" ? [] : inspection.findings;
    const consent = yield* real.consentFor(facts, plan, { ...inspection, pins, findings }, fingerprint);
    return mutation.without === "the quorum" ? { ...consent, needed: Math.min(consent.needed, 1) } : consent;
  }
  return { ...real, consentFor };
});

vi.mock("../../src/decide/commit/grants.ts", async (original) => {
  const real = await original();
  return {
    ...real,
    countUse: (...args) => mutation.without === "the count of uses" || real.countUse(...args),
  };
});

vi.mock("../../src/decide/commit/unreviewed.ts", async (original) => {
  const real = await original();
  return {
    ...real,
    suspend: (...args) => mutation.without === "the suspension after a stop" || real.suspend(...args),
    reviewFault: (draft, operation, grant, ...rest) =>
      real.reviewFault(
        draft,
        operation,
        mutation.without === "the test for an own branch" ? { signed: {} } : grant,
        ...rest,
      ),
  };
});

vi.mock("../../src/broker/commit/confirm.ts", async (original) => {
  const real = await original();
  const confirm = async (broker, key, intent, sent) =>
    mutation.without === "the confirming read" && sent.outcome !== "refused"
      ? { outcome: "landed" }
      : real.confirm(broker, key, intent, sent);
  const firstResult = (broker, ...rest) => {
    const isBlind = mutation.without === "the look at the target before a repeat is called done";
    return real.firstResult(isBlind ? { ...broker, connectors: new Map() } : broker, ...rest);
  };
  return { ...real, confirm, firstResult };
});

vi.mock("../../src/broker/commit/approve.ts", async (original) => {
  const real = await original();
  const approve = async (...args) => {
    const answer = await real.approve(...args);
    const isMiscalled =
      mutation.without === "the answer that an approval is kept" &&
      /^(resume|retry):/.test(answer.waiting_for);
    return isMiscalled ? { ...refusal(answer.reasons), key: answer.key } : answer;
  };
  return { ...real, approve };
});

vi.mock("../../src/decide/commit/stop.ts", async (original) => {
  const real = await original();
  const unlessUnknown = (rule) => (state, request, now) => {
    if (
      mutation.without !== "the stop while an outcome is unknown" ||
      !state.get("operation", request.key)?.intent
    )
      return rule(state, request, now);
    return {
      changes: [],
      receipts: [],
      answer: refusal([reason("effect_outcome_unknown", "reconcile first")]),
    };
  };
  return { ...real, cancel: unlessUnknown(real.cancel), deny: unlessUnknown(real.deny) };
});

vi.mock("../../src/decide/core/rights.ts", async (original) => {
  const real = await original();
  const restoreFault = (...args) =>
    mutation.without === "the end of what was signed before a restore"
      ? undefined
      : real.restoreFault(...args);
  return { ...real, restoreFault };
});

vi.mock("../../src/decide/core/holds.ts", async (original) => {
  const real = await original();
  const holdOver = (draft, work) =>
    mutation.without === "the test for a hold" ? undefined : real.holdOver(draft, work);
  return { ...real, holdOver };
});

afterEach(() => {
  mutation.without = undefined;
});

async function firstViolation() {
  for (let seed = 1; seed <= 40; seed++) await runModel({ seed });
}

test.each([
  ["the epoch test", /^only the holder: /],
  ["the epoch test at commit", /^only the holder: .* fenced out/],
  ["the intent record", /^at most once: .* no intent/],
  ["the commit pin", /^approved: /],
  ["the quorum", /^approved: /],
  ["the secret scan", /^approved: /],
  ["the count of uses", /^(approved|tally): |^authority: .* its grant is used up/],
  ["the suspension after a stop", /^approved: /],
  ["the test for an own branch", /^approved: /],
  ["the dependency test", /^authority: .* dependency/],
  ["the confirming read", /^no false success: /],
  ["the look at the target before a repeat is called done", /^done is shown: push/],
  ["the answer that an approval is kept", /^refused is never: the approval/],
  ["the stop while an outcome is unknown", /^a stop is taken: .* refused/],
  ["the test for a hold", /^authority: .* on hold/],
  ["the end of what was signed before a restore", /^authority: .* signed before a restore/],
])("the model fails without %s", async (safeguard, violation) => {
  mutation.without = safeguard;
  await expect(firstViolation()).rejects.toThrow(violation);
});
