import { expect, test } from "vitest";
import { approveReview, ClaimTokens, claimHandoff, sendHandoff } from "../../src/client/index.ts";
import { hubWorld, shopWorld } from "../support/effect-worlds.ts";
import { faultyLink, killAtEachStep } from "../support/faults.ts";
import { git } from "../support/git.ts";
import { cloneFor } from "../support/refs.ts";
import { grantTicketless } from "../support/ticketless.ts";
import { eventually, makeWorld } from "../support/world.ts";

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
    await world.push(await world.handoff(key, "--pr", "--expect", "pr-open"), { "src/a.js": key });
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

/** Each stages its act on a branch of two commits, and gives its ref and where that must end up. */
const REF_ACTS = {
  // Its commit is under the tip before anything is sent.
  async "a rewrite that moves a branch backwards"(agent, name) {
    await agent.push("--force", "origin", `HEAD^:${name}`);
    return [`refs/heads/${name}`, await agent.git("rev-parse", "HEAD^")];
  },
  async "a deletion"(agent, name) {
    await agent.push("origin", "--delete", name);
    return [`refs/heads/${name}`, ""];
  },
  async "a tag"(agent, name) {
    await agent.git("tag", "--annotate", "--message", name, name);
    await agent.push("origin", name);
    return [`refs/tags/${name}`, await agent.git("rev-parse", name)];
  },
};

test.each(Object.keys(REF_ACTS))(
  "%s is sent once, wherever between approval and receipt the broker is killed",
  { timeout: 600_000 },
  async (act) => {
    const link = faultyLink();
    const world = await makeWorld({ via: link.via, settings: { limits: LIMITS } });
    await grantTicketless(world, "--uses", "100", "--tags");
    const agent = await cloneFor(world);
    const owner = world.client("owner");
    const begin = async (step) => {
      const name = `agent/${step}`;
      if (act !== "a tag") {
        await agent.branch(name, { "src/a.js": step });
        // Dropping this needs a person, whatever the grant says.
        await agent.commit({ "AGENTS.md": step });
        await agent.push();
        await approveReview(owner, await owner.call("review", { key: name }));
      }
      const [ref, wanted] = await REF_ACTS[act](agent, name);
      const review = await owner.call("review", { key: name });
      const { key } = review;
      const sentBefore = link.pushes;
      return {
        async advance() {
          const { state, staged, waiting_for } = await world.show(key);
          if (state === "uncertain") await owner.call("reconcile", { key });
          else if (waiting_for?.startsWith("approval:")) await approveReview(owner, review);
          return !staged && state !== "uncertain";
        },
        async check() {
          expect(await git(world.repo.bare, "for-each-ref", "--format=%(objectname)", ref), step).toBe(
            wanted,
          );
          expect(link.pushes - sentBefore, step).toBe(1);
        },
      };
    };
    // The git processes before the intent only read, so these are the steps that differ.
    const steps = await killAtEachStep(world, begin, { KILL_AT_LEDGER: "1" });
    expect(steps).toBeGreaterThan(6);
    const isOfAct = ({ decision, effect }) => decision === "executed" && effect.expected_old !== "new";
    expect((await world.receipts()).filter(isOfAct)).toHaveLength(steps);
  },
);
