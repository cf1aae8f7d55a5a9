import { expect, test } from "vitest";
import { MINUTE } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { SIGNERS, USUAL_RULES } from "./cast.ts";
import { sweep } from "./ending.ts";
import { grant, start } from "./grants.ts";
import { BRANCH, codeOf, KEY, scene, UNREVIEWED } from "./scene.ts";
import { RESULT_FILE } from "./story.ts";

// Interleavings that once broke a promise, and are too rare for a short random run to be sure of.

test("a retry that builds on an abandoned commit is receipted as itself", async () => {
  const { world, target, work, push, asOwner, run, token, end } = await scene(UNREVIEWED);
  const first = target.commit("new", "src/main.ts");
  const second = target.commit(first, "src/main.ts");
  target.nextFates = ["lost"];
  await push(first);
  world.moveClock(MINUTE);
  await asOwner("reconcile");
  target.nextFates = ["late"];
  await push(second);
  while (target.hasDelayed) target.deliverDelayed();
  await run(act.push(world, work, token, second));
  expect(work.executed.get("push").commit).toBe(second);
  await end();
});

test("an abandoned commit that lands late is not mistaken for a retry of its parent", async () => {
  const { world, target, work, push, asOwner, end } = await scene(UNREVIEWED);
  const parent = target.commit("new", "src/main.ts");
  const abandoned = target.commit(parent, "src/main.ts");
  target.nextFates = ["late"];
  await push(abandoned);
  world.moveClock(MINUTE);
  await asOwner("reconcile");
  target.nextFates = ["lost"];
  await push(parent);
  target.deliverDelayed();
  await asOwner("reconcile");
  expect(work.executed.get("push").commit).toBe(abandoned);
  await end();
});

test("of two tries that show, the descendant landed, though a moved base left it fewer new commits", async () => {
  const { world, target, work, push, asOwner, end } = await scene(UNREVIEWED);
  const shared = target.commit(target.commit("new", "src/main.ts"), "src/main.ts");
  const first = target.commit(shared, "src/main.ts");
  const second = target.commit(first, "src/main.ts");
  target.nextFates = ["lost"];
  await push(first);
  world.moveClock(MINUTE);
  await asOwner("reconcile");
  target.commitsOnBase = 2;
  target.nextFates = ["answer_lost"];
  await push(second);
  expect(work.executed.get("push").commit).toBe(second);
  await end();
});

test("work that was started under a grant for review is staged, whatever policy asks", async () => {
  const { world, target, run, end } = await scene(UNREVIEWED);
  const id = await run(
    grant(world, SIGNERS.owner, { receiver: "tester", uses: 1, start: true, review: true }),
  );
  await run(start(world, world.oracle.grants.get(id), { key: "work-2", branch: BRANCH }));
  const work = world.oracle.works.get("work-2");
  const token = await run(act.claim(world, work));
  const answer = await run(act.push(world, work, token, target.commit("new", "src/main.ts")));
  expect(answer.decision).toBe("STAGED");
  await end();
});

test("a try that is given up and lands during the next one's inspection is the only landing", async () => {
  const { world, target, push, end } = await scene(UNREVIEWED);
  const first = target.commit("new", "src/main.ts");
  target.nextFates = ["late"];
  await push(first);
  world.moveClock(MINUTE);
  world.onlyAt = world.processes[0];
  target.meanwhile = async () => {
    world.onlyAt = world.processes[1];
    await world.call("owner", "reconcile", { key: KEY });
    target.deliverDelayed();
  };
  expect(codeOf(await push(target.commit(first, "src/main.ts")))).toBe("effect_already_executed");
  expect(target.tip(BRANCH)).toBe(first);
  await end();
});

test("a parent that is narrowed during its child's inspection stops the push", async () => {
  const { world, target, work, passOn, end } = await scene(UNREVIEWED);
  const child = await passOn();
  target.meanwhile = () => act.amend(world, work, { paths: ["docs/**"] });
  expect(codeOf(await child.push())).toBe("exceeds_parent");
  await end();
});

test("a parent is cancelled while its child's push may land, and the answer names that", async () => {
  const { target, passOn, asOwner, end } = await scene(UNREVIEWED);
  const child = await passOn();
  target.nextFates = ["late"];
  await child.push();
  expect(await asOwner("cancel")).toMatchObject({ result: "done", in_flight: [{ key: "work-2" }] });
  await end();
});

test("work that was rejected and then cancelled stays cancelled", async () => {
  const { world, work, asOwner, run, end } = await scene();
  await asOwner("release", { force: true });
  await run(world.call("builder", "report", { key: KEY, event: "rejected" }));
  await asOwner("cancel");
  expect(await run(act.claim(world, work))).toBeUndefined();
  await end();
});

test("resolving cancelled work does not verify it", async () => {
  const { world, work, token, asOwner, run, end } = await scene(
    {},
    { branch: undefined, expect: RESULT_FILE },
  );
  world.settings.workspace = "workspace";
  await run(act.complete(world, work, token));
  await sweep(world);
  expect(await asOwner("show")).toMatchObject({ cause: "evidence_unreachable" });
  await asOwner("cancel");
  const { receipt } = await asOwner("report", { event: "resolved" });
  await sweep(world);
  expect(world.oracle.chain).toHaveLength(receipt);
  await end();
});

test("the stage of a receiver who was revoked does not land once they are back", async () => {
  const { world, target, work, push, run, end } = await scene();
  await push();
  await run(act.applyRules(world, { ...USUAL_RULES, revoked: ["builder"] }));
  await run(act.applyRules(world, USUAL_RULES));
  await run(act.reviewAndApprove(world, work, SIGNERS.owner));
  expect(target.landings).toEqual([]);
  await end();
});

test("a takeover does not revive the token of a receiver who was revoked", async () => {
  const { world, work, token, run, end } = await scene();
  await run(act.applyRules(world, { ...USUAL_RULES, revoked: ["builder"] }));
  await run(act.applyRules(world, USUAL_RULES));
  expect(await run(act.claim(world, work, { token, takeover: true }))).toBeUndefined();
  expect(await run(act.claim(world, work, { takeover: true }))).toBeDefined();
  await end();
});

test("a parent's stop names what a child that was cancelled before still has in flight", async () => {
  const { target, passOn, asOwner, end } = await scene(UNREVIEWED);
  const child = await passOn();
  target.nextFates = ["late"];
  await child.push();
  await asOwner("cancel", { key: "work-2" });
  expect(await asOwner("cancel")).toMatchObject({ in_flight: [{ key: "work-2" }] });
  await end();
});

test("a try that was given up at the remote's old address does not hide a landing at the new one", async () => {
  const { world, target, push, asOwner, end } = await scene(UNREVIEWED);
  target.nextFates = ["lost"];
  await push();
  world.moveClock(MINUTE);
  await asOwner("reconcile");
  target.repoint();
  expect((await push()).result).toBe("done");
  await end();
});

test("an honoured key lets the same request follow one that may still land, and no other", async () => {
  const { world, target, work, token, run, asOwner, end } = await scene(
    {},
    { branch: undefined, endpoint: "keyed" },
  );
  async function refund(amount) {
    await run(act.refund(world, work, token, amount));
    await run(act.reviewAndApprove(world, work, SIGNERS.owner));
  }
  target.nextFates = ["late", "lost"];
  await refund(10);
  world.moveClock(MINUTE);
  expect((await asOwner("reconcile")).result).toBe("done");
  await refund(20);
  await refund(10);
  target.deliverDelayed();
  expect(target.landings.map(({ amount }) => amount)).toEqual([10]);
  await end();
});

test("reopening work that a late landing ended does not bring back a holder who was released", async () => {
  const { world, target, work, push, asOwner, run, end } = await scene(UNREVIEWED);
  target.nextFates = ["late"];
  await push();
  world.moveClock(MINUTE);
  await asOwner("reconcile");
  await asOwner("release", { force: true });
  target.deliverDelayed();
  world.moveClock(MINUTE);
  await sweep(world);
  expect(work.isVerified).toBe(true);
  await run(act.amend(world, work, { pushes: 2 }));
  expect((await push()).result).toBe("refused");
  await end();
});
