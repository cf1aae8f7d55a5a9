// The worker's own git, on what agents and users' settings leave in a clone.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withBoundedGit } from "../../src/client/git.ts";
import { contentOf } from "../../src/integrations/progress.ts";
import { commitWork, subjectFor, unsentCommits } from "../../src/integrations/worker/commit.ts";
import { forWorkersGit } from "../../src/integrations/worker/environment.ts";
import { GIT_ENV, makeRepository, tempFolder } from "../support/git.ts";

const BRIEF = { purpose: "Do it", effects: [] };

async function makeClone(settings = "") {
  const { work: dir, bare } = await makeRepository();
  const home = tempFolder();
  writeFileSync(join(home, "ignore"), "*.js\n");
  writeFileSync(join(home, "config"), settings);
  const env = { ...GIT_ENV, HOME: home, GIT_CONFIG_GLOBAL: join(home, "config"), UPSTREAM: bare };
  const sh = (script) =>
    execFileSync("bash", ["-ec", script], { cwd: dir, env, encoding: "utf8", stdio: "pipe" }).trim();
  const bounds = { timeoutMs: 60_000, signal: new AbortController().signal, env: forWorkersGit(env, dir) };
  const bounded = (work) => withBoundedGit(bounds, work);
  return {
    dir,
    sh,
    bounded,
    commit: () => bounded(() => commitWork(dir, BRIEF)),
    changes: () => sh("git diff-tree -r --name-only origin/main HEAD").split("\n"),
    links: () => sh("git ls-tree -r HEAD | grep ^160000 || true"),
  };
}

test("no setting and no file name hides a change", async () => {
  const { sh, commit, changes } = await makeClone(`[status]\nshowUntrackedFiles = no
    [core]\nexcludesFile = ~/ignore\nignoreStat = true\n[color]\nui = always\n[diff]\nexternal = true\nignoreSubmodules = all`);
  sh(`git update-index --assume-unchanged README.md; git update-index --skip-worktree src/app.js; touch .git/index.lock
    echo 2 | tee -- README.md src/app.js new.js 'a space ' -dash ':(glob)*' $'line\\nfeed' $'caf\\xe9'`);
  await commit();
  expect(changes()).toEqual([
    "-dash",
    ":(glob)*",
    "README.md",
    "a space ",
    '"caf\\351"',
    '"line\\nfeed"',
    "new.js",
    "src/app.js",
  ]);
  expect(sh("git log -1 --format=%B")).toMatch(/^Add [^\n]*; update [^\n]*\n\nDo it$/);
});

test.each([
  ["with a commit", "git add .; git commit -qm Scaffold"],
  ["with none", "true"],
  ["that is broken", "git add .; git commit -qm Scaffold; rm -r .git/objects/*; echo junk > .git/config"],
  [
    "that the agent committed as a link",
    "git add .; git commit -qm Scaffold; cd ../..; git add new; git commit -qm Link",
  ],
  ["inside another", "git init -q ..; git add .; git commit -qm Scaffold"],
])("a nested repository %s lands as its files", async (_, then) => {
  const { sh, dir, bounded, commit, changes, links } = await makeClone();
  sh(
    `git init -q new/app; git init -q empty; cd new/app; echo built > .gitignore; touch built main.py; ${then}`,
  );
  await bounded(() => contentOf(dir));
  await commit();
  expect([changes(), links()]).toEqual([["new/app/.gitignore", "new/app/main.py"], ""]);
});

test("a submodule stays a link, and what would be lost in it or in a worktree is named", async () => {
  const { sh, commit, links } = await makeClone("[protocol]\nallow = always");
  sh('git submodule -q add "$UPSTREAM" lib');
  await commit();
  expect(links()).toMatch(/\tlib$/);
  sh("touch lib/new");
  await expect(commit()).rejects.toThrow("changes inside the submodule lib");
  sh("cd lib; git add .; git commit -qm Local");
  await expect(commit()).rejects.toThrow("would land as a dead link");
  sh("git -C lib reset -q --hard HEAD^; git worktree add -q side");
  await expect(commit()).rejects.toThrow("side/ is a worktree");
});

test("what was never sent is folded, with the agent's messages and merges, and what was undone is no commit", async () => {
  const { sh, commit } = await makeClone();
  sh("echo 1 > own; git add .; git commit -qm Own; touch stray a");
  await commit();
  sh(`git switch -qc side origin/main; touch theirs; git add .; git commit -qm Theirs; git push -q origin side
    git switch -q main; git merge -q --no-edit side; git rm -q stray; git commit -qm 'Drop the stray file'`);
  await commit();
  expect(sh("git log --format=%s origin/main..HEAD").split("\n").sort()).toEqual([
    "Add a, theirs",
    "Own",
    "Theirs",
  ]);
  expect(sh("git log -1 --format=%b")).toContain("Drop the stray file");
  expect(sh("git log --all -m --format=%s -- stray")).toBe("");

  sh("git push -q origin HEAD:main; touch mistake");
  await commit();
  sh("rm mistake");
  await commit();
  expect(sh("git rev-list origin/main..HEAD")).toBe("");
});

test("a repository that git cannot read is an error, and not one above it or no change", async () => {
  const { sh, dir, bounded, commit } = await makeClone();
  sh("git clone -q . inner; rm -r inner/.git/objects");
  const inner = join(dir, "inner");
  const bounds = {
    timeoutMs: 60_000,
    signal: new AbortController().signal,
    env: forWorkersGit(GIT_ENV, inner),
  };
  await expect(withBoundedGit(bounds, () => unsentCommits(inner, BRIEF))).rejects.toThrow(
    "not a git repository",
  );
  sh(
    "rm -rf inner; touch a; git add a; git commit -qm A; rm -f .git/objects/$(git rev-parse HEAD | sed 's,..,&/,')",
  );
  await expect(commit()).rejects.toThrow("git");
  await expect(bounded(() => unsentCommits(dir, BRIEF))).rejects.toThrow("git");
});

test("a subject names what changed, in 72 characters", () => {
  const named = (status, ...paths) => paths.map((path) => ({ status, path }));
  const many = Array.from({ length: 30 }, (_, index) => `src/cli/commands/${index}.ts`);
  expect(subjectFor([...named("M", "README.md"), ...named("A", "src/a.js")])).toBe(
    "Add src/a.js; update README.md",
  );
  expect(subjectFor(named("D", ...many.slice(0, 4)))).toBe("Remove 0.ts, 1.ts, 2.ts, 3.ts");
  expect(subjectFor(named("M", ...many, "src/cli/x.ts"))).toBe("Update 31 files in src/cli");
  expect(subjectFor(named("A", "x".repeat(200)))).toBe("Add 1 file");
});
