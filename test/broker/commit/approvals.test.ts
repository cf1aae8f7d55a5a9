import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { signedApproval } from "../../../src/client/approve.ts";
import { approveReview } from "../../../src/client/index.ts";
import { faultyLink } from "../../support/faults.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";

async function staged(world, key, ...flags) {
  const work = await world.handoff(key, ...flags);
  const { commit, stderr } = await world.push(work, { "src/a.js": key });
  expect(stderr).toContain("staged: waiting");
  return { work, commit };
}

test("a request outlives the broker and its mirrors, and expired reads differently from unknown", async () => {
  const world = await makeWorld();
  const { commit } = await staged(world, "kept");
  const brief = await staged(world, "brief");
  await world.must("owner", "amend", "brief", "--expires", "8s");
  // A stage is judged again under its new terms, and one that is judged after they expire goes back to its agent.
  await eventually(async () => {
    const lines = await world.client("owner").receipts({ key: "brief" });
    return JSON.parse((await text(lines)).trim().split("\n").at(-1)).decision === "staged";
  });
  await world.broker.stop("SIGKILL");
  await git(world.dir, "-c", "alias.wipe=!rm -rf H/cache", "wipe");
  await world.start();

  expect((await world.ask("owner", "approve", "kept", "--commit", commit)).json.decision).toBe("EXECUTED");
  expect((await world.ask("owner", "approve", "kept", "--commit", commit)).code).toBe(0);
  await world.reaches("brief", "uncertain");
  expect(codesOf(await world.ask("owner", "approve", "brief", "--commit", brief.commit))).toEqual([
    "handoff_expired",
  ]);
  expect(codesOf(await world.ask("owner", "approve", "other", "--commit", commit))).toEqual([
    "operation_unknown",
  ]);
  await world.must("owner", "amend", "brief", "--expires", "1h");
  expect((await tryGit(join(world.dir, "brief"), ["push"])).stderr).toContain("Staged");
  expect((await world.ask("owner", "approve", "brief", "--commit", brief.commit)).json.decision).toBe(
    "EXECUTED",
  );
});

test("approving the commit that was read lands nothing once another has been pushed", async () => {
  const world = await makeWorld();
  const { work, commit: first } = await staged(world, "swap");
  const owner = world.client("owner");
  const review = await owner.call("review", { key: "swap" });
  const { commit: second } = await world.push(work, { "src/a.js": "something else" });

  expect((await approveReview(owner, review)).map(codesOf)).toEqual([["proposal_changed"]]);
  expect(codesOf(await world.ask("owner", "approve", "swap", "--commit", first))).toEqual([
    "proposal_changed",
  ]);
  const approval = await signedApproval(
    owner,
    { idempotency_key: "swap", from: "owner", to: "builder" },
    review.proposals[0].approval,
  );
  expect((await owner.call("approve", { key: "swap", approval })).decision).toBe("STAGED");
  expect(await world.tip("agent/swap")).toBeUndefined();
  expect(await world.show("swap")).toMatchObject({
    state: "waiting",
    staged: [{ pins: { commit: second } }],
  });
});

test("a token alone, an agent's own key and another handoff's approval all approve nothing", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await staged(world, "one");
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  const { approval: terms } = (await owner.call("review", { key: "one" })).proposals[0];
  const subject = { idempotency_key: "one", from: "owner", to: "builder" };
  const genuine = await signedApproval(owner, subject, terms);
  const attempts = [
    [owner, { ...genuine, sig: null }, "approval_unsigned"],
    [
      owner,
      { ...genuine, params: { ...genuine.params, commit: "0".repeat(40) } },
      "approval_signature_invalid",
    ],
    [
      owner,
      await signedApproval(owner, { ...subject, idempotency_key: "two" }, terms),
      "approval_signature_invalid",
    ],
    [builder, await signedApproval(builder, subject, terms), "approver_not_trusted"],
    [builder, genuine, "not_permitted"],
    [world.client("tester"), genuine, "operation_unknown"],
  ];
  for (const [client, approval, code] of attempts)
    expect(codesOf(await client.call("approve", { key: "one", approval }))).toEqual([code]);
  expect(await world.tip("agent/one")).toBeUndefined();
  expect((await world.receipts()).filter(({ decision }) => decision === "denied")).toHaveLength(
    attempts.length,
  );
});

test.each([
  [
    "a path becomes forbidden",
    (registry) => registry.policy.forbidden_paths.push("SRC/A.JS"),
    "path_forbidden",
  ],
  [
    "the paths are narrowed",
    (registry) => Object.assign(registry.agents.builder.policy, { allowed_paths: ["docs/**"] }),
    "path_outside_receiver_policy",
  ],
  [
    "the branch is no longer allowed",
    (registry) => Object.assign(registry.policy, { allowed_branches: ["bot/**"] }),
    "branch_not_allowed",
  ],
  [
    "the sender's key is revoked",
    (registry) => Object.assign(registry.agents.sender, { keys: [] }),
    "signature_key_unknown",
  ],
  ["the receiver is revoked", (registry) => delete registry.agents.builder, "unknown_agent:to"],
])("an approved push is refused at commit if %s while it is staged", async (_, narrow, code) => {
  const world = await makeWorld({ humans: ["owner", "sender"], agents: ["builder", "tester"] });
  await world.must("owner", "send", "tester", "First", "--key", "first");
  await world.must(
    "sender",
    "send",
    "builder",
    "Second",
    "--key",
    "second",
    "--push",
    "origin:agent/second",
    "--after",
    "first",
  );
  const { checkout } = await world.must("builder", "claim", "second", "--clone", "work");
  const { commit } = await world.push(checkout.dir, { "src/a.js": "1" });
  expect(await world.ask("owner", "approve", "second", "--commit", commit)).toMatchObject({
    code: 3,
    json: { waiting_for: "dependency:first" },
  });

  await world.editRegistry(narrow);
  await world.must("tester", "claim", "first");
  const { receipt } = await world.must("tester", "complete", "first");
  await world.must("owner", "approve", "first", "--completion", String(receipt));
  const { notice } = await eventually(async () => {
    const second = await world.show("second");
    return !second.staged && second;
  });
  expect(codesOf(notice)).toEqual([code]);
  expect(await world.tip("agent/second")).toBeUndefined();
});

test("an approval stops counting when its approver's key is revoked", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"] });
  const first = await staged(world, "first");
  const second = await staged(world, "second", "--after", "first");
  expect((await world.ask("reviewer", "approve", "second", "--commit", second.commit)).code).toBe(3);
  await world.must("owner", "agent", "revoke", "reviewer");
  await world.must("owner", "approve", "first", "--commit", first.commit);
  await eventually(async () => (await world.show("second")).waiting_for === "approval:owner");
  expect(await world.tip("agent/second")).toBeUndefined();
});

test("a staged push lands by itself once its dependency completes, and git push -o wait hears it", async () => {
  const world = await makeWorld();
  const first = await staged(world, "first");
  const work = await world.handoff("second", "--after", "first", "--approve");
  const waiting = world.push(work, { "src/b.js": "1" }, "-o", "wait");
  await world.reaches("second", "waiting");
  await world.must("owner", "approve", "first", "--commit", first.commit);
  const { code, commit, stderr } = await waiting;
  expect([code, await world.tip("agent/second")], stderr).toEqual([0, commit]);
});

test("a denial reaches the agent, keeps the claim, and voids an approval given up front", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "First", "--key", "first");
  const work = await world.handoff("second", "--after", "first", "--approve");
  const waiting = world.push(work, { "src/b.js": "1" }, "-o", "wait");
  await world.reaches("second", "waiting");
  await world.must("owner", "deny", "second", "--reason", "Use tabs\u001b[2J");
  expect(await waiting).toMatchObject({ code: 1, stderr: expect.stringContaining("Use tabs\\u{1b}[2J") });
  expect(await world.ask("builder", "wait", "second")).toMatchObject({
    code: 2,
    json: { operation: { state: "working", notice: { kind: "denied" } } },
  });
  expect((await world.push(work, { "src/b.js": "2" })).stderr).toContain("waiting for approval");
});

test("an approval given up front holds only on the tip that it saw", async () => {
  const world = await makeWorld();
  const work = await world.handoff("moved", "--approve");
  await world.moveUpstream("agent/moved", { "src/theirs.js": "1" });
  await git(work, "pull", "--quiet", "--no-rebase");
  expect((await world.push(work, { "src/a.js": "1" })).stderr).toContain("staged: waiting for approval");
});

test("an approval made elsewhere that pins less is staged for review, unless policy waives the pins", async () => {
  const world = await makeWorld();
  const { work, commit } = await staged(world, "loose");
  const terms = { action: "push", params: { remote: "origin", branch: "agent/loose" } };
  const subject = { idempotency_key: "loose", from: "owner", to: "builder" };
  writeFileSync(
    join(world.dir, "approval.json"),
    JSON.stringify({ ...subject, ...(await signedApproval(world.client("owner"), subject, terms)) }),
  );
  const handedIn = await world.ask("owner", "approve", "--file", "approval.json");
  expect([handedIn.code, codesOf(handedIn)]).toEqual([
    3,
    ["approval_missing", "approval_commit_missing", "staged"],
  ]);
  await world.editRegistry(({ policy }) => Object.assign(policy, { require_approval_commit_pin: false }));
  expect((await tryGit(work, ["push"])).code).toBe(0);
  expect(await world.tip("agent/loose")).toBe(commit);
});

test("a branch that moves between the inspection and the send is refused, and the remedy works", async () => {
  const link = faultyLink();
  const world = await makeWorld({ via: link.via });
  const { work, commit } = await staged(world, "raced");
  link.onPush = async ({ forward }) => {
    await world.moveUpstream("agent/raced", { "src/theirs.js": "1" });
    (await forward())();
  };
  const refused = await world.ask("owner", "approve", "raced", "--commit", commit);
  expect(codesOf(refused)).toEqual(["non_fast_forward"]);
  expect(refused.json.reasons[0].message).toContain("git pull --no-rebase && git push");
  await git(work, "pull", "--quiet", "--no-rebase", "--no-edit");
  await tryGit(work, ["push"]);
  await world.must("owner", "approve", "raced", "--commit", await git(work, "rev-parse", "HEAD"));
  expect(await git(world.repo.bare, "ls-tree", "--name-only", "agent/raced:src")).toBe(
    "a.js\napp.js\ntheirs.js",
  );
});

test("an upstream's refusal reaches the agent and the operator, and the claim stays usable", async () => {
  const world = await makeWorld();
  const hook = join(world.repo.root, "pre-receive");
  writeFileSync(hook, "#!/bin/sh\necho 'protected branch' >&2\nexit 1\n", { mode: 0o755 });
  await git(world.repo.bare, "config", "core.hooksPath", world.repo.root);
  const work = await world.handoff("guarded", "--approve");
  expect((await world.push(work, { "src/a.js": "1" })).stderr).toMatch(/push_rejected.*protected branch/);
  expect((await world.run("owner", ["show", "guarded"])).stdout).toContain("protected branch");
  await git(world.repo.bare, "config", "--unset", "core.hooksPath");
  expect((await tryGit(work, ["push"])).code).toBe(0);
});

test("an approved push waits out an expired credential, counting its tries across restarts", async () => {
  const world = await makeWorld();
  const { commit } = await staged(world, "lapsed");
  const owner = world.client("owner");
  const review = await owner.call("review", { key: "lapsed" });
  const credential = join(world.home, "credentials/origin/token");
  writeFileSync(credential, "expired");
  expect((await approveReview(owner, review)).map(codesOf)).toEqual([
    ["broker_credentials_missing", "staged"],
  ]);
  await world.restart();
  expect(await world.show("lapsed")).toMatchObject({
    state: "waiting",
    waiting_for: "retry:broker_credentials_missing",
  });
  writeFileSync(credential, `\ufeff${UPSTREAM_TOKEN}\r\n`);
  await world.reaches("lapsed", "verified");
  expect(await world.tip("agent/lapsed")).toBe(commit);
});

test("what is no single commit on the planned branch is refused, with the reason", async () => {
  const world = await makeWorld();
  const work = await world.handoff("shape", "--approve");
  await commitFiles(work, { "src/a.js": "1" });
  await git(work, "tag", "v1");
  const refusals = [
    [["--atomic", "HEAD:refs/heads/agent/shape", "HEAD:refs/heads/agent/other"], "without --atomic"],
    [["HEAD:refs/notes/other"], "neither a branch nor a tag"],
    [["v1"], "no tag v1 on origin is planned"],
    [[":refs/heads/agent/shape"], "the upstream has no branch agent/shape"],
    [["HEAD:refs/heads/agent/other"], "effect_not_planned"],
    [["HEAD:refs/heads/main"], "effect_not_planned"],
  ];
  for (const [refs, text] of refusals) {
    expect(await tryGit(work, ["push", "origin", ...refs])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(text),
    });
  }
  expect(await git(world.repo.bare, "for-each-ref", "--format=%(refname) %(objectname)")).toBe(
    `refs/heads/main ${world.repo.head}`,
  );
});

test("a review shows other people's words as inert text", async () => {
  const world = await makeWorld();
  await world.must(
    "owner",
    "send",
    "builder",
    "Tidy\u001b]0;title\u0007 up",
    "--key",
    "loud",
    "--push",
    "origin:agent/loud",
  );
  const { checkout } = await world.must("builder", "claim", "loud", "--clone", "work");
  await commitFiles(
    checkout.dir,
    { "src/\u001b[31mred é.js": "a\u202eb\rc\u001b[2K\n" },
    "Subject\u001b[1A\n\nLanded on main",
  );
  expect((await tryGit(checkout.dir, ["push"])).stderr).toContain("staged");
  const { stdout } = await world.run("owner", ["review", "loud"]);
  expect(stdout).not.toMatch(/[^\P{C}\n]/u);
  expect(stdout).toContain("src/\\u{1b}[31mred é.js added, +1 -0 [invisible characters]");
  expect(stdout).toContain("  | Landed on main");
  expect(readFileSync(join(checkout.files, "task.md"), "utf8")).toBe("Tidy\u001b]0;title\u0007 up");
});

test("the first branch goes into an empty upstream", async () => {
  const world = await makeWorld({ repository: { files: null } });
  const { commit } = await staged(world, "first");
  await world.must("owner", "approve", "first", "--commit", commit);
  expect(await world.tip("agent/first")).toBe(commit);
});
