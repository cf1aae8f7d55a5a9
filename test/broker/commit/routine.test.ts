import { expect, test } from "vitest";
import { signGrant } from "../../../src/api/grant-terms.ts";
import { FLAG_RULES } from "../../../src/api/routine.ts";
import { approveReview, signedApproval } from "../../../src/client/approve.ts";
import { DOWN, inTerminal, lacks, PYTHON } from "../../e2e/setup/support.ts";
import { BIN } from "../../support/cli.ts";
import { git } from "../../support/git.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

const grantsIn = async (world) => (await world.client("owner").call("grants", {})).grants;

async function approve(world, key, choices = {}) {
  const owner = world.client("owner");
  return (await approveReview(owner, await owner.call("review", { key }), choices))[0];
}

test("with a ticket, one signature approves a push and lets routine ones follow, until a denial", async () => {
  const world = await makeWorld();
  const owner = world.client("owner");
  const work = await world.handoff("task", "--paths", "**", "--pushes", "9");
  const first = await world.push(work, { "src/a.js": "1" });
  const flags = ["--commit", first.commit, "--and-routine", "--uses", "5"];
  const { grant } = await world.must("owner", "approve", "task", ...flags);
  expect(await grantsIn(world)).toMatchObject([
    { id: grant, branches: "agent/task", uses: 5, used: 0, routine: FLAG_RULES, state: "live" },
  ]);
  expect((await world.push(work, { "src/a.js": "2" })).stderr).toContain("Landed");

  const flagged = await world.push(work, { "package.json": "{}" });
  expect(flagged.stderr).toContain("It needs a review, since it changes dependencies: package.json");
  await owner.call("deny", { key: "task", text: "No new dependencies" });
  await git(work, "reset", "--quiet", "--hard", "HEAD^");
  await world.push(work, { "src/a.js": "3" });
  await approve(world, "task");
  expect((await world.push(work, { "src/a.js": "4" })).stderr).toContain("Staged");

  const again = await approve(world, "task", { routine: {} });
  expect((await world.push(work, { "src/a.js": "5" })).stderr).toContain("Landed");
  await world.moveUpstream("agent/task", { "src/theirs.js": "1" });
  await git(work, "pull", "--quiet");
  expect((await world.push(work, { "src/a.js": "6" })).stderr).toContain("is not on builder's own branch");

  const receipts = await world.receipts();
  const landed = receipts.filter(({ decision }) => decision === "executed");
  expect(landed.map((each) => [each.grant, each.observed.flags])).toEqual(
    [undefined, grant, undefined, undefined, again.grant].map((id) => [id, []]),
  );
  expect(receipts.find(({ decision }) => decision === "granted").grant.sig).toBe(landed[0].approvals[0].sig);
  expect(
    receipts.filter(({ decision }) => decision === "staged").map(({ observed }) => observed.flags),
  ).toEqual([[], ["dependencies"], [], [], ["not_own_branch"]]);
});

test("with no ticket, the grant is for its one branch and its uses, and a refused approval leaves none", async () => {
  const world = await makeWorld();
  const owner = world.client("owner");
  await grantTicketless(world, "--review");
  const agent = await containerOf(world);
  const keyOf = ({ stderr }) => /waybill wait (\S+)/.exec(stderr)[1];

  const key = keyOf(await agent.push("agent/one", { "a.js": "1" }));
  await approve(world, key, { routine: { uses: 1 } });
  const other = keyOf(await agent.push("agent/two", { "a.js": "1" }));
  expect((await agent.push("agent/one", { "a.js": "2" })).stderr).toContain("Landed");
  expect((await agent.push("agent/one", { "a.js": "3" })).stderr).toContain("Staged");

  const review = await owner.call("review", { key: other });
  const [{ approval }] = review.proposals;
  const bounds = { routine_rules: "1", routine_uses: "5", routine_expires_at: "2099-01-01T00:00:00Z" };
  const subject = { ...review, idempotency_key: other };
  const sign = (params) => signedApproval(owner, subject, { ...approval, params });
  const handIn = async (given) => codesOf(await owner.call("approve", { key: other, approval: given }));
  const { commit: _, ...upFront } = approval.params;
  expect(await handIn(await sign({ ...upFront, ...bounds }))).toEqual(["proposal_changed"]);
  for (const wrong of [{ routine_rules: "0" }, { routine_uses: "0" }, { branch: "agent/*" }])
    expect(await handIn(await sign({ ...approval.params, ...bounds, ...wrong }))).toEqual([
      "malformed:params",
    ]);
  const widened = { ...(await sign(approval.params)), params: { ...approval.params, ...bounds } };
  expect(await handIn(widened)).toEqual(["approval_signature_invalid"]);

  await world.moveUpstream("agent/two", { "theirs.js": "1" });
  const [answer] = await approveReview(owner, review, { routine: {} });
  expect(answer.result).toBe("refused");
  expect((await grantsIn(world)).filter(({ routine }) => routine)).toMatchObject([{ branches: "agent/one" }]);
});

test.skipIf(lacks(PYTHON))(
  "the queue shows the flags first, and offers to let routine pushes land",
  async () => {
    const world = await makeWorld();
    const work = await world.handoff("task", "--pushes", "2");
    await world.push(work, { "src/Makefile": "all:\n" });
    const env = { TERM: "xterm", HOME: world.dir, WAYBILL_URL: world.broker.url };
    const command = [process.execPath, BIN, "approve", "--as", world.identityOf("owner")];
    const { answer, exited, screen } = inTerminal(command, { env });
    await answer("let routine pushes to this branch land", DOWN + DOWN);
    expect(await exited, screen()).toBe(0);
    expect(screen()).toMatch(/^task, from.*\s+! It changes build scripts: src\/Makefile/);
    expect(screen()).toContain("Routine pushes to this branch now land with no review: up to 20");
    expect((await world.push(work, { "src/a.js": "1" })).stderr).toContain("Landed");
  },
);

test("a routine grant for many branches stages what is flagged, and a denial leaves its agent the repository", async () => {
  const world = await makeWorld();
  const owner = world.client("owner");
  const id = await grantTicketless(world, "--routine");
  const agent = await containerOf(world);
  expect((await agent.push("agent/one", { "a.js": "1" })).stderr).toContain("Landed");
  const login = ["https://admin", "opensesame@shop.io"].join(":");
  const { stderr } = await agent.push("agent/one", { "a.test.js": login });
  expect(stderr).toContain("It needs a review, since it may hold a secret");
  await approve(world, "agent/one");
  await agent.push("agent/one", { "logo.png": "\0" });
  await owner.call("deny", { key: "agent/one", text: "No pictures" });

  await agent.push("agent/two", { "a.js": "1" });
  await approve(world, "agent/two");
  expect((await agent.push("agent/two", { "a.js": "2" })).stderr).toContain("a denial has ended the routine");
  const [{ used, state, routine_ended, ...terms }] = await grantsIn(world);
  expect([terms.id, state, routine_ended]).toEqual([id, "live", true]);

  const later = { ...terms, id: "g-000000000001", routine: FLAG_RULES + 1 };
  const grant = signGrant(owner.identity.broker, later, await owner.signer());
  expect(codesOf(await owner.call("grant", { grant }))).toEqual(["malformed:routine"]);
});
