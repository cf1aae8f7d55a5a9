// What a forced push, a deletion and a tag may and may not do.
import { describe, expect, test } from "vitest";
import { approveReview, grantPushes } from "../../src/client/index.ts";
import { approveWhatWaits } from "../support/effect-worlds.ts";
import { faultyLink } from "../support/faults.ts";
import { commitFiles, git, tryGit } from "../support/git.ts";
import { approve, cloneFor, land, proposalOf } from "../support/refs.ts";
import { grantTicketless } from "../support/ticketless.ts";
import { codesOf, eventually, makeWorld } from "../support/world.ts";

const tagAt = (world, tag) =>
  git(world.repo.bare, "for-each-ref", "--format=%(objectname)", `refs/tags/${tag}`);
const amend = (work) =>
  git(work, "commit", "--quiet", "--amend", "--allow-empty", "--message", `Reworded ${performance.now()}`);
const flagsOf = ({ flags }) => flags.map(({ name }) => name);

describe("with no ticket", () => {
  test("only an agent's own branch is rewritten or deleted", async () => {
    const world = await makeWorld({ agents: ["builder", "tester"], repository: { files: null } });
    await world.editRegistry(({ policy }) => Object.assign(policy, { allowed_branches: ["**"] }));
    const terms = {
      remote: "origin",
      branches: "**",
      paths: ["**"],
      uses: 50,
      expires: "1d",
      ticketless: true,
    };
    for (const receiver of ["builder", "tester"])
      await grantPushes(world.client("owner"), { ...terms, receiver, review: true, rewrite: true });
    const agent = await cloneFor(world);
    async function refusals(who, branch) {
      const before = await world.tip(branch);
      await who.git("fetch", "--quiet");
      await who.git("switch", "--quiet", "--detach", `origin/${branch}`);
      await amend(who.dir);
      const pushes = [
        await who.push("--force", "origin", `HEAD:${branch}`),
        await who.push("origin", `:${branch}`),
      ];
      expect(await world.tip(branch)).toBe(before);
      for (const { stderr } of pushes) expect(stderr).toContain("(not_own_branch)");
      return pushes[0].stderr;
    }

    // The broker creates even the default branch for it here.
    await agent.commit({ "README.md": "# Project\n" });
    await agent.git("commit", "--quiet", "--allow-empty", "--message", "Second");
    await agent.push("origin", "HEAD:refs/heads/main");
    await land(world, "main");
    const advice = await refusals(agent, "main");
    expect(advice).toContain("main is the default branch");
    expect(advice).not.toContain("git pull");

    await git(world.repo.bare, "branch", "theirs", "main");
    await refusals(agent, "theirs");

    await agent.branch("mine", { "a.txt": "a\n" });
    await agent.push();
    await land(world, "mine");
    await refusals(await cloneFor(world, { agent: "tester" }), "mine");

    // It is merged and deleted, and somebody else starts a branch of the same name.
    await git(world.repo.bare, "branch", "--force", "main", "mine");
    await world.moveUpstream("mine", { "b.txt": "b\n" });
    await refusals(agent, "mine");
  });

  test("a rewrite is reviewed by what it drops, and never lands over a commit that came after the review", async () => {
    const world = await makeWorld();
    await grantTicketless(world);
    const agent = await cloneFor(world);
    await agent.branch("agent/a", { "src/a.js": "one\n" });
    const reviewed = await agent.commit({ "AGENTS.md": "Be careful.\n" }, "Add instructions");
    await agent.push();
    await land(world, "agent/a");

    // The grant covers a rewrite of the agent's own commits, unless what it drops needed a person.
    await agent.wait("agent/a");
    await agent.commit({ "src/b.js": "two\n" });
    await agent.git("push");
    await amend(agent.dir);
    await agent.git("push", "--force-with-lease");
    await agent.git("reset", "--hard", `${reviewed}^`);
    await agent.push("--force-with-lease");
    expect(flagsOf(await proposalOf(world, "agent/a"))).toEqual(
      expect.arrayContaining(["review_paths", "rewrite"]),
    );

    const owner = world.client("owner");
    const review = await owner.call("review", { key: "agent/a" });
    const theirs = await world.moveUpstream("agent/a", { "src/theirs.js": "theirs\n" });
    const [late] = await approveReview(owner, review);
    expect(codesOf(late)).toEqual(["non_fast_forward"]);
    expect(late.reasons[0].message).toContain("git cherry-pick");
    expect(await world.tip("agent/a")).toBe(theirs);

    // A push on top of their commit does not make it the agent's.
    await agent.git("pull", "--quiet", "--ff-only");
    await agent.commit({ "src/c.js": "three\n" });
    await agent.push();
    await land(world, "agent/a");
    await agent.git("reset", "--hard", reviewed);
    await agent.push("--force");
    const byCommit = await world.ask("owner", "approve", "agent/a", "--commit", reviewed);
    expect(byCommit.json.reasons[0].message).toContain("--digest");
    const [digest] = /\w{64}/.exec(byCommit.json.reasons[0].message);
    expect((await world.ask("owner", "review", "agent/a")).json.digest).toBe(digest);
    expect((await world.run("owner", ["review", "agent/a"])).stdout).toContain(
      `waybill approve --digest ${digest} ${review.key}`,
    );
    const { review: text, code } = await approveWhatWaits(world, "agent/a");
    expect(text).toContain("It drops 1 commit that this agent did not push");
    expect(text.match(/Warning, this agent did not push it:\n +\w+/g)).toEqual([
      expect.stringContaining(theirs.slice(0, 12)),
    ]);
    expect(text).toMatch(/between the two versions[\s\S]*src\/theirs.js deleted/);
    expect([code, await world.tip("agent/a")]).toEqual([0, reviewed]);

    expect((await agent.push("origin", "--delete", "agent/a")).stderr).toContain(
      "Staged the deletion of origin:agent/a",
    );
    expect((await approveWhatWaits(world, "agent/a")).code).toBe(0);
    await agent.git("update-ref", "refs/remotes/origin/agent/a", reviewed);
    expect((await agent.wait("agent/a")).code).toBe(0);
    expect(await agent.git("branch", "--remotes", "--list", "origin/agent/*")).toBe("");
    const { effect } = (await world.receipts()).findLast(({ decision }) => decision === "executed");
    expect(effect).toMatchObject({ commit: "0".repeat(40), expected_old: reviewed });
  });

  test("a grant without the fields allows no rewrite, deletion or tag, and names are checked before review", async () => {
    const world = await makeWorld();
    await grantTicketless(world, "--no-rewrite");
    const agent = await cloneFor(world);
    await agent.git("push", "origin", "HEAD:refs/heads/agent/dep");
    expect(await world.tip("agent/dep")).toBe(world.repo.head);
    expect((await agent.push("origin", "HEAD:refs/heads/agent/dep/one")).stderr).toContain(
      "(ref_name_taken)",
    );

    await agent.branch("agent/a/b", { "src/a.js": "one\n" });
    await agent.git("tag", "--annotate", "--message", "One", "v1");
    const both = await agent.push("--follow-tags");
    expect(both.stderr).toMatch(/\[new branch\] +agent\/a\/b/);
    expect(both.stderr).toContain("v1 -> v1 (exceeds_grant)");
    expect((await agent.push("origin", "HEAD:refs/heads/agent/a")).stderr).toContain("(ref_name_taken)");
    await amend(agent.dir);
    expect((await agent.push("--force")).stderr).toContain("(rewrite_not_allowed)");
    expect((await agent.push("origin", ":agent/a/b")).stderr).toContain("(rewrite_not_allowed)");
    const atomic = await agent.push(
      "--atomic",
      "origin",
      "HEAD:refs/heads/agent/x",
      "HEAD:refs/heads/agent/y",
    );
    expect(atomic.stderr).toContain("without --atomic");
    expect(await world.tip("agent/x")).toBeUndefined();
  });

  test("a tag is always reviewed, is only created, and brings no commit with it", async () => {
    const world = await makeWorld();
    await grantTicketless(world, "--tags");
    await git(world.repo.work, "tag", "--annotate", "--message", "Old", "v0");
    await git(world.repo.work, "push", "--quiet", "origin", "v0");
    const agent = await cloneFor(world);
    const refusalOf = async (...args) =>
      /\((\w+)\)$/m.exec((await agent.push("origin", ...args)).stderr)?.[1];
    const old = await tagAt(world, "v0");

    const unpushed = await agent.branch("agent/a", { "AGENTS.md": "Be careful.\n" });
    await agent.git("tag", "--force", "v0");
    expect(await refusalOf("--force", "v0")).toBe("tag_exists");
    expect(await refusalOf(":refs/tags/v0")).toBe("tag_exists");
    expect(await refusalOf("HEAD:refs/tags/v1")).toBe("tagged_commit_missing");
    expect(await refusalOf("origin/main:refs/tags/main")).toBe("ref_name_taken");
    expect(await refusalOf("origin/main:refs/tags/v0/x")).toBe("ref_name_taken");
    expect(await refusalOf("origin/main^{tree}:refs/tags/tree")).toBe("bad_tag");
    await agent.git("tag", "--annotate", "--message", `Use ghp_${"a1B2c3".repeat(6)}`, "leak", "origin/main");
    expect((await agent.push("origin", "leak")).stderr).toMatch(/secret_found.*the tag's message/);
    await agent.git("tag", "--delete", "leak", "v0");

    // It ends with the push that it waits for.
    await agent.git("tag", "--annotate", "--message", "One", "v1");
    await agent.push("--follow-tags");
    expect((await approve(world, "v1")).waiting_for).toMatch(/^landing:/);
    await world.must("owner", "deny", "agent/a", "--reason", "No");
    expect((await agent.wait("v1")).stdout).toContain("tagged_commit_missing");
    expect((await tryGit(world.repo.bare, ["cat-file", "-e", unpushed])).code).not.toBe(0);

    // Somebody else makes it between the review and the approval.
    await agent.push("origin", "origin/main:refs/tags/v2");
    const owner = world.client("owner");
    const review = await owner.call("review", { key: "v2" });
    expect(review.proposals[0].description).toMatchObject({ text: null, place: "default_branch" });
    await git(world.repo.bare, "update-ref", "refs/tags/v2", await world.moveUpstream("main", { x: "x" }));
    expect(codesOf((await approveReview(owner, review))[0])).toEqual(["tag_exists"]);
    expect([await tagAt(world, "v0"), await tagAt(world, "v2")]).toEqual([old, await world.tip("main")]);
  });

  test("a lost push backwards is not taken for done, and the tip that it expects is not brought back", async () => {
    const link = faultyLink();
    const world = await makeWorld({ via: link.via, settings: { limits: { send_deadline: "3s" } } });
    await grantTicketless(world);
    const agent = await cloneFor(world);
    const first = await agent.branch("agent/a", { "src/a.js": "one\n" });
    const second = await agent.commit({ "src/a.js": "two\n" });
    await agent.git("push");

    let arrive: () => Promise<unknown>;
    link.onPush = ({ forward, cut }) => {
      arrive = forward;
      cut();
    };
    expect((await agent.push("--force", "origin", `${first}:agent/a`)).stderr).toContain("outcome unknown");
    await eventually(
      async () => (await world.client("owner").call("reconcile", { key: "agent/a" })).decision === "RECORDED",
    );
    const third = await agent.commit({ "src/a.js": "three\n" });
    await agent.git("push");
    expect((await agent.push("--force", "origin", `${second}:agent/a`)).stderr).toContain(
      "(earlier_try_may_land)",
    );
    await arrive();
    expect(await world.tip("agent/a")).toBe(third);
  });
});

describe("with a ticket", () => {
  test("after a staged push has landed, an amendment is forced with a lease, and one review covers its tag", async () => {
    const world = await makeWorld();
    const work = await world.handoff("release", "--pushes", "3", "--tag", "v1.*");
    await world.push(work, { "src/a.js": "one\n" });
    for (const catchUp of [() => world.run("builder", ["wait"], { cwd: work }), () => git(work, "fetch")]) {
      await world.must("owner", "approve", "release", "--commit", await git(work, "rev-parse", "HEAD"));
      await catchUp();
      await amend(work);
      expect((await tryGit(work, ["push", "--force-with-lease"])).stderr).toContain("(staged: waiting");
    }
    for (const tag of ["v1.0", "v2.0"]) await git(work, "tag", "--annotate", "--message", tag, tag);
    const { stderr } = await tryGit(work, ["push", "--force-with-lease", "--follow-tags"]);
    expect(stderr).toContain("v1.0 -> v1.0 (staged: waiting");
    expect(stderr).toContain("v2.0 -> v2.0 (effect_not_planned)");
    expect((await approveWhatWaits(world, "release")).code).toBe(0);
    expect(await world.tip("agent/release")).toBe(await git(work, "rev-parse", "HEAD"));
    expect(await tagAt(world, "v1.0")).toBe(await git(work, "rev-parse", "v1.0"));
    await world.reaches("release", "verified");
  });

  test("work that only tags gets a clone, and a path as the upstream takes a tag, a rewrite and a deletion", async () => {
    const world = await makeWorld();
    world.configure({ remotes: { origin: { url: world.repo.bare } } });
    await world.restart();
    await world.must("owner", "send", "builder", "Release", "--key", "release", "--tag", "origin:v*");
    const { dir } = (await world.must("builder", "claim", "release", "--clone", "release")).checkout;
    await git(dir, "tag", "--annotate", "--message", "One", "v1");
    await tryGit(dir, ["push", "origin", "v1"]);
    await land(world, "release");
    expect(await tagAt(world, "v1")).toBe(await git(dir, "rev-parse", "v1"));
    await git(dir, "push", "origin", "v1");

    const work = await world.handoff("job", "--pushes", "3", "--approve");
    await world.push(work, { "src/a.js": "one\n" });
    await amend(work);
    await tryGit(work, ["push", "--force-with-lease"]);
    await land(world, "job");
    expect(await world.tip("agent/job")).toBe(await git(work, "rev-parse", "HEAD"));
    await tryGit(work, ["push", "origin", "--delete", "agent/job"]);
    await land(world, "job");
    expect(await world.tip("agent/job")).toBeUndefined();
  });

  test("a rewrite needs its signed field, keeps to the scope with what it drops, and no up-front approval covers it", async () => {
    const world = await makeWorld();
    const first = await world.handoff("first", "--push", "origin:agent/a", "--paths", "**", "--approve");
    await commitFiles(first, { "docs/a.md": "docs\n" });
    const { commit } = await world.push(first, { "src/a.js": "one\n" });
    const again = (key, ...flags) => world.handoff(key, "--push", "origin:agent/a", ...flags);
    const force = async (work, source) =>
      (await tryGit(work, ["push", "--force", "origin", `${source}:agent/a`])).stderr;

    expect(await force(await again("closed", "--no-rewrite"), "HEAD^")).toContain("(rewrite_not_allowed)");
    // A grant that was signed without the field does not cover it either.
    await world.must(
      "owner",
      "grant",
      "builder",
      "--push",
      "origin:agent/**",
      "--paths",
      "**",
      "--no-rewrite",
    );
    const work = await again("open", "--approve");
    expect(await force(work, "HEAD~2")).toMatch(/path_outside_scope.*docs\/a.md/);
    expect(await force(work, "HEAD^")).toContain("(staged: waiting for approval");
    expect(await world.tip("agent/a")).toBe(commit);
    await land(world, "open");
    expect(await world.tip("agent/a")).toBe(await git(work, "rev-parse", "HEAD^"));
  });
});
