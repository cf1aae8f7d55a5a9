import { expect, test } from "vitest";
import { approveReview, ClaimTokens, claimHandoff, sendHandoff } from "../../src/client/index.ts";
import { hubWorld, shopWorld } from "../support/effect-worlds.ts";
import { killAtEachStep } from "../support/faults.ts";
import { eventually } from "../support/world.ts";

const LIMITS = { send_deadline: "1s" };

/** Settles what is unknown as an operator would, by looking at the target, and approves what waits. */
async function advance(world, key, hasHappened, propose) {
  const owner = world.client("owner");
  const { state, staged } = await world.show(key);
  if (state === "uncertain")
    await owner.call("reconcile", { key, finding: hasHappened() ? "executed" : "not_executed" });
  else if (state !== "verified" && !staged) await propose?.();
  const review = await owner.call("review", { key });
  if (review.decision === "REVIEW") await approveReview(owner, review);
  return (await world.stateOf(key)) === "verified";
}

test("a request is made exactly once, wherever between proposal and receipt the broker is killed", {
  timeout: 600_000,
}, async () => {
  const { world, shop } = await shopWorld({}, LIMITS);
  const builder = world.client("builder");
  const steps = await killAtEachStep(world, async (key) => {
    const actions = [{ name: "refund", tool: "http_request", params: { endpoint: "refund" } }];
    await sendHandoff(world.client("owner"), { key, to: "builder", purpose: key, actions });
    const { claim } = await claimHandoff(builder, {
      key,
      tokens: new ClaimTokens(builder.identity, world.dir),
    });
    const made = () => shop.refunds.filter(({ url }) => url.includes(`/${key}/`)).length;
    const propose = () =>
      builder.call("propose", {
        key,
        action: "refund",
        claim_token: claim.token,
        params: { charge: key, amount: 1 },
      });
    return { advance: () => advance(world, key, made, propose), check: () => expect(made(), key).toBe(1) };
  });
  expect(steps).toBeGreaterThan(10);
  expect((await world.receipts()).filter(({ decision }) => decision === "executed")).toHaveLength(steps);
});

test("a pull request is opened exactly once, wherever after its push the broker is killed", {
  timeout: 600_000,
}, async () => {
  const { world, hub } = await hubWorld(LIMITS);
  const steps = await killAtEachStep(world, async (key) => {
    await world.push(await world.handoff(key, "--pr"), { "src/a.js": key });
    const owner = world.client("owner");
    await eventually(async () => {
      const review = await owner.call("review", { key });
      if (review.proposals?.length === 2)
        await approveReview(owner, { ...review, proposals: review.proposals.slice(0, 1) });
      return world.tip(`agent/${key}`);
    });
    const made = () => hub.pulls.filter(({ branch }) => branch === `agent/${key}`).length;
    return { advance: () => advance(world, key, made), check: () => expect(made(), key).toBe(1) };
  });
  expect(steps).toBeGreaterThan(6);
  expect(hub.calls.filter(({ method }) => method === "POST")).toHaveLength(steps);
});
