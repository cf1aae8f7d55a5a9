import { chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { commitFiles, git, tempFolder, tryGit } from "../../support/git.ts";
import { BRANCH, project, propose } from "./harness.ts";

const LINES = Array.from({ length: 30 }, (_, index) => `line ${index}\n`).join("");
const files = {
  "src/app.js": LINES,
  "docs/guide.md": "guide\n",
  ".github/ci.yml": "ci\n",
  "logo.png": "\0one",
};
const ON_MAIN = { base: "main" };

/** Somebody else changes the base, and the agent fetches. */
async function changeBase({ work }, changes) {
  await git(work, "checkout", "--quiet", "main");
  await commitFiles(work, changes, "Change the base");
  await git(work, "push", "--quiet", "origin", "main");
  await git(work, "checkout", "--quiet", BRANCH);
}

const pushDirectly = ({ work }) => git(work, "push", "--quiet", "origin", BRANCH);
const pathsOf = async (setting, target = ON_MAIN) => (await propose(setting, target)).paths;

test("a file moved out of a guarded folder touches both paths", async () => {
  const setting = await project({ files });
  await commitFiles(setting.work, { ".github/ci.yml": null, "src/ci.yml": "ci\n" });
  expect(await pathsOf(setting)).toEqual([".github/ci.yml", "src/ci.yml"]);
});

test("a file added in one commit and removed in the next is touched", async () => {
  const setting = await project({ files });
  const first = await commitFiles(setting.work, { ".github/new.yml": "x" });
  const second = await commitFiles(setting.work, { ".github/new.yml": null });
  expect(await propose(setting)).toMatchObject({ paths: [".github/new.yml"], newCommits: [first, second] });
});

test("names are given as they are, whatever they hold", async () => {
  const setting = await project({ files });
  const names = [
    "src/café.js",
    "src/a b",
    'src/"q"',
    "src/back\\slash",
    "src/new\nline",
    "a".repeat(40),
    ":100644 x",
  ];
  await commitFiles(setting.work, Object.fromEntries(names.map((name) => [name, `${name.length}\n`])));
  const proposal = await propose(setting);
  expect(proposal.paths).toEqual(names.toSorted());
  for (const { path, patch } of (await proposal.review()).overall)
    expect(patch).toContain(`+${path.length}\n`);
});

test("a name that is not UTF-8 keeps its folder, and lands byte for byte", async () => {
  const setting = await project({ files });
  const name = Buffer.from(".github/caf\xe9.yml", "latin1");
  writeFileSync(Buffer.concat([Buffer.from(`${setting.work}/`), name]), "x");
  await commitFiles(setting.work, {});
  const proposal = await propose(setting);
  expect(proposal.paths).toEqual([".github/caf\ufffd.yml"]);
  await proposal.send();
  expect((await tryGit(setting.bare, ["ls-tree", "-rz", BRANCH])).bytes.includes(name)).toBe(true);
});

test("merging a base that changed a CI file does not touch it", async () => {
  const setting = await project({ files });
  await commitFiles(setting.work, { "src/app.js": "changed" });
  await changeBase(setting, { ".github/ci.yml": "newer\n" });
  await git(setting.work, "merge", "--no-edit", "main");
  expect(await pathsOf(setting)).toEqual(["src/app.js"]);
});

test("a merge that drops the base's change, or slips one in, touches it", async () => {
  const setting = await project({ files });
  await commitFiles(setting.work, { "src/app.js": "changed" });
  await changeBase(setting, { ".github/ci.yml": "newer\n" });
  await git(setting.work, "merge", "--no-commit", "main");
  await commitFiles(setting.work, { ".github/ci.yml": "ci\n", "extra.txt": "x" });
  await commitFiles(setting.work, { ".github/ci.yml": "newer\n", "extra.txt": null });
  const { commits } = await (await propose(setting, ON_MAIN)).review();
  expect(commits[1].files.map(({ path }) => path)).toEqual([".github/ci.yml", "extra.txt"]);
  await git(setting.work, "reset", "--hard", "HEAD~");
  expect(await pathsOf(setting)).toEqual([".github/ci.yml", "extra.txt", "src/app.js"]);
});

test("a merge's own change is touched even when a second merge takes it back", async () => {
  const setting = await project({ files });
  await commitFiles(setting.work, { "src/app.js": "changed" });
  for (const content of ["slipped in", null]) {
    await changeBase(setting, { "docs/guide.md": `${content}\n` });
    await git(setting.work, "merge", "--no-commit", "main");
    await commitFiles(setting.work, { ".github/new.yml": content });
  }
  expect(await pathsOf(setting)).toEqual([".github/new.yml", "src/app.js"]);
});

test.each([
  ["text", "docs/guide.md", "ours\n", "theirs\n"],
  ["binary", "logo.png", "\0ours", "\0theirs"],
  ["deleted", "docs/guide.md", "ours\n", null],
])("a conflict in a %s file is touched, whichever side is kept", async (_, path, ours, theirs) => {
  const setting = await project({ files });
  const old = await commitFiles(setting.work, { [path]: ours });
  await pushDirectly(setting);
  await changeBase(setting, { [path]: theirs });
  for (const kept of [ours, theirs]) {
    await git(setting.work, "reset", "--hard", old);
    expect((await tryGit(setting.work, ["merge", "main"])).code).toBe(1);
    await commitFiles(setting.work, { [path]: kept });
    expect(await pathsOf(setting)).toEqual([path]);
  }
});

test("a conflict with the base that an earlier push made is not blamed on this one", async () => {
  const setting = await project({ files });
  await commitFiles(setting.work, { "docs/guide.md": "ours\n" });
  await pushDirectly(setting);
  await changeBase(setting, { "docs/guide.md": "theirs\n" });
  await commitFiles(setting.work, { "src/app.js": "changed" });
  const proposal = await propose(setting, ON_MAIN);
  expect(proposal.paths).toEqual(["src/app.js"]);
  expect((await proposal.review()).conflicts).toEqual(["docs/guide.md"]);
});

test("an octopus merge touches what differs from any parent", async () => {
  const setting = await project({ files });
  await git(setting.work, "checkout", "-b", "side");
  await commitFiles(setting.work, { "side.txt": "x" });
  await git(setting.work, "checkout", BRANCH);
  await commitFiles(setting.work, { "src/app.js": "changed" });
  await changeBase(setting, { "docs/guide.md": "newer\n" });
  await git(setting.work, "merge", "--no-edit", "side", "main");
  expect(await pathsOf(setting)).toEqual(["docs/guide.md", "side.txt", "src/app.js"]);
});

const MOVE = { "src/app.js": null, ".github/app.js": LINES };

test.each([
  ["a file, on a new branch", { "src/app.js": `${LINES}more\n` }, ".github/app.js", false],
  ["a file, on a branch that exists", { "src/app.js": `${LINES}more\n` }, ".github/app.js", true],
  ["a folder", { "src/new.js": "new\n" }, ".github/new.js", false],
])(
  "an edit that the base's rename carries elsewhere is touched there: %s",
  async (_, edit, carried, exists) => {
    const setting = await project({ files });
    if (exists) {
      await commitFiles(setting.work, { "first.txt": "x" });
      await (await propose(setting, ON_MAIN)).send();
    }
    await changeBase(setting, MOVE);
    await commitFiles(setting.work, edit);
    expect(await pathsOf(setting)).toEqual([carried, ...Object.keys(edit)]);
  },
);

test.each([
  ["the base", "main", ON_MAIN],
  ["the branch itself, with no base", BRANCH, {}],
])("an edit carried by a clean merge of %s is touched where it ends up", async (_, renamedOn, target) => {
  const setting = await project({ files });
  await commitFiles(setting.work, MOVE);
  await git(setting.work, "push", "origin", `HEAD:${renamedOn}`);
  await git(setting.work, "reset", "--hard", setting.head);
  await commitFiles(setting.work, { "src/app.js": `${LINES}more\n` });
  await git(setting.work, "merge", "--no-edit", `origin/${renamedOn}`);
  expect(await pathsOf(setting, target)).toEqual([".github/app.js", "src/app.js"]);
});

test("commits on another upstream branch are new", async () => {
  const setting = await project({ files });
  const elsewhere = await commitFiles(setting.work, { ".github/ci.yml": "theirs" });
  await git(setting.work, "push", "origin", "HEAD:refs/heads/other");
  expect(await propose(setting)).toMatchObject({ newCommits: [elsewhere], paths: [".github/ci.yml"] });
});

test("a submodule, a link, a mode and hidden text are changed paths, shown for what they are", async () => {
  const setting = await project({ files });
  const { work, head } = setting;
  chmodSync(join(work, "src/app.js"), 0o755);
  await git(work, "rm", "--quiet", ".github/ci.yml", "logo.png");
  symlinkSync("/etc/passwd", join(work, "logo.png"));
  const gitmodules = '[submodule "vendor"]\npath = vendor\nurl = ../vendor\nignore = all\n';
  await commitFiles(work, {
    "data.bin": "\0",
    "docs/guide.md": "a\u202eb\r\n",
    "crlf.txt": "a\r\n",
    ".gitmodules": gitmodules,
  });
  await git(work, "update-index", "--add", "--cacheinfo", `160000,${head},vendor`);
  await git(work, "commit", "--amend", "--message", "Subject\n\nBody");
  const proposal = await propose(setting);
  const { overall, commits } = await proposal.review();
  expect(
    overall.map(({ path, status, flags, additions, deletions }) => [
      path,
      status,
      flags,
      additions,
      deletions,
    ]),
  ).toEqual([
    [".github/ci.yml", "deleted", [], 0, 1],
    [".gitmodules", "added", [], 4, 0],
    ["crlf.txt", "added", [], 1, 0],
    ["data.bin", "added", ["binary"], 0, 0],
    ["docs/guide.md", "modified", ["invisible_characters"], 1, 1],
    ["logo.png", "type_changed", ["symlink", "mode_change", "binary"], 1, 0],
    ["src/app.js", "modified", ["mode_change"], 0, 0],
    ["vendor", "added", ["submodule"], 1, 0],
  ]);
  expect(proposal.paths).toEqual(overall.map(({ path }) => path));
  expect(commits).toEqual([
    {
      id: proposal.commit,
      parents: [head],
      author: "builder <builder@example.com>",
      message: "Subject\n\nBody",
      files: overall,
    },
  ]);
});

test("no attributes, replace refs or settings change what is found or shown", async () => {
  const attributes = "* -diff merge=union\n";
  const setting = await project({ files: { ...files, ".gitattributes": attributes } });
  const { work, head } = setting;
  const home = tempFolder();
  writeFileSync(join(home, "attributes"), attributes);
  writeFileSync(
    join(home, ".gitconfig"),
    `[core]\nattributesFile = ${home}/attributes\n[diff]\norderFile = absent\n`,
  );
  vi.stubEnv("HOME", home)
    .stubEnv("GIT_CONFIG_GLOBAL", join(home, ".gitconfig"))
    .stubEnv("GIT_DIFF_OPTS", "-u0");
  const harmless = await commitFiles(work, {});
  await git(work, "reset", "--hard", head);
  const commit = await commitFiles(work, {
    ".github/ci.yml": "ci\nhidden\n",
    ".github/.gitattributes": attributes,
  });
  await git(work, "push", "origin", `${harmless}:refs/replace/${commit}`);
  const proposal = await propose(setting);
  const { overall } = await proposal.review().finally(() => vi.unstubAllEnvs());
  expect(proposal.paths).toEqual([".github/.gitattributes", ".github/ci.yml"]);
  expect(overall[1].patch).toBe("@@ -1 +1,2 @@\n ci\n+hidden\n");
});

test("thousands of files and megabytes of output are read whole, and a review says what it cut", async () => {
  const setting = await project({ files });
  const many = Array.from({ length: 4_000 }, (_, index) => [
    `src/${"long-name-".repeat(20)}${index}`,
    `${index % 50}\n`,
  ]);
  await commitFiles(setting.work, {
    ...Object.fromEntries(many),
    "big.txt": "a line of text\n".repeat(200_000),
  });
  const proposal = await propose(setting);
  expect(proposal.paths).toHaveLength(4_001);
  const [big, ...others] = (await proposal.review()).overall;
  expect(big).toMatchObject({ path: "big.txt", flags: ["cut"], additions: 200_000 });
  expect(others.filter(({ additions, flags }) => additions === 1 && flags.length === 0)).toHaveLength(4_000);
});
