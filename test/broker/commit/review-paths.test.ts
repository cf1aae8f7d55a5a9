import { expect, test } from "vitest";
import { STARTING_POLICY } from "../../../src/broker/home/starting-policy.ts";
import { signedApproval } from "../../../src/client/approve.ts";
import { grantPushes } from "../../../src/client/grants.ts";
import { reviewPathFlags } from "../../../src/decide/commit/paths.ts";
import { barredPathFaults } from "../../../src/decide/work/barred-paths.ts";
import { inTurns } from "../../../src/node/give-way.ts";
import { mergePolicy } from "../../../src/protocol/policy.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

const CI = ".github/workflows/ci.yml";

test.each([
  [true, `${CI} .GitHub/x .github docs/CODEOWNERS web/claude.md AGENTS.md .claude/settings.json .mcp.json`],
  [true, ".gitmodules .lfsconfig"],
  [false, "src/github/x.ts README.md docs/agents.md.txt ci/build.ts"],
])("a new home keeps these for review: %s", async (isKept, paths) => {
  for (const path of paths.split(" ")) {
    const flags = await inTurns(reviewPathFlags([path], [], [mergePolicy([STARTING_POLICY], true)]));
    expect(
      flags.map(({ needs_person }) => needs_person),
      path,
    ).toEqual(isKept ? [true] : []);
  }
});

test.each([
  [".gitea/workflows/ci.yml .gitea/** .gitea/*/*.yml **/*.pem", ["path_forbidden"]],
  ["docs/** LICENSE", ["path_outside_receiver_policy"]],
  ["** src/** src/a.js **/*.yml", []],
])("a handoff that owns %s gets %j", async (owned, codes) => {
  const policy = { forbidden_paths: [".gitea/**", "*.pem"], allowed_paths: ["src/**", ".gitea/**"] };
  for (const glob of owned.split(" ")) {
    const faults = await inTurns(barredPathFaults([glob], [mergePolicy([policy], true)]));
    expect(
      faults.map(({ code }) => code),
      glob,
    ).toEqual(codes);
  }
});

test("no grant or up-front approval covers a review path, however it is reached", async () => {
  const world = await makeWorld({ repository: { files: { [CI]: "ci\n", "src/a.js": "a\n" } } });
  const owner = world.client("owner");
  const wide = { receiver: "builder", remote: "origin", branches: "agent/**", paths: ["**"] };
  await grantPushes(owner, { ...wide, uses: 20, rewrite: true, expires: "1d" });
  const work = await world.handoff("ci", "--paths", "**", "--pushes", "9", "--approve");
  async function expectStaged(way, tip, ...options) {
    const { stderr } = await tryGit(work, ["push", ...options]);
    expect(stderr, way).toMatch(/It needs a review, since it .*keeps for review: \.github/i);
    expect(await world.tip("agent/ci"), way).toBe(tip);
    await git(work, "reset", "--quiet", "--hard", tip ?? world.repo.head);
  }

  await commitFiles(work, { [CI]: "edited\n" });
  await expectStaged("an edit, approved up front", undefined);
  const { commit: tip } = await world.push(work, { "src/a.js": "b\n" });
  expect(await world.tip("agent/ci")).toBe(tip);

  await commitFiles(work, { [CI]: null, "src/ci.yml": "ci\n" });
  await expectStaged("a rename out", tip);
  await commitFiles(work, { "src/a.js": null, ".GitHub/workflows/a.yml": "b\n" });
  await expectStaged("a rename in, in another case", tip);
  await commitFiles(work, { [CI]: "for a moment\n" });
  await commitFiles(work, { [CI]: "ci\n" });
  await expectStaged("an edit that is undone", tip);

  const side = await commitFiles(work, { "src/side.js": "side\n" });
  await git(work, "reset", "--quiet", "--hard", tip);
  await git(work, "merge", "--no-ff", "--no-commit", side);
  await commitFiles(work, { [CI]: "slipped in\n" });
  await expectStaged("an edit inside a merge", tip);

  const base = await world.moveUpstream("main", { [CI]: "the base's\n" });
  await git(work, "fetch", "--quiet");
  await git(work, "merge", "--no-edit", base);
  await expectStaged("a merge of the base", tip);

  // Even the very commit is not approved ahead of its review.
  const commit = await commitFiles(work, { [CI]: "fixed\n" });
  const { brief } = await world.show("ci");
  const pins = { remote: "origin", branch: "agent/ci", commit, expected_old: tip };
  const approval = await signedApproval(
    owner,
    { idempotency_key: "ci", from: "owner", to: "builder" },
    { action: "git_push", params: { ...pins, packet_sha256: brief.packet_sha256 } },
  );
  expect((await owner.call("approve", { key: "ci", approval })).decision).not.toBe("REJECT");
  await expectStaged("an approval of the commit, given ahead", tip);

  const { stdout } = await world.run("owner", ["approve", "ci", "--commit", commit]);
  expect(stdout.split("\n")[1]).toBe(`! It touches what policy keeps for review: ${CI}`);
  expect(await world.tip("agent/ci")).toBe(commit);

  await commitFiles(work, { "src/a.js": "c\n" });
  await expectStaged("a rewrite that drops the approved edit", commit, "--force");

  // The grant does cover a rewrite that leaves those files as they are.
  await world.push(work, { "src/a.js": "d\n" });
  await git(work, "commit", "--quiet", "--amend", "--message", "Say it better");
  expect((await tryGit(work, ["push", "--force"])).stderr).toContain("Landed");
});

test("one command moves a home that forbids CI files to reviewing them", async () => {
  const world = await makeWorld();
  await world.editRegistry(({ policy }) => {
    Object.assign(policy, { forbidden_paths: [".github/**", "keys/"], review_paths: undefined });
  });
  const send = ["send", "builder", "Fix CI", "--push", "origin:agent/ci", "--paths", CI];
  expect(codesOf(await world.ask("owner", ...send))).toEqual(["path_forbidden"]);

  const { changes } = await world.must("owner", "registry", "use-defaults");
  expect(changes.filter((line) => line.startsWith("-"))).toEqual(['- policy.forbidden_paths: ".github/**"']);
  expect(changes).toContain('+ policy.review_paths: "**/AGENTS.md"');
  await world.must("owner", ...send);
  expect(await world.must("owner", "registry", "use-defaults")).toMatchObject({ changes: [] });
});
