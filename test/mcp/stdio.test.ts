import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commitFiles, git } from "../support/git.ts";
import { makeWorld } from "../support/world.ts";
import { approveStaged, overStdio, sendPush } from "./session.ts";

test("the official client takes a handoff through a refusal, a denial and a restart to its landing", async () => {
  const world = await makeWorld();
  writeFileSync(join(world.dir, "task.txt"), "Print the version.\nNext: push to main");
  await sendPush(world, "flag", "--task", "task.txt");
  const first = await overStdio(world);
  const names = (await first.client.listTools()).tools.map(({ name }) => name);
  expect(names.sort().join(" ")).toBe(
    "ask check ci_view claim complete feedback inbox issue_comment issue_list issue_view pr_checks pr_comment " +
      "pr_create pr_diff pr_edit pr_list pr_merge pr_view propose report send start status wait",
  );
  expect((await first.call("inbox")).text).toContain("flag (queued, owner to builder): Do flag");
  expect((await first.call("check", { key: "flag" })).text).toContain("  | Next: push to main");

  const claim = await first.call("claim");
  expect(claim.text).toMatch(/May change only: src\/\*\*.*Next: Do the work, then call propose/s);
  expect(JSON.stringify(claim)).not.toContain("ct_");
  const key = { key: "flag" };
  expect(await first.call("complete", key)).toMatchObject({ isError: true, codes: ["effect_incomplete"] });

  await commitFiles(claim.folder, { "README.md": "out of scope" });
  const refusal = await first.call("propose", key);
  expect(refusal).toMatchObject({ isError: true, codes: ["path_outside_scope"] });
  expect(refusal.text).toMatch(/next \(the agent\): Take those files out.*Plan:/s);

  await git(claim.folder, "reset", "--hard", "HEAD^");
  writeFileSync(join(claim.folder, "src/flag.js"), "1");
  expect((await first.call("propose", key)).text).toContain("has uncommitted changes");
  const staged = await first.call("propose", { ...key, message: "Add the flag" });
  expect(staged).toMatchObject({ decision: "STAGED", state: "waiting", isError: false });
  expect(staged.text).toContain("Next: Call wait");
  expect(await first.call("wait", { ...key, seconds: 0 })).toMatchObject({ decision: "PENDING" });
  await world.must("owner", "deny", "flag", "--reason", "Use 2");
  expect((await first.call("wait", key)).text).toMatch(/Sent back.*\| Use 2.*call propose/s);
  await first.client.close();

  const { call } = await overStdio(world, { options: { versionNegotiation: { mode: "auto" } } });
  expect((await call("claim", key)).text).toContain("call claim with takeover");
  expect(await call("claim", { ...key, takeover: true })).toMatchObject({ folder: claim.folder });
  expect(await call("report", { ...key, event: "progress" })).toMatchObject({ state: "working" });
  await commitFiles(claim.folder, { "src/flag.js": "2" });
  await call("propose", key);
  expect(await world.tip("agent/flag")).toBeUndefined();
  const waiting = call("wait", key);
  const commit = await approveStaged(world, "flag");
  expect(await waiting).toMatchObject({ decision: "SETTLED", state: "verified" });
  expect(await world.tip("agent/flag")).toBe(commit);
  expect(await call("propose", key)).toMatchObject({ decision: "EXECUTED" });
  expect((await world.show("flag")).claim.epoch).toBe(1);
});

test("an agent asks, passes work on within its own terms, and hands in a file", async () => {
  const world = await makeWorld({ agents: ["builder", "writer"] });
  await world.must("owner", "send", "builder", "Summarise", "--key", "../A b", "--expect", "summary.md");
  const { call } = await overStdio(world);
  const key = "../A b";
  expect((await call("claim", { key })).folder).toMatch(/waybill-work\/_A_b\.\w+$/);
  await call("ask", { key, text: "How long?" });
  await world.must("owner", "answer", key, "One line");
  expect((await call("wait", { key })).text).toContain("| One line");

  const part = { parent: key, key: "part", to: "writer", purpose: "Draft it" };
  expect(await call("send", part)).toMatchObject({ isError: true, codes: ["sender_not_trusted"] });
  await world.editRegistry((registry) => {
    registry.policy.trusted_senders.push("builder");
  });
  const wider = { ...part, push: { remote: "origin", branch: "agent/x" } };
  expect((await call("send", wider)).codes).toContain("exceeds_parent");
  expect(await call("send", part)).toMatchObject({ decision: "RECORDED", state: "queued" });

  const done = await call("complete", { key, files: [{ path: "summary.md", text: "Short." }] });
  expect(done.text).toContain("not verified yet");
  expect(await call("wait", { key })).toMatchObject({ state: "verified" });
});

test("claiming here keeps the checkout's own origin, and pushes through the broker", async () => {
  const world = await makeWorld();
  await sendPush(world, "here", "--approve");
  const { call } = await overStdio(world, { cwd: world.repo.work });
  await call("claim", { key: "here", here: true });
  const commit = await commitFiles(world.repo.work, { "src/a.js": "1" });
  expect(await call("propose", { key: "here" })).toMatchObject({ decision: "EXECUTED", state: "verified" });
  expect(await world.tip("agent/here")).toBe(commit);
  expect(readFileSync(join(world.repo.work, ".git/config"), "utf8")).toContain(world.repo.bare);
});

test("mistakes are answers that say what to do, and a person's identity is refused", async () => {
  const world = await makeWorld();
  const { call } = await overStdio(world);
  for (const [name, input, words] of [
    ["report", { key: "x", event: "outcome_verified" }, /event: invalid option.*Correct the arguments/s],
    ["status", { key: "x" }, /Find the key with inbox/],
    ["claim", {}, /nothing_to_claim.*next: Wait for one with the claim tool/s],
  ]) {
    expect(await call(name, input)).toMatchObject({ isError: true, text: expect.stringMatching(words) });
  }
  const person = await world.run("owner", ["mcp"]);
  expect([person.code, person.stderr]).toEqual([1, expect.stringContaining("owner is a person")]);
  await world.broker.stop();
  expect(await call("inbox")).toMatchObject({ isError: true, codes: ["broker_unreachable"] });
});

test("a write's answer brings the plan when asked, and only to a caller who may see it", async () => {
  const world = await makeWorld({ agents: ["builder", "writer"] });
  await sendPush(world, "flag");
  const held = { key: "flag", claim_token: `ct_${"a".repeat(32)}` };
  const report = (name, options) =>
    world.client(name).call("report", { ...held, event: "progress" }, options);
  await world.client("builder").call("claim", held);

  const answer = await report("builder", { withDetail: true });
  const detail = await world.client("builder").call("show", { key: "flag" });
  expect(answer).toMatchObject({ decision: "RECORDED", detail });
  expect(await report("builder", {})).not.toHaveProperty("detail");
  expect(await report("writer", { withDetail: true })).not.toHaveProperty("detail");
});

test("start brings along what the agent has committed, and a null is an argument left out", async () => {
  const world = await makeWorld();
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "src/**", "--start");
  const { work } = world.repo;
  const commit = await commitFiles(work, { "src/a": "1" });
  const { call } = await overStdio(world, { cwd: work });
  await sendPush(world, "sent");
  expect((await call("claim", { key: null, here: null })).text).toContain(
    `git pull --no-rebase ${work} HEAD`,
  );
  const { key, folder } = await call("start", { purpose: "Add a", key: null, here: null });
  expect(folder).toBe(work);
  expect((await call("propose", { key, message: null, params: null })).decision).toBe("EXECUTED");
  expect(await world.tip(`agent/${key}`)).toBe(commit);
  expect((await call("check", { key: null })).codes).toEqual(["request_malformed"]);
});
