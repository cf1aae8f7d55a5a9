// Which pull request is the work's own, and what may be done to it. GitHub is a stand-in here.
import { expect, test } from "vitest";
import { approveReview } from "../../../src/client/index.ts";
import { hubWorld } from "../../support/effect-worlds.ts";
import { withAgent } from "../../support/forge-story.ts";
import { git } from "../../support/git.ts";
import { codesOf, eventually } from "../../support/world.ts";

async function setUp() {
  const { world, hub, link } = await hubWorld({ send_deadline: "3s" });
  const person = world.client("owner");
  const read = (key) => person.call("review", { key });
  const flagsOf = async ({ key }) => (await read(key)).proposals.at(-1).flags;
  return { world, hub, link, person, read, flagsOf, ...(await withAgent(world)) };
}

test("a merge leaves out no staged push, and shows and pins the issues that it closes", async () => {
  const { world, hub, person, read, flagsOf, box, agent } = await setUp();
  const branch = "agent/a";
  await box.push(branch, { "src/a.js": "1" });
  const elsewhere = await agent.call("openPullRequest", { branch, title: "A", body: "Fixes team/ops#4" });
  expect(await flagsOf(elsewhere)).toMatchObject([{ name: "other_repository" }]);
  const { key } = await agent.call("openPullRequest", { branch, title: "A", body: "Closes #7" });

  const merging = { branch, method: "squash" };
  expect(await flagsOf(await agent.call("mergePullRequest", merging))).toMatchObject([
    { message: expect.stringContaining("closes or reopens #7") },
  ]);
  const review = await read(key);
  expect((await agent.call("editPullRequest", { branch, body: "Closes #8" })).result).toBe("done");
  expect(codesOf((await approveReview(person, review)).at(-1))).toEqual(["merge_outdated"]);

  // A fix-up is staged after the merge was asked for. One approval must not merge without it.
  await agent.call("mergePullRequest", merging);
  hub.protected.push(branch);
  const { commit } = await box.push(branch, { "src/a.js": "2" });
  expect((await agent.call("mergePullRequest", { branch, method: "merge" })).reasons[0].message).toContain(
    `waybill wait ${key}`,
  );
  expect(codesOf(await read(key))).toEqual(["merge_outdated"]);
  await approveReview(person, await read(key));
  expect([await world.tip(branch), hub.pulls[0].state]).toEqual([commit, "open"]);

  // Once a person has closed it, the same request is not done, and no grant opens another.
  hub.change(1, { state: "closed" });
  await world.reaches(key, "closed");
  const again = await agent.call("openPullRequest", { branch, title: "A", body: "Closes #7" });
  expect(again.result, JSON.stringify(again)).toBe("kept");
  expect(await flagsOf(again)).toMatchObject([{ name: "closed_before" }]);
});

test("after a lost answer, another's pull request is not taken for ours, and an edit is not sent twice", async () => {
  const { hub, link, person, box, agent } = await setUp();
  await box.push("agent/a", { "src/a.js": "1" });
  link.onPush = ({ cut }) => {
    hub.add(hub.pulls, { branch: "agent/a", base: "main", title: "Theirs" });
    cut();
  };
  expect((await agent.call("openPullRequest", { branch: "agent/a", title: "A" })).result).toBe("unknown");

  await box.push("agent/b", { "src/b.js": "1" });
  const { key } = await agent.call("openPullRequest", { branch: "agent/b", title: "B" });
  // It may have landed, and a person have put the title back.
  hub.next = [502, {}];
  expect((await agent.call("editPullRequest", { number: 2, title: "C" })).result).toBe("unknown");
  const answer = await eventually(async () => {
    const given = await person.call("reconcile", { key });
    return given.reasons?.[0].code !== "reconcile_too_early" && given;
  });
  expect(codesOf(answer)).toEqual(["reconcile_needs_finding"]);
});

test("a pull request that a writer opens by hand is followed, and a stranger's or an earlier one is not", async () => {
  const { world, hub, box } = await setUp();
  const branch = "agent/a";
  const { commit } = await box.push(branch, { "src/a.js": "1" });
  const { operation_id: key } = await world.show(branch);
  const merged = { state: "closed", merged_at: "2020-01-02T00:00:00Z" };
  hub.add(hub.pulls, { branch, base: "main", commit, ...merged, created_at: "2020-01-01T00:00:00Z" });
  hub.add(hub.pulls, { branch, base: "main", commit, state: "closed", author: "passer-by" });
  // Each push looks first.
  expect((await box.push(branch, { "src/a.js": "2" })).code).toBe(0);
  expect((await world.show(key)).pull_request).toBeUndefined();

  // A new broker reads the list at once.
  const { number } = hub.add(hub.pulls, { branch, base: "main" });
  await world.broker.stop();
  await world.start();
  await eventually(async () => (await world.show(key)).waiting_for === `merge:${number}`);

  // A comment that could not be read is not lost.
  const comments = "GET /issues/{issue_number}/comments";
  hub.answers[comments] = [403, { message: "Resource not accessible by personal access token" }];
  hub.comment(number, "reviewer", "Rename it");
  await eventually(async () => (await world.show(key)).waiting_for === `merge:${number}:partly_read`);
  delete hub.answers[comments];
  await eventually(async () => (await world.show(key)).notice?.text?.includes("Rename it"));
});

test("a fix-up finds that a person has opened and merged a pull request since the last list", async () => {
  const { world, hub, box } = await setUp();
  const branch = "agent/a";
  const { commit } = await box.push(branch, { "src/a.js": "1" });
  const { operation_id: key } = await world.show(branch);
  await eventually(() => hub.calls.some(({ query, status }) => status && query.has("sort")));
  hub.add(hub.pulls, { branch, base: "main", commit, state: "closed", merged_at: "2030-01-01T00:00:00Z" });
  await git(world.repo.bare, "branch", "-D", branch);
  expect((await box.push(branch, { "src/a.js": "2" })).code).not.toBe(0);
  expect([await world.stateOf(key), await world.tip(branch)]).toEqual(["verified", undefined]);
});
