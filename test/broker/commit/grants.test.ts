import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ClaimTokens, claimHandoff, sendHandoff } from "../../../src/client/index.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

const grant = (world, ...flags) =>
  world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "docs/**", ...flags);
const STAGED = expect.stringContaining("staged: waiting for approval");

test("20 pushes at once on a grant with 5 uses land exactly 5, and the rest are staged", async () => {
  const world = await makeWorld();
  const { id } = await grant(world, "--uses", "5");
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  const keys = Array.from({ length: 20 }, (_, index) => `page-${index}`);
  for (const key of keys) {
    await sendHandoff(owner, {
      key,
      to: "builder",
      purpose: key,
      push: { remote: "origin", branch: `agent/${key}` },
    });
    await claimHandoff(builder, {
      key,
      clone: join(world.dir, key),
      tokens: new ClaimTokens(builder.identity, world.dir),
    });
    await commitFiles(join(world.dir, key), { [`docs/${key}.md`]: key });
  }
  const pushes = await Promise.all(keys.map((key) => tryGit(join(world.dir, key), ["push"])));
  expect(pushes.filter(({ code }) => code !== 0).map(({ stderr }) => stderr)).toEqual(Array(15).fill(STAGED));
  expect((await git(world.repo.bare, "branch", "--list", "agent/*")).split("\n")).toHaveLength(5);
  expect(
    (await world.receipts())
      .filter(({ decision }) => decision === "executed")
      .map((receipt) => receipt.grant),
  ).toEqual(Array(5).fill(id));
  expect((await world.must("owner", "grant", "list")).grants).toMatchObject([
    { id, used: 5, state: "used_up" },
  ]);
});

test.each([
  ["revoked", (world, id) => world.must("owner", "grant", "revoke", id), []],
  [
    "expired",
    (world) =>
      eventually(async () => (await world.must("owner", "grant", "list")).grants[0].state === "expired"),
    ["--expires", "4s"],
  ],
  [
    "signed with a key that has been replaced",
    (world) => world.run("owner", ["rotate", "key"], { env: { WAYBILL_PASSPHRASE: "new" } }),
    [],
  ],
])("a grant that is %s lands none", async (_, end, flags) => {
  const world = await makeWorld({ humans: ["owner", "sender"] });
  await end(world, (await grant(world, ...flags)).id);
  await world.must("sender", "send", "builder", "Docs", "--key", "docs", "--push", "origin:agent/docs");
  const { checkout } = await world.must("builder", "claim", "docs", "--clone", "work");
  expect((await world.push(checkout.dir, { "docs/a.md": "1" })).stderr).toEqual(STAGED);
});

test("a grant covers only what lies wholly inside it, and widens neither scope nor policy", async () => {
  const world = await makeWorld();
  await grant(world, "--paths", ".github/**");
  await world.editRegistry(({ policy }) => policy.forbidden_paths.push(".github/**"));
  expect(
    codesOf(await world.ask("builder", "grant", "builder", "--push", "origin:agent/**", "--paths", "**")),
  ).toEqual(["not_permitted"]);
  expect((await world.push(await world.handoff("narrow"), { "docs/a.md": "1" })).stderr).toContain(
    "path_outside_scope",
  );
  expect(
    (await world.push(await world.handoff("ci", "--paths", "**"), { ".github/ci.yml": "1" })).stderr,
  ).toContain("path_forbidden");
  expect(
    (await world.push(await world.handoff("mixed", "--paths", "**"), { "docs/a.md": "1", "src/a.js": "1" }))
      .stderr,
  ).toEqual(STAGED);

  const work = await world.handoff("merging", "--paths", "docs/**", "--pushes", "3");
  expect((await world.push(work, { "docs/a.md": "1" })).code).toBe(0);
  await world.moveUpstream("main", { "src/app.js": "changed on the base" });
  await git(work, "pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main");
  expect((await tryGit(work, ["push"])).stderr).toEqual(STAGED);

  await world.must("owner", "deny", "merging", "--reason", "Not yet");
  await git(work, "reset", "--quiet", "--hard", "HEAD~");
  expect((await world.push(work, { "docs/a.md": "2" })).stderr).toEqual(STAGED);
});

test("an agent starts work of its own in its checkout, inside a grant made with --start", async () => {
  const world = await makeWorld();
  const { work } = world.repo;
  const start = (...args) => world.run("builder", ["start", ...args, "--json"], { cwd: work });
  await grant(world);
  expect(codesOf(await start("Fix typos"))).toEqual(["grant_unknown"]);
  const { id } = await grant(world, "--start");
  expect(codesOf(await start("Fix typos", "--paths", "src/**"))).toEqual(["grant_unknown"]);

  const early = await commitFiles(work, { "docs/early.md": "committed before the start" });
  writeFileSync(join(work, "README.md"), "not committed");
  const { key, checkout } = (await start("Fix typos")).json;
  expect([checkout.branch, await git(work, "status", "--short")]).toEqual([`agent/${key}`, "M README.md"]);
  expect(codesOf(await world.ask("builder", "amend", key, "--paths", "**"))).toEqual(["exceeds_grant"]);
  await world.run("builder", ["ask", key, "Is this all?"], { cwd: work });
  expect((await world.show(key)).waiting_for).toBe("answer:owner");
  expect((await tryGit(work, ["push"])).stderr).toContain("Landed");
  expect(await world.tip(checkout.branch)).toBe(early);

  await git(work, "checkout", "--quiet", "README.md");
  await start("More typos");
  await world.must("owner", "grant", "revoke", id);
  expect((await world.push(work, { "docs/late.md": "1" })).stderr).toContain("grant_ended");
});

test("an agent cannot choose the base of work that it starts", async () => {
  const world = await makeWorld();
  const { id } = await grant(world, "--start");
  await world.moveUpstream("agent/other", { "src/app.js": "never reviewed" });
  const push = { remote: "origin", branch: "agent/mine" };
  const sent = await sendHandoff(world.client("builder"), {
    key: "mine",
    to: "builder",
    purpose: "x",
    push,
    paths: ["docs/**"],
    expires: "1h",
    grant: { id, base: "agent/other" },
  });
  expect(codesOf(sent)).toEqual(["exceeds_grant"]);
});

test("with --review, what an agent starts is still staged for the person", async () => {
  const world = await makeWorld();
  await grant(world, "--start", "--review");
  const { key, checkout } = await world.must("builder", "start", "Fix typos", "--clone", "work");
  const { commit, stderr } = await world.push(checkout.dir, { "docs/a.md": "1" });
  expect(stderr).toEqual(STAGED);
  await world.must("owner", "approve", key, "--commit", commit);
  expect((await world.must("builder", "grant", "list")).grants).toMatchObject([{ used: 1 }]);
});

test("a quorum takes distinct approvers for its paths, and no grant satisfies it", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"] });
  await world.editRegistry(({ policy }) =>
    Object.assign(policy, { quorums: [{ approvers: 2, paths: ["docs/legal/**"] }] }),
  );
  await grant(world);
  expect(
    (await world.push(await world.handoff("plain", "--paths", "docs/**"), { "docs/a.md": "1" })).code,
  ).toBe(0);
  const { commit, stderr } = await world.push(await world.handoff("terms", "--paths", "docs/**"), {
    "docs/Legal/terms.md": "1",
  });
  expect(stderr).toEqual(STAGED);
  for (const _ of [1, 2]) {
    expect(await world.ask("owner", "approve", "terms", "--commit", commit)).toMatchObject({
      code: 3,
      json: { waiting_for: "approval:reviewer" },
    });
  }
  const second = await world.run("reviewer", ["approve", "terms", "--commit", commit]);
  expect(second).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("It needs the approval of 2 people, and has that of owner."),
  });
  expect(
    (await world.receipts())
      .at(-1)
      .approvals.map(({ approver }) => approver)
      .sort(),
  ).toEqual(["owner", "reviewer"]);
});

test("a person who is asked to widen started work is told to send it", async () => {
  const world = await makeWorld();
  await grant(world, "--start");
  await world.must("builder", "start", "Typos", "--key", "typos", "--clone", "typos");
  expect((await world.run("owner", ["amend", "typos", "--add-paths", "src/**"])).stderr).toContain(
    "use waybill send",
  );
});
