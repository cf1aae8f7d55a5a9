import { expect, test } from "vitest";
import { approveReview } from "../../src/client/index.ts";
import { hubWorld } from "../support/effect-worlds.ts";
import { killAtEachStep } from "../support/faults.ts";
import { git } from "../support/git.ts";

test("a comment is posted, and a pull request edited and merged, exactly once, wherever the broker is killed", {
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
    const edits = new RegExp(`^PATCH /pulls/${number}$`);
    const parts = [
      { ask: () => builder.call("comment", { number, body: name }), hasHappened: () => writes(comments) > 0 },
      {
        ask: () => builder.call("editPullRequest", { number, body: name }),
        hasHappened: () => writes(edits) > 0,
        isDone: ({ brief }) =>
          brief.effects.some(({ action, state }) => /^edit/.test(action) && state === "executed"),
      },
      {
        ask: () => builder.call("mergePullRequest", { number, method: "squash" }),
        hasHappened: () => writes(merges) > 0,
      },
    ];
    for (const part of parts.slice(0, 2)) part.key = (await part.ask()).key;
    parts[2].key = parts[1].key;

    /** Settles what is unknown as an operator would, by looking at the forge. */
    async function advance() {
      for (const { key, ask, hasHappened, isDone = ({ state }) => state === "verified" } of parts) {
        const shown = await world.show(key);
        if (isDone(shown)) continue;
        const { state, staged } = shown;
        if (state === "uncertain")
          await owner.call("reconcile", { key, finding: hasHappened() ? "executed" : "not_executed" });
        else if (!staged) await ask();
        const review = await owner.call("review", { key });
        if (review.decision === "REVIEW") await approveReview(owner, review);
        if (!isDone(await world.show(key))) return false;
      }
      return true;
    }
    return {
      advance,
      check: () =>
        expect([...[comments, edits, merges].map(writes), pull.state], name).toEqual([1, 1, 1, "closed"]),
    };
  }
  expect(await killAtEachStep(world, begin, { KILL_AT_LEDGER: "1" })).toBeGreaterThan(10);
});
