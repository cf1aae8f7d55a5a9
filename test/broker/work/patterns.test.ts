import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { grantPushes } from "../../../src/client/grants.ts";
import { sendHandoff } from "../../../src/client/index.ts";
import { pathFaults, quorumFor } from "../../../src/decide/commit/paths.ts";
import { inTurns } from "../../../src/node/give-way.ts";
import { mergePolicy } from "../../../src/protocol/policy.ts";
import { OutOfSteps } from "../../../src/protocol/steps.ts";
import { waybill } from "../../support/cli.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

const touchedPathFaults = (...judged) => inTurns(pathFaults(...judged));
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
/** None has a literal end by which it could be ruled out. */
const slowGlobs = (count) => many(count, (index) => `**${"a*".repeat(500)}b${index}*`);
const assign = (world, key, paths, more = {}) =>
  sendHandoff(world.client("owner"), {
    key,
    to: "builder",
    purpose: key,
    push: { remote: "origin", branch: `agent/${key}` },
    paths,
    ...more,
  });

test("forbidden paths hold as they would in .gitignore or a shell", async () => {
  const world = await makeWorld();
  await world.editRegistry((registry) => {
    registry.policy = { ...registry.policy, forbidden_paths: ["/a/**", "./b/**", "c/", "**/*.{pem,key}"] };
  });
  const work = await world.handoff("x", "--paths", "**");
  const { stderr } = await world.push(work, { "a/1": "", "b/1": "", "d/c/1": "", "d/1.key": "", "d/1": "" });
  expect(stderr).toContain("policy forbids a/1, b/1, d/1.key, d/c/1");
  expect(await world.tip("agent/x")).toBeUndefined();
});

test("a quorum's paths are read in the same way, and the largest quorum counts", async () => {
  const quorums = [
    { approvers: 2, paths: ["/src/"] },
    { approvers: 3, paths: ["*.{pem,key}"] },
  ];
  const needed = (...paths) =>
    inTurns(quorumFor([{ name: "push", tool: "git_push" }], paths, [mergePolicy([{ quorums }], true)]));
  expect([await needed("a"), await needed("src/a"), await needed("src/a", "b/c.key")]).toEqual([0, 2, 3]);
});

test("a pattern that allows is refused wherever it is given, with the spelling that works", async () => {
  const world = await makeWorld();
  const said = (answer) => answer.reasons[0].message;
  expect(said(await assign(world, "x", ["src/"]))).toContain("write 'src/**'");
  const grant = { receiver: "builder", remote: "origin", branches: "agent/**", uses: 1, expires: "1d" };
  expect(said(await grantPushes(world.client("owner"), { ...grant, paths: ["./docs/**"] }))).toContain(
    "write 'docs/**'",
  );
  const granted = await world.run("owner", ["grant", "builder", "--push", "origin:agent/", "--paths", "**"]);
  expect(granted.stderr).toContain("write 'agent/**'");
  await expect(
    world.editRegistry((registry) => {
      registry.policy = { allowed_branches: ["agent/"] };
    }),
  ).rejects.toThrow("write 'agent/**'");
  const added = await waybill([
    "remote",
    "add",
    "b",
    world.repo.bare,
    "--branches",
    "b/",
    "--home",
    world.home,
  ]);
  expect(added.stderr).toContain("write 'b/**'");

  await world.broker.stop();
  writeFileSync(join(world.home, "hook"), "whsec_c2VjcmV0", { mode: 0o600 });
  world.configure({
    webhooks: { chat: { url: world.upstream.url, secret_file: "hook", types: ["approval"] } },
  });
  await expect(world.start()).rejects.toThrow("write 'approval.*'");
});

test("100,000 paths fit under 1,000 ordinary globs, and others have turns meanwhile", async () => {
  const paths = many(100_000, (index) => `packages/p${index % 1000}/src/components/file-${index}.ts`);
  const owned = many(1000, (index) => `packages/p${index}/**/*.ts`);
  const policy = mergePolicy([{ forbidden_paths: [".github/**", "keys/", "*.{pem,key}"] }], true);
  let hadTurn = false;
  setImmediate(() => {
    hadTurn = true;
  });
  const faults = await touchedPathFaults([...paths, "other"], owned, [policy]);
  expect(faults).toMatchObject([
    { code: "path_outside_scope", message: expect.stringMatching(/not other$/) },
  ]);
  expect(hadTurn).toBe(true);
});

test("paths that are each within the limit are refused when together they are not", async () => {
  const path = "a".repeat(2_500_000);
  expect(await touchedPathFaults([path], ["**"], [])).toEqual([]);
  await expect(touchedPathFaults(Array(1000).fill(path), ["**"], [])).rejects.toThrow(OutOfSteps);
});

test("a push whose paths take too long to match is refused by name", async () => {
  const world = await makeWorld();
  await assign(world, "x", slowGlobs(1000));
  const work = (await world.must("builder", "claim", "x", "--clone", "x")).checkout.dir;
  expect((await world.push(work, { ["a".repeat(200)]: "" })).stderr).toContain("time_limit_exceeded");
  expect(await world.tip("agent/x")).toBeUndefined();
});

test("work whose paths take too long to compare with its grant or with live claims is refused by name", async () => {
  const world = await makeWorld();
  const names = many(1000, (index) => `${"a".repeat(1000)}${index}`);
  const terms = { receiver: "builder", remote: "origin", branches: "agent/**", uses: 1, expires: "1d" };
  await grantPushes(world.client("owner"), { ...terms, paths: slowGlobs(100), start: true });
  const [grant] = (await world.client("owner").call("grants", {})).grants;
  const push = { remote: "origin", branch: "agent/own" };
  const own = { key: "own", to: "builder", purpose: "Own", push, paths: names, grant, expires: "1h" };
  expect(codesOf(await sendHandoff(world.client("builder"), own))).toEqual(["time_limit_exceeded"]);

  await world.editRegistry((registry) => {
    registry.policy = { ...registry.policy, exclusive_paths: true };
  });
  await assign(world, "globs", slowGlobs(100));
  await assign(world, "names", names);
  await world.must("builder", "claim", "globs");
  expect(codesOf(await world.ask("builder", "claim", "names"))).toEqual(["time_limit_exceeded"]);
});

test("1,000 ordinary paths are claimed beside 1,000 others in the same folders", async () => {
  const world = await makeWorld();
  await world.editRegistry((registry) => {
    registry.policy = { ...registry.policy, exclusive_paths: true };
  });
  for (const ending of ["ts", "md"]) {
    await assign(
      world,
      ending,
      many(1000, (index) => `packages/package-${index}/src/**/*.${ending}`),
    );
    await world.must("builder", "claim", ending);
  }
  await assign(world, "clash", ["packages/package-7/src/a.md"]);
  expect(codesOf(await world.ask("builder", "claim", "clash"))).toEqual(["claim_conflict"]);
});
