import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { waybill } from "../support/cli.ts";
import { commitFiles, git, makeRepository, tryGit } from "../support/git.ts";
import { codesOf, makeWorld } from "../support/world.ts";

async function land(world, key, work, files) {
  const { commit, stderr } = await world.push(work, files);
  expect(stderr).toContain("staged: waiting for approval");
  await world.must("owner", "approve", key, "--commit", commit);
  return commit;
}

test("fix-ups: each planned push is approved and done once, and the claim stays open until the last or complete", async () => {
  const world = await makeWorld();
  const work = await world.handoff("fix", "--pushes", "3", "--approve");
  await world.must("owner", "send", "builder", "Then", "--key", "then", "--after", "fix");
  await world.must("builder", "claim", "then");
  expect(codesOf(await world.ask("builder", "complete", "fix"))).toEqual(["effect_incomplete"]);
  expect((await world.push(work, { "src/a.js": "1" })).code).toBe(0);
  expect(await world.stateOf("fix")).toBe("working");
  expect(codesOf(await world.ask("builder", "complete", "then"))).toEqual(["dependency_incomplete"]);

  const base = await world.moveUpstream("main", { ".github/ci.yml": "changed on the base" });
  const { stdout } = await world.run("builder", ["wait", "fix"]);
  expect(stdout).toContain("Landed");
  const { stderr } = await world.push(work, { "src/a.js": "2" });
  expect(stderr).toContain(`main has moved on. To take it in: git fetch && git merge ${base}`);
  await git(work, "fetch");
  await git(work, "merge", base);
  const merged = await land(world, "fix", work, { "src/a.js": "3" });
  expect(await world.must("builder", "complete", "fix")).toMatchObject({ status: "verified" });
  expect((await world.push(work, { "src/a.js": "4" })).stderr).toMatch(
    /effect_already_executed[\s\S]*waybill amend fix --pushes/,
  );
  expect(await world.tip("agent/fix")).toBe(merged);
  await world.must("builder", "complete", "then");
});

test("a change of terms keeps the claim, the clone and what is done, and lapses the approvals", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"] });
  const work = await world.handoff("terms", "--approve");
  expect((await world.push(work, { "README.md": "more" })).stderr).toContain(
    "waybill amend terms --add-paths",
  );
  expect((await world.ask("reviewer", "amend", "terms", "--paths", "**")).json.error.code).toBe(
    "not_permitted",
  );
  await world.editRegistry(({ policy }) => Object.assign(policy, { max_ttl_hours: 200 }));
  expect(codesOf(await world.ask("owner", "amend", "terms", "--expires", "30d"))).toEqual(["ttl_exceeded"]);

  await world.must("owner", "amend", "terms", "--paths", "src/**", "--paths", "README.md", "--expires", "8d");
  const first = await land(world, "terms", work, { "src/a.js": "1" });
  expect(await world.stateOf("terms")).toBe("verified");
  expect(codesOf(await world.ask("owner", "amend", "terms", "--expires", "1d"))).toEqual(["operation_ended"]);
  await world.must("owner", "amend", "terms", "--pushes", "2");
  const second = await land(world, "terms", work, { "src/a.js": "2" });

  expect(await world.show("terms")).toMatchObject({
    state: "verified",
    claim: { epoch: 1 },
    brief: { effects: [{ pins: { commit: first } }, { pins: { commit: second } }] },
  });
  const packets = (await world.receipts()).filter(({ decision }) =>
    ["delivered", "amended"].includes(decision),
  );
  expect(packets.map(({ amends }) => amends)).toEqual([
    undefined,
    ...packets.slice(0, 2).map(({ handoff }) => handoff.packet_sha256),
  ]);
});

test("a question waits on a named person, and its words stay out of the chain", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer", "bystander"] });
  await world.handoff("unsure");
  await world.must("builder", "ask", "unsure", "Tabs or spaces?", "--to", "reviewer");
  expect((await world.run("reviewer", ["status"])).stdout).toMatch(
    /waiting +unsure.*an answer from reviewer: Tabs or spaces\?\n.*waybill answer unsure/,
  );
  expect((await world.ask("builder", "wait", "unsure", "--timeout", "0")).code).toBe(3);
  const waiting = world.run("builder", ["wait", "unsure"]);
  expect(codesOf(await world.ask("builder", "answer", "unsure", "Spaces"))).toEqual(["not_permitted"]);
  expect(codesOf(await world.ask("bystander", "answer", "unsure", "Spaces"))).toEqual(["not_permitted"]);
  await world.must("reviewer", "answer", "unsure", "Always tabs");
  expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining("| Always tabs") });
  expect(await world.stateOf("unsure")).toBe("working");
  expect(JSON.stringify(await world.receipts())).not.toMatch(/tabs/i);
});

test("an answer or a denial reaches the agent though other news follows it", async () => {
  const world = await makeWorld();
  const work = await world.handoff("words");
  const wait = () => world.run("builder", ["wait", "words", "--timeout", "0"]);
  await world.push(work, { "src/a.js": "1" });
  await world.must("owner", "deny", "words", "--reason", "Document it too");
  await world.must("owner", "amend", "words", "--add-paths", "README.md");
  expect(await wait()).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/Document it too\n.*amended/),
  });

  const { commit } = await world.push(work, { "README.md": "2" });
  await world.must("builder", "ask", "words", "Which version?");
  await world.must("owner", "answer", "words", "The second");
  expect(await wait()).toMatchObject({ code: 3, stdout: expect.stringContaining("| The second") });
  await world.must("owner", "approve", "words", "--commit", commit);
  expect(await wait()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^You asked:\n.*Which version\?\nAnswered.*\n.*The second\nLanded/),
  });
});

test("nothing to do ends verified once the sender confirms it, and frees the dependants", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"] });
  await world.handoff("moot");
  const { commit } = await world.push(await world.handoff("then", "--after", "moot", "--approve"), {
    "src/a.js": "1",
  });
  expect((await world.run("builder", ["complete", "moot"])).stdout).toContain(
    "waybill complete moot --no-change",
  );
  const { receipt, status } = await world.must("builder", "complete", "moot", "--no-change");
  expect(status).toBe("waiting");
  expect(codesOf(await world.ask("reviewer", "approve", "moot", "--completion", String(receipt)))).toEqual([
    "not_permitted",
  ]);
  expect((await world.run("owner", ["approve", "moot"])).stderr).toContain(`--completion ${receipt}`);
  expect(await world.must("owner", "approve", "moot", "--completion", String(receipt))).toMatchObject({
    status: "verified",
  });
  await world.reaches("then", "verified");
  expect([await world.tip("agent/moot"), await world.tip("agent/then")]).toEqual([undefined, commit]);
});

test("workers that share an identity each take a different handoff, and wait when there is none", async () => {
  const world = await makeWorld();
  expect(codesOf(await world.ask("builder", "claim", "--next"))).toEqual(["nothing_to_claim"]);
  const keys = ["a", "b", "c", "d"];
  const workers = keys.map(() => world.must("builder", "claim", "--next", "--wait"));
  for (const key of keys) await world.must("owner", "send", "builder", key, "--key", key);
  expect((await Promise.all(workers)).map(({ key }) => key).sort()).toEqual(keys);
  expect((await world.receipts()).filter(({ decision }) => decision === "denied")).toEqual([]);
});

test("an existing checkout is used for one handoff after another, and keeps its own origin", async () => {
  const world = await makeWorld();
  const { work } = world.repo;
  await git(work, "remote", "add", "waybill", world.repo.bare);
  for (const key of ["one", "two"]) {
    await world.must(
      "owner",
      "send",
      "builder",
      key,
      "--key",
      key,
      "--push",
      `origin:agent/${key}`,
      "--paths",
      "src/**",
      "--approve",
    );
    expect((await world.run("builder", ["claim", key, "--here"], { cwd: join(work, "src") })).code).toBe(0);
    const { commit, stderr } = await world.push(work, { [`src/${key}.js`]: "1" });
    expect(stderr).toContain("Landed");
    expect(await git(world.repo.bare, "rev-parse", `agent/${key}`, `agent/${key}~`)).toBe(
      `${commit}\n${world.repo.head}`,
    );
  }
  for (const own of ["origin", "waybill"])
    expect(await git(work, "remote", "get-url", own)).toBe(world.repo.bare);
  expect(readFileSync(join(work, ".git/config"), "utf8").match(/Bearer/g)).toHaveLength(1);
});

test("two worktrees of one repository each hold a handoff", async () => {
  const world = await makeWorld();
  const keys = ["one", "two"];
  for (const key of keys) {
    await world.must(
      "owner",
      "send",
      "builder",
      key,
      "--key",
      key,
      "--push",
      `origin:agent/${key}`,
      "--paths",
      "src/**",
      "--approve",
    );
    await git(world.repo.work, "worktree", "add", "--detach", join(world.dir, `tree ${key}`));
    await world.run("builder", ["claim", key, "--here"], { cwd: join(world.dir, `tree ${key}`) });
  }
  for (const key of keys) {
    const { commit } = await world.push(join(world.dir, `tree ${key}`), { "src/a.js": key });
    expect(await world.tip(`agent/${key}`)).toBe(commit);
  }
});

test("a restarted agent takes over from its old self and keeps what is staged, but not from one at work", async () => {
  const world = await makeWorld();
  const old = await world.handoff("again");
  const reborn = (...args) =>
    world.run("builder", [...args, "--json"], { env: { XDG_STATE_HOME: join(world.dir, "nothing saved") } });
  expect((await reborn("claim", "again")).stdout).toContain("idempotency_key_reserved");
  expect(codesOf(await reborn("claim", "again", "--takeover"))).toEqual(["holder_active"]);
  const { commit } = await world.push(old, { "src/a.js": "1" });
  expect((await reborn("claim", "again", "--takeover", "--clone", "new")).json).toMatchObject({
    claim: { epoch: 2 },
    brief: { effects: [{ state: "staged" }] },
  });
  const again = await world.run("builder", ["claim", "again", "--takeover", "--clone", "newer"], {
    env: { XDG_STATE_HOME: join(world.dir, "nothing saved") },
  });
  expect(again.stdout).toContain("A push is staged, and another would replace it.");
  expect((await world.push(old, { "src/a.js": "2" })).stderr).toContain("claim_token_invalid");
  await world.must("owner", "approve", "again", "--commit", commit);
  expect([(await reborn("wait", "again")).code, await world.tip("agent/again")]).toEqual([0, commit]);
});

test("an agent passes work on only within a handoff that it holds, and cancelling that stops the children", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.handoff("parent", "--expires", "1d");
  const pass = (key, ...flags) => world.ask("builder", "send", "tester", key, "--key", key, ...flags);
  const within = ["--parent", "parent", "--push", "origin:agent/parent"];
  expect(codesOf(await pass("untrusted", ...within))).toEqual(["sender_not_trusted"]);
  await world.editRegistry(({ policy }) => {
    policy.trusted_senders.push("builder");
    policy.exclusive_paths = true;
  });
  expect(codesOf(await pass("orphan"))).toEqual(["parent_required"]);
  const excesses = {
    paths: ["--paths", "**"],
    expiry: ["--expires", "2d"],
    budget: ["--usd", "26"],
    targets: ["--push", "origin:agent/other"],
  };
  for (const [what, flags] of Object.entries(excesses)) {
    expect((await pass(what, ...within, ...flags)).json.reasons).toMatchObject([
      { code: "exceeds_parent", message: expect.stringContaining(what) },
    ]);
  }
  const stranger = await world.run("builder", ["send", "tester", "x", ...within, "--json"], {
    env: { XDG_STATE_HOME: join(world.dir, "other") },
  });
  expect(codesOf(stranger)).toEqual(["claim_token_required"]);

  expect((await pass("child", ...within, "--paths", "src/deep/**")).code).toBe(0);
  const { checkout } = await world.must("tester", "claim", "child", "--clone", "child");
  const { commit, stderr } = await world.push(checkout.dir, { "src/deep/a.js": "1" });
  expect(stderr).toContain("waiting for approval by owner");
  await world.must("owner", "cancel", "parent");
  expect(await world.stateOf("child")).toBe("closed");
  expect((await world.ask("owner", "approve", "child", "--commit", commit)).code).toBe(2);
  expect((await tryGit(checkout.dir, ["push"])).stderr).toContain("operation_ended");
  expect(await world.tip("agent/parent")).toBeUndefined();
});

test("a child is bound by its parent's terms and its parent's receiver's policy as they are at commit", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.editRegistry(({ policy, agents }) => {
    policy.trusted_senders.push("builder");
    agents.builder.policy.forbidden_paths = ["src/secret.js"];
  });
  await world.handoff("parent");
  await world.must(
    "builder",
    "send",
    "tester",
    "child",
    "--key",
    "child",
    "--parent",
    "parent",
    "--push",
    "origin:agent/parent",
  );
  const { checkout } = await world.must("tester", "claim", "child", "--clone", "child");
  expect((await world.push(checkout.dir, { "src/secret.js": "1" })).stderr).toContain("path_forbidden");
  await git(checkout.dir, "reset", "--quiet", "--hard", "HEAD~");
  await world.must("owner", "amend", "parent", "--paths", "docs/**");
  expect((await world.push(checkout.dir, { "src/a.js": "1" })).stderr).toContain("exceeds_parent");
});

test("a pinned input that changes on the base refuses the push, until the sender pins it again", async () => {
  const world = await makeWorld();
  expect(
    codesOf(
      await world.ask("owner", "send", "builder", "x", "--push", "origin:agent/x", "--input", "SPEC.md"),
    ),
  ).toEqual(["artifact_missing"]);
  const work = await world.handoff("stale", "--input", "README.md");
  const { commit } = await world.push(work, { "src/a.js": "1" });
  await world.moveUpstream("main", { "README.md": "A new specification" });
  const refused = await world.run("owner", ["approve", "stale", "--commit", commit]);
  expect(refused).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/artifact_hash_mismatch[\s\S]*waybill amend stale --input/),
  });
  await world.must("owner", "amend", "stale", "--input", "README.md");
  await tryGit(work, ["push"]);
  await world.must("owner", "approve", "stale", "--commit", commit);
});

test("a child's stale input is pinned again by the parent's sender, and then by its own", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));
  await world.handoff("parent", "--input", "README.md");
  await world.must(
    "builder",
    "send",
    "tester",
    "child",
    "--key",
    "child",
    "--parent",
    "parent",
    "--push",
    "origin:agent/parent",
  );
  const { checkout } = await world.must("tester", "claim", "child", "--clone", "child");
  await world.moveUpstream("main", { "README.md": "A new specification" });
  const repin = (name, key) => world.run(name, ["amend", key, "--input", "README.md"]);
  expect((await repin("builder", "child")).stderr).toContain(
    "have owner run: waybill amend --input PATH parent",
  );
  await repin("owner", "parent");
  expect((await world.push(checkout.dir, { "src/a.js": "1" })).stderr).toContain(
    "waybill amend child --input",
  );
  await repin("builder", "child");
  await land(world, "child", checkout.dir, { "src/a.js": "2" });
});

test("a team: a remote with its own branches and approvers, and a reviewer whose key never leaves their machine", async () => {
  const world = await makeWorld();
  const { code } = await world.must("owner", "invite", "reviewer", "--human");
  const laptop = join(world.dir, "laptop");
  mkdirSync(laptop);
  const reviewer = (...args) =>
    waybill([...args, "--json"], { env: { HOME: laptop, WAYBILL_PASSPHRASE: "their own" } });
  expect((await reviewer("join", code, "--url", world.broker.url)).code).toBe(0);
  expect(
    (await reviewer("join", code, "--url", world.broker.url, "--out", join(laptop, "again.json"))).json.error
      .code,
  ).toBe("unauthorized");
  expect([existsSync(world.identityOf("reviewer")), (await reviewer("whoami")).json.role]).toEqual([
    false,
    "human",
  ]);

  const docs = await makeRepository({ name: "docs" });
  await world.must(
    "owner",
    "remote",
    "add",
    "docs",
    docs.bare,
    "--branches",
    "agent/docs/**",
    "--approver",
    "reviewer",
    "--home",
    world.home,
  );
  expect(codesOf(await world.ask("owner", "send", "builder", "x", "--push", "docs:agent/x"))).toEqual([
    "branch_not_allowed",
  ]);
  const work = await world.handoff("manual", "--push", "docs:agent/docs/manual", "--pushes", "2");
  const { commit, stderr } = await world.push(work, { "src/a.js": "1" });
  expect(stderr).toContain("waiting for approval by reviewer");
  for (const args of [
    ["approve", "manual", "--commit", commit],
    ["send", "builder", "early", "--push", "docs:agent/docs/early", "--paths", "**", "--approve"],
  ]) {
    expect(await world.run("owner", args)).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("by owner does not count for this target: reviewer must approve"),
    });
  }
  await expect(world.show("early")).rejects.toMatchObject({ code: "operation_unknown" });
  expect(
    codesOf(await world.ask("owner", "grant", "builder", "--push", "docs:agent/docs/*", "--paths", "**")),
  ).toEqual(["approver_not_trusted"]);
  expect((await reviewer("approve", "manual", "--commit", commit)).json.decision).toBe("EXECUTED");
  expect(await git(docs.bare, "rev-parse", "agent/docs/manual")).toBe(commit);

  for (const args of [
    ["release", "manual", "--force"],
    ["reconcile", "manual"],
    ["agent", "revoke", "builder"],
    ["invite", "friend"],
    ["hold"],
  ]) {
    expect(codesOf(await reviewer(...args)), args[0]).toEqual(["not_permitted"]);
  }
  await world.must("owner", "remote", "remove", "docs", "--home", world.home);
  await commitFiles(work, { "src/a.js": "2" });
  expect((await tryGit(work, ["push"])).stderr).toContain("remote_unknown");
});
