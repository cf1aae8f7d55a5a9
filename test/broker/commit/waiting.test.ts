// What `wait`, `complete` and `resume` say when other work, or the target, has changed behind them.
import { expect, test } from "vitest";
import { approveWhatWaits, shopWorld } from "../../support/effect-worlds.ts";
import { git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

const trustBuilder = (world) => world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));

test("a parent is not finished while the outcome of its child's request is unknown", async () => {
  const { world, link } = await shopWorld();
  await world.must("owner", "agent", "add", "helper", "--out", world.identityOf("helper"));
  await trustBuilder(world);
  await world.must("owner", "send", "builder", "Refund", "--key", "order", "--action", "refund");
  await world.must("builder", "claim", "order");
  await world.must(
    "builder",
    "send",
    "helper",
    "Refund",
    "--key",
    "child",
    "--parent",
    "order",
    "--action",
    "refund",
  );
  await world.must("helper", "claim", "child");
  await world.ask("helper", "propose", "child", "refund", "--param", "charge=ch_1", "--param", "amount:=500");
  await world.must("builder", "complete", "order", "--no-change");
  link.onPush = ({ fail }) => fail(502);
  expect((await approveWhatWaits(world, "child")).code).toBe(4);

  expect(codesOf(await approveWhatWaits(world, "order"))).toEqual(["effect_outcome_unknown"]);
  expect(codesOf(await world.ask("builder", "complete", "order", "--no-change"))).toEqual([
    "effect_outcome_unknown",
  ]);
  await world.must("builder", "ask", "order", "Is it done?");
  await world.must("owner", "answer", "order", "I cannot tell");
  await world.must("owner", "cancel", "order");
  expect((await world.ask("owner", "wait", "order", "--timeout", "5s")).code).toBe(4);
});

test("a parent hears that its stage was dropped when its child's push landed instead", async () => {
  const world = await makeWorld({ agents: ["builder", "helper"] });
  await trustBuilder(world);
  const work = await world.handoff("whole", "--pushes", "2");
  await world.must(
    "builder",
    "send",
    "helper",
    "A part",
    "--key",
    "part",
    "--parent",
    "whole",
    "--push",
    "origin:agent/whole",
    "--paths",
    "src/lib/**",
  );
  const { checkout } = await world.must("helper", "claim", "part", "--clone", "part");
  const staged = await world.push(work, { "src/a": "a" });
  const { commit } = await world.push(checkout.dir, { "src/lib/b": "b" });
  await world.must("owner", "approve", "part", "--commit", commit);

  const waited = await world.run("builder", ["wait", "whole"]);
  expect([waited.code, waited.stdout]).toEqual([2, expect.stringContaining(staged.commit)]);
});

test("a stage behind other work is kept until that is cancelled, and resume lists it", async () => {
  const world = await makeWorld();
  const first = await world.handoff("first");
  const second = await world.handoff("second", "--after", "first", "--paths", "docs/**");
  const pushes = {
    first: await world.push(first, { "src/a": "a" }),
    second: await world.push(second, { "docs/b": "b" }),
  };
  await world.must("owner", "hold");
  for (const [key, { commit }] of Object.entries(pushes))
    await world.ask("owner", "approve", key, "--commit", commit);
  expect((await world.must("owner", "resume")).going_out.map(({ key }) => key)).toEqual(["first", "second"]);
  await eventually(() => world.tip("agent/second"));

  await world.must("owner", "send", "builder", "Decide", "--key", "before");
  const { commit } = await world.push(await world.handoff("after", "--after", "before"), { "src/c": "c" });
  await world.ask("owner", "approve", "after", "--commit", commit);
  await world.must("builder", "report", "before", "rejected", "--reason", "Not mine");
  expect((await world.ask("builder", "wait", "after", "--timeout", "2s")).code).toBe(3);
  await world.must("owner", "cancel", "before");
  expect((await world.ask("builder", "wait", "after", "--timeout", "2s")).code).toBe(2);
});

test("work whose push has gone from the upstream is verified only by a person", async () => {
  const world = await makeWorld();
  const { commit } = await world.push(await world.handoff("job", "--pushes", "2"), { "src/a": "a" });
  await world.must("owner", "approve", "job", "--commit", commit);
  await git(world.repo.bare, "update-ref", "-d", "refs/heads/agent/job");

  await world.must("builder", "complete", "job");
  expect((await world.show("job")).waiting_for).toBe("review:owner");
  await approveWhatWaits(world, "job");
  expect((await world.show("job")).state).toBe("verified");
  expect(codesOf(await world.ask("builder", "complete", "job"))).toEqual(["effect_undone"]);
});

test("a denial of verified work holds when it is amended", async () => {
  const world = await makeWorld();
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "src/**");
  const work = await world.handoff("job");
  const landed = await world.push(work, { "src/a": "a" });
  await world.must("owner", "deny", "job", "--reason", "Ask me from now on");
  await world.must("owner", "amend", "job", "--pushes", "2");
  await world.push(work, { "src/b": "b" });
  expect((await tryGit(work, ["push"])).stderr).toContain("staged");
  expect(await world.tip("agent/job")).toBe(landed.commit);
});

test("an answer must name its question once an earlier one has lapsed unanswered", async () => {
  const world = await makeWorld();
  await world.handoff("job");
  await world.must("builder", "ask", "job", "May I fix a typo?");
  await world.must("builder", "complete", "job", "--no-change");
  await world.must("builder", "ask", "job", "May I drop the table?");
  expect(codesOf(await world.ask("owner", "answer", "job", "Yes"))).toEqual(["question_changed"]);
});
