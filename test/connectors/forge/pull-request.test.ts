import { expect, test } from "vitest";
import { approveWhatWaits, hubWorld } from "../../support/effect-worlds.ts";
import { codesOf, eventually, makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";

async function stagedWithPullRequest(...flags) {
  const { world, hub, link } = await hubWorld();
  const work = await world.handoff("feature", "--pr", "--expect", "pr-open", ...flags);
  return { world, hub, link, work, ...(await world.push(work, { "src/a.js": "1" })) };
}

test("one review covers the push and its pull request, which is opened once", async () => {
  const { world, hub, commit } = await stagedWithPullRequest();
  expect(hub.calls).toEqual([]);
  const { review, code } = await approveWhatWaits(world, "feature");
  expect(review).toMatch(
    /Push \w{40} to origin:agent\/feature[\s\S]*Open a pull request in .*project, from agent\/feature into main\n {2}\| Do feature/,
  );
  expect([code, await world.tip("agent/feature"), await world.stateOf("feature")]).toEqual([
    0,
    commit,
    "verified",
  ]);
  expect(hub.pulls).toMatchObject([{ branch: "agent/feature", base: "main", title: "Do feature" }]);
  expect(JSON.stringify(await world.receipts())).not.toContain("Do feature");
});

test("approved up front, it follows the push by itself", async () => {
  const { world, hub, code } = await stagedWithPullRequest("--approve");
  expect([code, (await world.ask("builder", "wait", "feature")).code]).toEqual([0, 0]);
  await world.reaches("feature", "verified");
  expect(hub.pulls).toHaveLength(1);
});

test("a push that goes back to its agent takes its pull request with it", async () => {
  const { world, hub, commit } = await stagedWithPullRequest();
  await world.moveUpstream("agent/feature", { "src/theirs.js": "1" });
  expect(codesOf(await world.ask("owner", "approve", "feature", "--commit", commit))).toEqual([
    "non_fast_forward",
  ]);
  expect([await world.stateOf("feature"), hub.calls]).toEqual(["working", []]);
});

test("a pull request that is sent back after its push has landed is to be proposed, not pushed", async () => {
  const { world, hub } = await stagedWithPullRequest();
  await world.must("owner", "grant", "builder", "--push", "origin:agent/*", "--paths", "src/**");
  await world.push(await world.handoff("granted", "--pr"), { "src/a.js": "1" });
  await world.reaches("granted", "waiting");
  await world.must("owner", "deny", "granted", "--reason", "Not yet");
  const { stdout } = await world.run("builder", ["wait", "granted"]);
  expect(stdout).toContain("`waybill propose granted pull-request`");
  expect(stdout).not.toContain("then push");
  expect((await world.ask("builder", "propose", "granted", "pull-request")).code).toBe(3);
  await approveWhatWaits(world, "granted");
  expect(hub.pulls).toHaveLength(1);
  await world.must("owner", "deny", "feature", "--reason", "Not this commit");
  expect((await world.run("builder", ["wait", "feature"])).stdout).toContain("then push");
});

test.each(["not yet made", "staged", "landed"])(
  "an amendment adds one to a push that is %s",
  async (push) => {
    const { world, hub } = await hubWorld();
    const work = await world.handoff("feature", ...(push === "landed" ? ["--approve"] : []));
    if (push !== "not yet made") await world.push(work, { "src/a.js": "1" });
    await world.must("owner", "amend", "feature", "--pr");
    expect((await world.must("owner", "amend", "feature", "--pr")).decision).toBe("UNCHANGED");
    if (push === "not yet made") await world.push(work, { "src/a.js": "1" });
    await eventually(async () => (await world.show("feature")).brief.effects.at(-1).state === "staged");
    expect(hub.pulls).toEqual([]);
    expect((await approveWhatWaits(world, "feature")).code).toBe(0);
    expect(await world.show("feature")).toMatchObject({ state: "waiting", waiting_for: "merge:1" });
    expect(hub.pulls).toMatchObject([{ branch: "agent/feature", base: "main", title: "Do feature" }]);
  },
);

test("when one of the planned effects fails the work is not complete, and its dependants keep waiting", async () => {
  const { world, hub } = await stagedWithPullRequest();
  await world.push(await world.handoff("then", "--after", "feature", "--approve"), { "src/b.js": "1" });
  hub.next = [422, { message: "Validation Failed" }];
  expect(codesOf(await approveWhatWaits(world, "feature"))).toEqual(["request_rejected"]);
  expect(codesOf(await world.ask("builder", "complete", "feature"))).toEqual(["effect_incomplete"]);
  expect([await world.stateOf("feature"), await world.stateOf("then")]).toEqual(["working", "waiting"]);
  expect((await world.ask("builder", "propose", "feature", "pull-request")).code).toBe(3);
  await approveWhatWaits(world, "feature");
  await world.reaches("then", "verified");
});

test.each([
  ["one is open already", "open", 1],
  ["an old one was closed", "closed", 2],
])("it is reconciled by look-up when %s", async (_, state, total) => {
  const { world, hub, link } = await stagedWithPullRequest();
  hub.pulls.push({ branch: "agent/feature", base: "main", state, body: "", number: 1 });
  if (state === "closed") link.onPush = ({ forward, cut }) => forward().then(cut);
  expect((await approveWhatWaits(world, "feature")).code).toBe(0);
  expect([hub.pulls.length, link.pushes]).toEqual([total, 1]);
});

test("a rate limit is waited out, with no call in between", async () => {
  const { world, hub } = await stagedWithPullRequest();
  hub.next = [403, { message: "You have exceeded a secondary rate limit" }, { "retry-after": "4" }];
  expect(codesOf(await approveWhatWaits(world, "feature"))).toEqual(["request_failed", "staged"]);
  await world.reaches("feature", "verified");
  const calls = hub.calls.slice(hub.calls.findIndex(({ method }) => method === "POST"));
  expect(calls.filter(({ method }) => method === "POST")).toHaveLength(2);
  expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(4000);
});

test("the agent reads checks, failing logs and comments through the broker", async () => {
  const { world, hub } = await stagedWithPullRequest("--pushes", "2");
  expect(codesOf(await world.ask("builder", "feedback", "feature"))).toEqual(["pull_request_missing"]);
  await approveWhatWaits(world, "feature");
  await eventually(() => hub.pulls.length);
  const commit = await world.tip("agent/feature");
  hub.runs.push({ commit, name: "unit", conclusion: "failure" }, { commit, name: "lint", conclusion: null });
  hub.statuses.push({ commit, context: "docs", state: "success" });
  hub.review(1, "reviewer", "CHANGES_REQUESTED", "", [{ body: "Name this", path: "src/a.js", line: 1 }]);
  const { code, stdout } = await world.run("builder", ["feedback", "feature"]);
  expect(code).toBe(2);
  expect(stdout).toMatch(
    /Check unit: failure\n[\s\S]*\| \\u\{1b\}\[31mexpected 1, got 2\nCheck lint: queued\nCheck docs: success\nreviewer, changes requested\nreviewer, on src\/a.js line 1\n {2}\| Name this/,
  );
  expect(stdout.length).toBeLessThan(30_000);
  // The broker also reads the log by itself, as it follows the pull request, so the count varies.
  expect(hub.logRequests).not.toHaveLength(0);
  expect(JSON.stringify(hub.logRequests)).not.toContain(UPSTREAM_TOKEN);
});

test("a remote that is not at GitHub is refused when the handoff is sent", async () => {
  const world = await makeWorld();
  expect(
    codesOf(await world.ask("owner", "send", "builder", "x", "--push", "origin:agent/x", "--pr")),
  ).toEqual(["remote_not_github"]);
});

test("it can be passed on with its push, under the parent's title", async () => {
  const { world, hub } = await hubWorld();
  await world.must("owner", "agent", "add", "tester", "--out", world.identityOf("tester"));
  await world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));
  await world.handoff("whole", "--pr");
  await world.must(
    "builder",
    "send",
    "tester",
    "part",
    "--key",
    "part",
    "--parent",
    "whole",
    "--push",
    "origin:agent/whole",
    "--pr",
  );
  const { checkout } = await world.must("tester", "claim", "part", "--clone", "part");
  await world.push(checkout.dir, { "src/a.js": "1" });
  await approveWhatWaits(world, "part");
  expect(hub.pulls).toMatchObject([{ branch: "agent/whole", title: "Do whole" }]);
});
