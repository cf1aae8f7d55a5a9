import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { signedApproval } from "../../../src/client/approve.ts";
import { faultyLink, listen } from "../../support/faults.ts";
import { git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

async function land(world, key, work, files) {
  const { commit } = await world.push(work, files);
  await world.must("owner", "approve", key, "--commit", commit);
  return commit;
}

/** What a person signs after reading, not yet handed in. */
async function readAndSign(world, key, name = "owner") {
  const client = world.client(name);
  const { from, to, proposals } = await client.call("review", { key });
  return signedApproval(client, { idempotency_key: key, from, to }, proposals[0].approval);
}

test("a repeated push is called landed only while the branch is at exactly that commit", async () => {
  const world = await makeWorld();
  const work = await world.handoff("job", "--pushes", "3", "--no-rewrite");
  const first = await land(world, "job", work, { "src/a.txt": "a" });
  const second = await land(world, "job", work, { "src/b.txt": "b" });

  expect((await world.ask("builder", "wait", "job")).json.result).toBe("done");

  const backwards = await tryGit(work, ["push", "--force", "origin", `${first}:refs/heads/agent/job`]);
  expect(backwards.code).not.toBe(0);
  expect(backwards.stderr).toContain("rewrite_not_allowed");
  expect(await world.tip("agent/job")).toBe(second);

  await git(world.repo.bare, "update-ref", "-d", "refs/heads/agent/job");
  const waited = await world.run("builder", ["wait", "job"]);
  expect([waited.code, waited.stdout]).toEqual([2, expect.stringContaining("effect_undone")]);
  expect(waited.stdout).not.toContain("Landed");
  expect(codesOf(await world.ask("owner", "approve", "job", "--commit", second))).toEqual(["effect_undone"]);

  expect((await tryGit(work, ["push"])).stderr).toContain("Staged");
  await world.must("owner", "approve", "job", "--commit", second);
  expect(await world.tip("agent/job")).toBe(second);
});

test("an approval under a hold is kept, says how to withdraw it, and is listed by resume", async () => {
  const world = await makeWorld();
  const works = [await world.handoff("wanted"), await world.handoff("withdrawn")];
  const [wanted, withdrawn] = await Promise.all(works.map((work) => world.push(work, { "src/a.txt": "a" })));
  await world.must("owner", "hold");
  const approved = await world.run("owner", ["approve", "wanted", "--commit", wanted.commit]);
  expect(approved.code).toBe(3);
  expect(approved.stdout).toMatch(
    /waiting for the end of the hold by owner[\s\S]*waybill deny --reason TEXT wanted/,
  );
  expect((await tryGit(works[0], ["push"])).stderr).toMatch(/Staged[\s\S]*the end of the hold/);
  expect((await world.ask("owner", "approve", "withdrawn", "--commit", withdrawn.commit)).json.result).toBe(
    "kept",
  );
  await world.must("owner", "deny", "withdrawn", "--reason", "Not after all");

  const listed = [{ key: "wanted", pins: { commit: wanted.commit } }];
  expect((await world.must("owner", "resume", "--dry-run")).going_out).toMatchObject(listed);
  expect(await world.tip("agent/wanted")).toBeUndefined();
  expect((await world.must("owner", "resume")).going_out).toMatchObject(listed);
  await world.reaches("wanted", "verified");
  expect(await world.tip("agent/withdrawn")).toBeUndefined();
});

test("an approval is kept while the upstream is cut off, however often it is given", async () => {
  const link = faultyLink();
  const world = await makeWorld({ via: link.via });
  const { commit } = await world.push(await world.handoff("job"), { "src/a.txt": "a" });
  const approval = await readAndSign(world, "job");
  link.isDown = true;
  expect(await world.ask("owner", "approve", "job", "--commit", commit)).toMatchObject({
    code: 2,
    json: { still_kept: [{ waiting_for: "approval:owner" }] },
  });
  expect(await world.client("owner").call("approve", { key: "job", approval })).toMatchObject({
    result: "kept",
    waiting_for: "retry:remote_unreachable",
  });
  expect((await world.ask("owner", "approve", "job", "--commit", commit)).code).toBe(3);
  link.isDown = false;
  await world.reaches("job", "verified");
});

test("an approval that was refused lands nothing when the same push comes again", async () => {
  const world = await makeWorld();
  const work = await world.handoff("job");
  const { commit } = await world.push(work, { "src/a.txt": "a" });
  const approval = await readAndSign(world, "job");
  await world.moveUpstream("agent/job", { "other.txt": "x" });
  const handIn = () => world.client("owner").call("approve", { key: "job", approval });
  expect((await handIn()).result).toBe("refused");
  await git(world.repo.bare, "update-ref", "-d", "refs/heads/agent/job");
  expect((await tryGit(work, ["push"])).stderr).toContain("Staged");
  expect(codesOf(await handIn())).toEqual(["approval_duplicate"]);
  await world.must("owner", "approve", "job", "--commit", commit);
});

test("approvals lapse when their remote is pointed at another repository", async () => {
  const world = await makeWorld();
  const reviewed = await world.handoff("reviewed");
  const upFront = await world.handoff("up-front", "--approve");
  const { commit } = await world.push(reviewed, { "src/a.txt": "a" });
  await world.must("owner", "hold");
  expect((await world.ask("owner", "approve", "reviewed", "--commit", commit)).code).toBe(3);
  const other = join(world.dir, "other.git");
  await git(world.dir, "clone", "--quiet", "--bare", world.repo.bare, other);
  world.configure({ remotes: { origin: { url: other } } });
  await world.must("owner", "resume");

  const { notice } = await eventually(async () => {
    const detail = await world.show("reviewed");
    return !detail.staged && detail;
  });
  expect(codesOf(notice)).toEqual(["target_changed"]);
  expect((await tryGit(reviewed, ["push"])).stderr).toContain("Staged");
  expect((await world.push(upFront, { "src/b.txt": "b" })).stderr).toContain("Staged");
  expect(await git(other, "for-each-ref", "refs/heads/agent")).toBe("");
  await world.must("owner", "approve", "reviewed", "--commit", commit);
  expect(await git(other, "rev-parse", "agent/reviewed")).toBe(commit);
});

test("a send is refused, and leaves nothing, if the broker could not do all of it", async () => {
  const world = await makeWorld({ humans: ["owner", "alice"] });
  const send = (...flags) =>
    world.ask("owner", "send", "builder", "Do it", "--key", "job", "--push", "origin:agent/job", ...flags);
  const unknown = await send("--action", "nosuch:open");
  expect(unknown.json.reasons).toMatchObject([
    { code: "effect_type_unknown", message: expect.stringContaining("nosuch") },
  ]);
  await world.editRegistry((registry) => {
    registry.policy.trusted_approvers = ["alice"];
  });
  expect(codesOf(await send("--paths", "src/**", "--approve"))).toEqual(["approver_not_trusted"]);
  expect((await world.client("owner").call("status", {})).operations).toEqual([]);

  expect((await send()).code).toBe(0);
  await world.must("owner", "cancel", "job");
  expect(codesOf(await send())).toEqual(["operation_ended"]);
});

test("work with no packet frees what waits for it, and an agent cannot take an awaited key", async () => {
  const world = await makeWorld();
  const work = await world.handoff("second", "--after", "first", "--approve");
  expect(codesOf(await world.ask("builder", "report", "first", "delegated", "--to", "builder"))).toEqual([
    "key_in_use",
  ]);
  const { commit, stderr } = await world.push(work, { "src/a.txt": "a" });
  expect(stderr).toContain("waiting for first to complete");
  await world.must("owner", "report", "first", "delegated", "--to", "builder");
  await world.must("builder", "report", "first", "accepted");
  await world.must("owner", "report", "first", "outcome_verified");
  await world.reaches("second", "verified");
  expect(await world.tip("agent/second")).toBe(commit);

  const later = await world.handoff("third", "--after", "first", "--approve");
  expect((await world.push(later, { "src/b.txt": "b" })).code).toBe(0);
});

test("an answer goes only to the question that it names", async () => {
  const world = await makeWorld();
  await world.handoff("job");
  await world.must("builder", "ask", "job", "May I edit the docs?");
  const first = (await world.show("job")).question.id;
  await world.must("builder", "ask", "job", "May I drop the database?");
  for (const naming of [[], ["--question", String(first)]])
    expect(codesOf(await world.ask("owner", "answer", "job", "Yes", ...naming))).toEqual([
      "question_changed",
    ]);
  await world.must(
    "owner",
    "answer",
    "job",
    "No",
    "--question",
    String((await world.show("job")).question.id),
  );
  expect((await world.run("builder", ["wait", "job"])).stdout).toMatch(
    /drop the database\?\nAnswered by owner:\n {2}\| No/,
  );

  await world.must("builder", "ask", "job", "May I stop?");
  expect(codesOf(await world.ask("owner", "answer", "job", "No"))).toEqual(["question_changed"]);
  await world.must("owner", "answer", "job", "Yes, stop");
});

test("receipts name who signed an approval or a grant, whoever handed it in", async () => {
  const world = await makeWorld({ humans: ["owner", "alice"] });
  const work = await world.handoff("job", "--pushes", "2");
  await world.push(work, { "src/a.txt": "a" });
  await world
    .client("owner")
    .call("approve", { key: "job", approval: await readAndSign(world, "job", "alice") });
  await world.must("alice", "grant", "builder", "--push", "origin:agent/**", "--paths", "src/**");
  expect((await world.push(work, { "src/b.txt": "b" })).code).toBe(0);
  const receipts = await world.receipts();
  expect(receipts.find(({ kind }) => kind === "approval")).toMatchObject({
    actor: "alice",
    handed_in_by: "owner",
  });
  expect(receipts.findLast(({ decision }) => decision === "executed").granted_by).toBe("alice");
  expect((await world.run("owner", ["show", "job"])).stdout).toMatch(
    /alice approved[\s\S]*under grant g-\w+ of alice/,
  );
});

test("a packet and an approval that were signed before a restore are void after it", async () => {
  const world = await makeWorld();
  const offline = (...args) => world.run("owner", [...args, "--home", world.home]);
  const known = await world.handoff("known");
  await offline("backup", "backup");
  const lost = await world.handoff("lost");
  await Promise.all([known, lost].map((work) => world.push(work, { "src/a.txt": "a" })));
  const approval = await readAndSign(world, "known");
  const { packet } = await world.show("lost");
  await world.broker.stop();
  expect((await offline("restore", "backup")).code).toBe(0);
  await world.start();
  await world.must("owner", "reconcile", "known", "--not-executed");
  await world.must("owner", "resume", "--registry-confirmed");

  const owner = world.client("owner");
  const files = [{ path: "task.md", base64: btoa("Do lost") }];
  expect(codesOf(await owner.call("send", { packet, files }))).toEqual(["signed_before_restore"]);
  await world.must("builder", "claim", "known", "--clone", "again");
  const again = join(world.dir, "again");
  await git(again, "pull", "--quiet", known, "HEAD");
  await tryGit(again, ["push"]);
  expect(codesOf(await owner.call("approve", { key: "known", approval }))).toEqual(["signed_before_restore"]);
  expect(await world.tip("agent/known")).toBeUndefined();

  await world.must("owner", "amend", "known", "--pushes", "2");
  await world.must("owner", "approve", "known", "--commit", approval.params.commit);
  expect((await world.push(await world.handoff("new", "--approve"), { "src/b.txt": "b" })).code).toBe(0);
});

test("a request whose answer is lost has an unknown outcome, and one that never arrived could not run", async () => {
  const world = await makeWorld();
  await world.handoff("job");
  const swallowing = await listen(async (incoming) => {
    const headers = { authorization: incoming.headers.authorization };
    await fetch(world.broker.url + incoming.url, { method: "POST", headers, body: await buffer(incoming) });
    incoming.socket.destroy();
  });
  const cancelAt = (url) => world.run("owner", ["cancel", "job", "--json"], { env: { WAYBILL_URL: url } });
  expect(await cancelAt(swallowing)).toMatchObject({ code: 4, json: { result: "unknown" } });
  expect(await world.stateOf("job")).toBe("closed");
  await world.broker.stop();
  expect((await cancelAt(world.broker.url)).code).toBe(1);
});

test("a push is not called refused while an earlier send of it, which was given up, may still land", async () => {
  const link = faultyLink();
  const world = await makeWorld({ via: link.via, settings: { limits: { send_deadline: "3s" } } });
  const work = await world.handoff("job");
  const { commit } = await world.push(work, { "src/a.txt": "a" });
  let deliverLate = null;
  link.onPush = ({ forward, cut }) => {
    deliverLate = forward;
    cut();
  };
  await world.ask("owner", "approve", "job", "--commit", commit);
  await eventually(() => deliverLate);
  await world.must("owner", "deny", "job", "--reason", "Not yet");
  await eventually(async () => (await world.ask("owner", "reconcile", "job")).code === 0);

  await tryGit(work, ["push"]);
  link.onPush = ({ fail }) => fail(403);
  const second = await world.ask("owner", "approve", "job", "--commit", commit);
  expect([second.code, codesOf(second)]).toEqual([4, ["push_rejected", "earlier_request_may_land"]]);

  await deliverLate();
  expect(await world.tip("agent/job")).toBe(commit);
});
