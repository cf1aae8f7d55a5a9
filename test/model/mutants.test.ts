import { afterEach, expect, test, vi } from "vitest";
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
  const propose = (state, request, now) => {
    const { key, origin } = request;
    const live = state.get("claim", key)?.claim_token_sha256;
    const isUnfenced = mutation.without === "the epoch test at commit" && origin.tokenSha256;
    const decision = real.propose(
      state,
      isUnfenced ? { ...request, origin: { tokenSha256: live } } : request,
      now,
    );
    const isUnrecorded = mutation.without === "the intent record" && decision.answer.decision === "INTENDED";
    return isUnrecorded ? { ...decision, changes: [], receipts: [] } : decision;
  };
  return { ...real, propose };
});

vi.mock("../../src/decide/commit/authorise.ts", async (original) => {
  const real = await original();
  const authorise = (pins, grounds, ...rest) => {
    const approved = grounds.endorsements[0]?.approval.params;
    const isUnpinned = mutation.without === "the commit pin" && approved?.commit;
    const lacking = { "the quorum": { quorum: 0 }, "the secret scan": { findings: [] } }[mutation.without];
    return real.authorise(
      isUnpinned ? { ...pins, commit: approved.commit } : pins,
      { ...grounds, ...lacking },
      ...rest,
    );
  };
  return { ...real, authorise };
});

vi.mock("../../src/decide/commit/grants.ts", async (original) => {
  const real = await original();
  return {
    ...real,
    countUse: (...args) => mutation.without === "the count of uses" || real.countUse(...args),
  };
});

vi.mock("../../src/broker/commit/confirm.ts", async (original) => {
  const real = await original();
  const findingFor = async (...args) =>
    mutation.without === "the confirming read" ? { outcome: "landed" } : real.findingFor(...args);
  return { ...real, findingFor };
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
  ["the count of uses", /^(approved|tally): /],
  ["the dependency test", /^authority: .* dependency/],
  ["the confirming read", /^no false success: /],
])("the model fails without %s", async (safeguard, violation) => {
  mutation.without = safeguard;
  await expect(firstViolation()).rejects.toThrow(violation);
});
