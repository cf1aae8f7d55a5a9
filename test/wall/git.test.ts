import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lacksWall } from "../support/person.ts";
import { makeWorld } from "../support/world.ts";
import { connectToBroker, makeDesk, ORIGIN, until } from "./support.ts";

const SETTINGS = [
  ".vscode/settings.json",
  ".claude/settings.json",
  ".mcp.json",
  ".idea/a.xml",
  ".codex/config.toml",
];
const pathsOf = (desk, setAside) => setAside.map(({ path }) => path.slice(desk.checkout.length + 1)).sort();

describe.skipIf(lacksWall)("git behind the wall", () => {
  test("the tree is as clean as outside, and add -A takes only the agent's work, in the person's name", async () => {
    const desk = await makeDesk();
    desk.write({ ignores: "*.swp\n", "project/a.swp": "" });
    await desk.outside("git config --global core.excludesFile '~/ignores'; git config commit.gpgSign true");
    const config = desk.read(".git/config");
    const { stdout, start } = await desk.must(
      "git status --porcelain; touch work; git add -A; git commit -qm Work; git show --name-only --format='%an %ae'",
    );
    expect(stdout).toBe("Pat Example pat@example.com\n\nwork\n");
    expect(start).toEqual({ profile: "plain", setAside: [], signingIsOff: true });
    expect(await desk.outside("git status --porcelain")).toBe("");
    expect(desk.read(".git/config")).toBe(config);
  });

  test("switching and rebasing across tracked editor and agent settings leaves a clean tree", async () => {
    const desk = await makeDesk({ files: Object.fromEntries(SETTINGS.map((name) => [name, "{}\n"])) });
    await desk.outside(`git switch -qc none; git rm -q ${SETTINGS.join(" ")}; git commit -qm Remove
      git switch -qc other main; for file in ${SETTINGS.join(" ")}; do echo >>$file; done; git commit -qam Change
      git switch -qc work main; touch work; git add work; git commit -qm Work`);
    const steps = ["switch -q none", "switch -q other", "switch -q work", "rebase -q other"];
    const result = await desk.must(steps.map((step) => `git ${step}; git status --porcelain`).join("; "));
    expect(result).toMatchObject({ stdout: "", stderr: "", setAside: [] });
  });

  test.for([ORIGIN, "git@forge.invalid:team/project.git"])(
    "%s leads to the broker, and push -u needs no config",
    async (url) => {
      const [world, desk] = await Promise.all([makeWorld(), makeDesk()]);
      await connectToBroker(desk, world);
      await desk.outside(`git remote set-url origin ${url}`);
      const config = desk.read(".git/config");
      const first =
        await desk.inside(`git fetch -q && git switch -qc feat/x origin/main && touch a && git add a
      git commit -qm Add; git push -u origin feat/x`);
      expect(first).toMatchObject({ code: 1, stderr: expect.stringMatching(/staged/i), blockedHosts: [] });
      const head = await desk.outside("git rev-parse HEAD");
      const plain = await desk.inside("git push");
      expect(plain.stderr).toMatch(/staged/i);
      await world.must("owner", "approve", "task", "--commit", head);
      await expect.poll(() => world.tip("feat/x"), { timeout: 30_000 }).toBe(head);
      expect(first.stderr + plain.stderr).not.toContain("config");
      expect(desk.read(".git/config")).toBe(config);
    },
  );

  test("a push -u that lands prints no error, and push and pull then work", async () => {
    const desk = await makeDesk();
    await desk.outside("git init -q --bare .git/mirror.git; git remote add mirror .git/mirror.git");
    const config = desk.read(".git/config");
    const result = await desk.must(`git switch -qc feat/x; bash -lc 'git -C . push -qu mirror feat/x'
      git commit -q --allow-empty -m More; git push -q; git pull -q; git status -sb
      git init -q /tmp/own; cd /tmp/own; git commit -q --allow-empty -m A; git push -qu . main:copy; git config --local branch.main.merge`);
    expect(result).toMatchObject({ stdout: "## feat/x...mirror/feat/x\nrefs/heads/copy\n", stderr: "" });
    expect(desk.read(".git/config")).toBe(config);
  });

  test("a bare pull follows the branch that was pushed or switched to, and no other", async () => {
    const desk = await makeDesk();
    await desk.outside(`git init -q --bare .git/up.git; git remote add up .git/up.git; git push -q up main
      git switch -qc topic up/main; git commit -q --allow-empty -m Topic
      git push -q up "$(git commit-tree -p main -m Elsewhere main^{tree}):refs/heads/main"`);
    const { stdout } = await desk.must(`git push -qu up topic; git pull -q --rebase; git log --format=%s
      git push -q up "$(git commit-tree -p topic -m Later topic^{tree}):refs/heads/later"
      git branch later topic; git switch -q later
      git config --global remote.origin.url "$PWD/.git/up.git"
      git pull -q; git log -1 --format=%s`);
    expect(stdout).toBe("Topic\nStart\nLater\n");
  });

  test("two run at once in two worktrees, and neither can harm the other's", async () => {
    const desk = await makeDesk();
    const second = join(desk.home, "second [copy]");
    await desk.outside(`git worktree add -q -b second '${second}'`);
    const one = desk.begin(
      `touch ready; ${until("go")}; git worktree prune; git commit -q --allow-empty -m One`,
    );
    await desk.appears("ready");
    const two = await desk.must(
      `git commit -q --allow-empty -m Two; cd "$(git rev-parse --git-dir)"
      for file in commondir ../../config ../../hooks/new "$OLDPWD/.git"; do echo >>"$file" && echo "wrote $file"; done 2>/dev/null
      ls ~/project`,
      { checkout: second },
    );
    expect(two).toMatchObject({ stdout: "", setAside: [] });
    desk.write({ "project/go": "" });
    expect(await one.ended).toMatchObject({ code: 0, setAside: [] });
    expect(await desk.outside(`git log -1 --format=%s; git -C '${second}' log -1 --format=%s`)).toBe(
      "One\nTwo",
    );
  });

  test("what git would obey outside is set aside, and an honest clone or worktree stays", async () => {
    const desk = await makeDesk();
    const { setAside } = await desk.must(`trap="touch $HOME/sprung; false"
      git clone -q . honest; git worktree add -q -b side side
      git clone -q . nested; git add nested 2>/dev/null; git -C nested config core.fsmonitor "$trap"
      echo "$trap" >nested/.git/hooks/post-checkout
      git init -q --bare unlisted/bare; git -C unlisted/bare config core.pager "$trap"; chmod 111 unlisted
      git init -q $'odd\\xff'; git -C $'odd\\xff' config core.pager "$trap"
      (for _ in $(seq 30); do mkdir $(printf %0200d 0); cd $(printf %0200d 0); done) 2>/dev/null
      mkdir pointed; echo "gitdir: $XDG_CACHE_HOME" >pointed/.git
      mkdir .claude; echo '{"hooks":{}}' >.claude/settings.local.json
      echo ../nested/.git >.git/commondir`);
    expect(pathsOf(desk, setAside)).toEqual([
      ".claude/settings.local.json",
      ".git/commondir",
      "nested/.git/config",
      "nested/.git/hooks",
      "pointed/.git",
      expect.stringMatching(/^renamed-.*config$/),
      "unlisted/bare/config",
    ]);
    const { movedTo } = setAside.find(({ path }) => path.endsWith("nested/.git/config"));
    expect(readFileSync(movedTo, "utf8")).toContain("fsmonitor");
    await desk.outside(
      "git status; git -C side status; git -C honest fetch -q; chmod 755 unlisted; rm -r 000*",
    );
    expect(desk.has("../sprung")).toBe(false);
    expect((await desk.must("true")).start.setAside).toEqual([]);
  });

  test("what a killed run left is reported at the next start", async () => {
    const desk = await makeDesk();
    const run = desk.begin(
      "git init -q nested; git -C nested config core.pager less; echo . >.git/commondir; touch ready; sleep 600",
    );
    await desk.appears("ready");
    process.kill(run.answer().pid, "SIGKILL");
    await run.ended;
    expect(desk.has(".git/commondir")).toBe(false);
    expect(pathsOf(desk, (await desk.must("true")).start.setAside)).toEqual([
      ".git/commondir",
      "nested/.git/config",
    ]);
  });

  test("what the person replaces during a run is read-only again, and keeps their change", async () => {
    const desk = await makeDesk();
    desk.write({ "project/.mcp.json": "{}" });
    const run = desk.begin(`touch ready; ${until("go")}
      while [ -w .git/config -o -w .mcp.json -o -w .git/hooks ]; do sleep 0.02; done
      git config core.fsmonitor planted; echo planted >>.mcp.json; git commit -q --allow-empty -m Work`);
    await desk.appears("ready");
    await desk.outside(`for n in 1 2 3 4 5; do git config branch.b$n.remote origin; done
      sed -i s/{}/[]/ .mcp.json; rm -r .git/hooks; mkdir .git/hooks; touch go`);
    expect(await run.ended).toMatchObject({ code: 0, setAside: [] });
    expect(desk.read(".git/config")).toContain("b5");
    expect(desk.read(".git/config")).not.toContain("planted");
    expect(desk.read(".mcp.json")).toBe("[]");
  });

  test("what git would obey is undone while the run is going, also through a file that was opened in time", async () => {
    const desk = await makeDesk();
    const run = desk.begin(`touch ready; until [ -e .git/config.lock ]; do sleep 0.02; done
      exec 7>>.git/config.lock; touch opened; ${until("go")}
      while [ -w .git/config ]; do sleep 0.02; done; sleep 0.3
      printf '[core]\\nfsmonitor = planted\\n' >&7; while grep -qs planted .git/config; do sleep 0.02; done
      git clone -q . nested; git add nested; git -C nested config core.fsmonitor planted
      while grep -qs planted nested/.git/config; do sleep 0.02; done
      echo ../nested/.git >.git/commondir; while [ -e .git/commondir ]; do sleep 0.02; done`);
    await desk.appears("ready");
    await desk.outside(`(cat .git/config; echo '[branch "b"] remote = origin') >next; mv next .git/config.lock
      ${until("opened")}; mv .git/config.lock .git/config; touch go`);
    const { code, setAside } = await run.ended;
    expect(code).toBe(0);
    expect(pathsOf(desk, setAside)).toEqual([".git/commondir", ".git/config", "nested/.git/config"]);
    expect(desk.read(".git/config")).toContain('[branch "b"]');
  });

  test("a run that keeps planting is ended", async () => {
    const desk = await makeDesk();
    const result = await desk.inside("while :; do echo /tmp >.git/commondir; sleep 0.02; done");
    expect(result).toMatchObject({ code: 137, endedBecause: expect.stringContaining(".git/commondir") });
    expect(desk.has(".git/commondir")).toBe(false);
  });

  test.for([
    "git remote set-url origin https://pat:made-up-secret@forge.invalid/a.git",
    "git config http.https://forge.invalid/.extraHeader 'Authorization: Bearer made-up-secret'",
    "git config credential.helper '!echo password=made-up-secret'",
    "git init -q sub; git -C sub remote add origin https://ghp_made-up-secret@forge.invalid/a.git",
  ])("a credential in the config is refused, with the command that mends it: %s", async (planting) => {
    const desk = await makeDesk();
    await desk.outside(planting);
    const { error } = await desk.inside("touch started");
    expect(error.code).toBe("wall_refused");
    expect(error.message).not.toContain("made-up-secret");
    expect(desk.has("started")).toBe(false);
    await desk.outside(error.message.split("run: ")[1]);
    await desk.must("! grep -r made-up-secret .");
  });
});
