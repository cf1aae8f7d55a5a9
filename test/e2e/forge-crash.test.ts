import { expect, test } from "vitest";
import { approveReview } from "../../src/client/index.ts";
import { hubWorld } from "../support/effect-worlds.ts";
import { killAtEachStep } from "../support/faults.ts";
import { git } from "../support/git.ts";

test("a comment is posted and a pull request merged exactly once, wherever the broker is killed", {
  timeout: 600_000,
}, async () => {
  const { world, hub } = await hubWorld({ send_deadline: "1s" });
  const { bare } = world.repo;
  await world.must(
    "owner",
    "grant",
    "builder",
    "--push",
    "origin:agent/*",
    "--paths",
    "**",
    "--ticketless",
    "--pr",
    "--uses",
    "999",
  );
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  const writes = (pattern) =>
    hub.calls.filter(({ method, path }) => pattern.test(`${method} ${path}`)).length;

  async function begin(name) {
    const branch = `agent/${name}`;
    await git(
      bare,
      "branch",
      branch,
      await git(bare, "commit-tree", "main^{tree}", "-p", "main", "-m", name),
    );
    const pull = hub.add(hub.pulls, { branch, base: "main", title: name });
    const { number } = pull;
    const [comments, merges] = [new RegExp(`^POST /issues/${number}/`), new RegExp(`^PUT /pulls/${number}/`)];
    const parts = [
      { ask: () => builder.call("comment", { number, body: name }), hasHappened: () => writes(comments) > 0 },
      {
        ask: () => builder.call("mergePullRequest", { number, method: "squash" }),
        hasHappened: () => writes(merges) > 0,
      },
    ];
    for (const part of parts) part.key = (await part.ask()).key;

    /** Settles what is unknown as an operator would, by looking at the forge. */
    async function advance() {
      for (const { key, ask, hasHappened } of parts) {
        const { state, staged } = await world.show(key);
        if (state === "uncertain")
          await owner.call("reconcile", { key, finding: hasHappened() ? "executed" : "not_executed" });
        else if (state !== "verified" && !staged) await ask();
        const review = state !== "verified" && (await owner.call("review", { key }));
        if (review?.decision === "REVIEW") await approveReview(owner, review);
        if ((await world.stateOf(key)) !== "verified") return false;
      }
      return true;
    }
    return {
      advance,
      check: () => expect([writes(comments), writes(merges), pull.state], name).toEqual([1, 1, "closed"]),
    };
  }
  expect(await killAtEachStep(world, begin, { KILL_AT_LEDGER: "1" })).toBeGreaterThan(10);
});
