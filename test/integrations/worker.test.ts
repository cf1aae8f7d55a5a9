import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { approveStaged, sendPush } from "../mcp/session.ts";
import { BIN } from "../support/cli.ts";
import { approveWhatWaits, hubWorld } from "../support/effect-worlds.ts";
import { GIT_ENV, git } from "../support/git.ts";
import { lacksGitTools } from "../support/git-tools.ts";
import { gitWithLfs, lfsHost, pointerTo, sha256, TRACKED } from "../support/lfs.ts";
import { lacksWall } from "../support/person.ts";
import { eventually, makeWorld } from "../support/world.ts";

/** A worker with no wall, whose agent is a shell script. `$RUN` counts its runs, and each run's prompt is kept. */
function startWorker(world, script, { flags = ["--once"], env = {} } = {}) {
  const prelude = `echo >> "$HOME/runs"; RUN=$(($(wc -l < "$HOME/runs"))); cat > "$HOME/prompt-$RUN"
    kill_worker() { echo $$ > "$HOME/pid"; kill -9 $(cat "$HOME/worker-pid"); sleep 60; }`;
  const args = [
    BIN,
    "work",
    "--as",
    world.identityOf("builder"),
    "--url",
    world.broker.url,
    "--no-wall",
    ...flags,
  ];
  const child = spawn(process.execPath, [...args, "--", "sh", "-c", `${prelude}\n${script}`], {
    cwd: world.dir,
    env: { ...GIT_ENV, HOME: world.dir, ...env },
  });
  writeFileSync(join(world.dir, "worker-pid"), `${child.pid}`);
  const worker = { child, log: "", exit: once(child, "exit").then(([code]) => code) };
  child.stderr.on("data", (text) => {
    worker.log += text;
  });
  onTestFinished(() => void child.kill());
  return worker;
}

const read = (world, name) => readFileSync(join(world.dir, name), "utf8");
const runsOf = (world) => read(world, "runs").length;
const isAlive = (pid) => existsSync(`/proc/${pid.trim()}/cwd`);
const staged = (world, key) => eventually(async () => (await world.show(key)).staged?.[0]);

test("a refusal and a denial go back to the command, which never sees a credential", async () => {
  const world = await makeWorld();
  const script = `env > "$HOME/env"
    printf '#!/bin/sh\\nenv > "$HOME/hook-env"' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push
    case $RUN in 1) echo x > README.md;; 2) git reset -q --hard HEAD^; echo 2 > src/a;; 4) echo 3 > src/a;; esac`;
  const env = {
    GITHUB_TOKEN: "planted",
    SSH_AUTH_SOCK: "planted",
    WAYBILL_PASSPHRASE: "planted",
    MODEL_KEY: "k",
  };
  const worker = startWorker(world, script, { flags: ["--once", "--runs", "4", "--env", "MODEL_KEY"], env });
  await sendPush(world, "flag");
  await staged(world, "flag");
  await world.must("owner", "deny", "flag", "--reason", "Use 3");
  await staged(world, "flag");
  const commit = await approveStaged(world, "flag");
  expect(await worker.exit, worker.log).toBe(0);
  expect(await world.tip("agent/flag")).toBe(commit);
  expect(await git(world.repo.bare, "show", "agent/flag:src/a")).toBe("3");
  expect(read(world, "prompt-1")).toMatch(/Do flag.*May change only: src\/\*\*/s);
  expect(read(world, "prompt-2")).toContain("path_outside_scope");
  expect(read(world, "prompt-3")).toContain("| Use 3");
  expect(read(world, "prompt-4")).toMatch(/Nothing has changed.*Use 3/s);
  expect(read(world, "env")).toContain("MODEL_KEY=k");
  expect(read(world, "env") + read(world, "hook-env")).not.toContain("planted");
});

test("runs are bounded, then the sender is asked, and an answer allows more", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Sum up", "--key", "sum", "--expect", "out/sum.md");
  const script = "case $RUN in 1) exit 7;; 2) ;; *) mkdir out; echo done > out/sum.md;; esac";
  const flags = ["--once", "--runs", "2"];
  expect(await startWorker(world, script, { flags }).exit).toBe(2);
  expect(runsOf(world)).toBe(2);
  expect(read(world, "prompt-2")).toContain("exit code 7");
  expect((await world.show("sum")).question.text).toMatch(/after run 2.*outcome_not_observed/s);
  await world.must("owner", "answer", "sum", "Write the file");
  expect(await startWorker(world, script, { flags }).exit).toBe(0);
  expect(read(world, "prompt-3")).toContain("| Write the file");
});

test("progress is reported only for new content, and a cancellation stops the command", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const script = `echo $$ > "$HOME/pid"; while :; do touch src/app.js; [ -e "$HOME/go" ] && cp "$HOME/go" src/go; sleep 0.1; done`;
  const worker = startWorker(world, script, { flags: ["--once", "--look-every", "1s"] });
  const progress = async () =>
    (await world.receipts()).filter((r) => JSON.stringify(r).includes("tree changed"));
  await eventually(() => existsSync(join(world.dir, "pid")));
  await new Promise((resolve) => setTimeout(resolve, 2200));
  expect(await progress()).toHaveLength(0);
  writeFileSync(join(world.dir, "go"), "");
  await eventually(async () => (await progress()).length);
  await new Promise((resolve) => setTimeout(resolve, 1200));
  expect(await progress()).toHaveLength(1);
  await world.must("owner", "cancel", "flag");
  expect(await worker.exit).toBe(2);
  expect(() => process.kill(Number(read(world, "pid")), 0)).toThrow("ESRCH");
});

test("a kill ends the command too, and the claim is resumed, without running finished work again", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const script = "echo $RUN >> src/a; [ $RUN = 1 ] && kill_worker; true";
  await startWorker(world, script).exit;
  await expect.poll(() => isAlive(read(world, "pid"))).toBe(false);
  const second = startWorker(world, script);
  await staged(world, "flag");
  second.child.kill();
  await second.exit;
  const third = startWorker(world, script);
  await world.must("owner", "deny", "flag", "--reason", "More");
  await staged(world, "flag");
  await approveStaged(world, "flag");
  expect(await third.exit, third.log).toBe(0);
  expect(await git(world.repo.bare, "show", "agent/flag:src/a")).toBe("1\n2\n3");
  expect((await world.show("flag")).claim.epoch).toBe(1);
});

test("it takes more work while a review waits, carries a question, and outlasts the broker's restart", async () => {
  const world = await makeWorld();
  await sendPush(world, "one");
  const script = `if [ $RUN = 2 ]; then "${process.execPath}" "${BIN}" ask "$WAYBILL_KEY" Which; else echo $RUN > src/a; fi`;
  const worker = startWorker(world, script, { flags: [] });
  await staged(world, "one");
  await world.restart();
  await sendPush(world, "two", "--approve", "--pushes", "2");
  await eventually(async () => (await world.show("two")).question);
  await world.must("owner", "answer", "two", "This one");
  await world.reaches("two", "verified");
  expect(read(world, "prompt-3")).toContain("| This one");
  expect(await world.stateOf("one")).toBe("waiting");
  worker.child.kill();
  expect(await worker.exit).toBe(0);
});

test("a failing command backs off, leaves the queue alone, tells the person once, and recovers", async () => {
  const world = await makeWorld();
  const keys = ["one", "two", "three"];
  for (const key of keys) await sendPush(world, key, "--approve");
  const script = `[ -e "$HOME/mended" ] || { printf '\\033]0;title\\007Invalid API key\\b\\n' >&2; exit 1; }; echo 1 > src/a`;
  const worker = startWorker(world, script, { flags: ["--runs", "2"] });
  const { question } = await eventually(async () => (await world.show("one")).question && world.show("one"));
  expect(question.text).toMatch(/command is failing.*exit code 1.*Invalid API key/s);
  expect([runsOf(world), await world.stateOf("two"), await world.stateOf("three")]).toEqual([
    2,
    "queued",
    "queued",
  ]);
  expect(worker.log).toContain("one | Invalid API key\\u{8}\n");
  writeFileSync(join(world.dir, "mended"), "");
  for (const key of keys) await world.reaches(key, "verified");
  const asked = (await world.receipts()).filter(({ kind }) => kind === "question");
  expect([asked.map(({ decision }) => decision), runsOf(world)]).toEqual([["asked", "withdrawn"], 5]);
});

test("a hook's reason and a signer that waits go to the command, and a mistake that it removed is not pushed", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag", "--approve");
  writeFileSync(join(world.dir, "signer"), "#!/bin/sh\nsleep 60", { mode: 0o755 });
  const script = `case $RUN in
    1) echo x > stray; echo 1 > src/a; printf '#!/bin/sh\\necho Run the linter first; exit 1' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push;;
    2) rm .git/hooks/pre-push;;
    3) rm stray; git config commit.gpgsign true; git config gpg.program "$HOME/signer";;
    4) git config commit.gpgsign false;;
    esac; echo "Words of run $RUN, by $WAYBILL_CLAIM_TOKEN"`;
  const worker = startWorker(world, script, { flags: ["--once", "--runs", "4", "--timeout", "10s"] });
  expect(await worker.exit, worker.log).toBe(0);
  expect(read(world, "prompt-2")).toContain("Run the linter first");
  expect(read(world, "prompt-3")).toContain("path_outside_scope");
  expect(read(world, "prompt-4")).toMatch(/git commit was stopped after 10 seconds.*commit\.gpgsign/);
  const log = await git(world.repo.bare, "log", "--format=%s", "--name-only", "main..agent/flag");
  expect(log).toBe("Add src/a\n\nsrc/a");
  expect((await world.show("flag")).last_words).toBe("Words of run 4, by [secret]");
  expect(JSON.stringify(await world.receipts())).not.toContain("Words of");
});

test("no change is never a success, an overdue run is stopped, and a missing command costs no run", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const env = { HOME: world.dir, XDG_STATE_HOME: "" };
  const missing = await world.run("builder", ["work", "--once", "--", "no-such-agent"], { env });
  expect([missing.code, missing.stderr]).toEqual([1, expect.stringContaining("cannot run no-such-agent")]);
  const flags = ["--once", "--runs", "2", "--timeout", "1s"];
  startWorker(world, "[ $RUN = 1 ] && sleep 60; echo I may not write here", { flags });
  await world.reaches("flag", "waiting");
  expect(read(world, "prompt-2")).toContain("took too long");
  expect((await world.show("flag")).waiting_for).toMatch(/^review/);
  expect((await world.run("owner", ["review", "flag"])).stdout).toMatch(
    /own claim.*\n {2}\| I may not write here/,
  );
});

test("a pull request that follows the push costs no further run", async () => {
  const { world, hub } = await hubWorld();
  await sendPush(world, "flag", "--pr", "--expect", "pr-open", "--approve", "--pushes", "2");
  const worker = startWorker(world, "echo $RUN > src/a");
  expect(await worker.exit, worker.log).toBe(0);
  expect([runsOf(world), hub.pulls.length]).toEqual([1, 1]);
});

test("a message and a reviewer's comment run the command again, a bounded number of times, and its rebase is pushed", async () => {
  const { world, hub } = await hubWorld();
  await sendPush(world, "flag", "--pr", "--pushes", "5");
  await world.must("owner", "tell", "flag", "Keep it short");
  const script = "case $RUN in 3) git commit -q --amend -m Reworded;; *) echo $RUN > src/a;; esac";
  const worker = startWorker(world, script, { flags: ["--runs", "2"] });
  const stagedAfter = (run) => eventually(() => worker.log.match(/Staged/g)?.length === run);
  await stagedAfter(1);
  expect(read(world, "prompt-1")).toContain("| Keep it short");
  await world.must("owner", "tell", "flag", "Use 2");
  await stagedAfter(2);
  expect(read(world, "prompt-2")).toMatch(/Keep it short.*Use 2/s);
  await approveWhatWaits(world, "flag");
  await eventually(() => worker.log.includes("Reported complete"));
  hub.comment(1, "reviewer", "Reword the commit");
  await eventually(() => worker.log.match(/Staged/g).length === 3, 90_000);
  expect(read(world, "prompt-3")).toMatch(/other people's text.*Reword the commit/s);
  expect((await world.show("flag")).staged[0].pins.rewrite).toBe("true");
  hub.comment(1, "reviewer", "Again");
  const { text } = await eventually(async () => (await world.show("flag")).question, 90_000);
  expect([text, runsOf(world)]).toEqual([expect.stringMatching(/after run 2.*Again/s), 3]);
});

test.skipIf(lacksWall || lacksGitTools)("a file of Git LFS lands from behind the wall", async () => {
  const host = await lfsHost();
  const world = await makeWorld({
    repository: { files: { ...TRACKED, "old.bin": pointerTo("Old") } },
    via: host.via,
  });
  host.objects.set(sha256("Old"), Buffer.from("Old"));
  await sendPush(world, "art");
  const env = { ...gitWithLfs().env, HOME: world.dir };
  const ended = world.run(
    "builder",
    ["work", "--once", "--", "sh", "-c", "mkdir src; cat old.bin old.bin > src/new.bin"],
    { env },
  );
  const first = await Promise.race([staged(world, "art"), ended]);
  expect(first, first.stderr).toHaveProperty("pins");
  await approveStaged(world, "art");
  expect(await ended).toMatchObject({ code: 0 });
  expect(String(host.objects.get(sha256("OldOld")))).toBe("OldOld");
});

test.each([
  ["on a branch of its own", "git switch -qc own; echo 1 > src/a; git add .; git commit -qm own"],
  [
    "in the middle of a merge",
    "git switch -qc own; echo 1 > src/a; git add .; git commit -qm own; git switch -q -; git merge --no-ff --no-commit own",
  ],
])("a restart finds the work as the command left it, %s", async (_, first) => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const script = `if [ $RUN = 1 ]; then ${first}; kill_worker; else echo 2 >> src/a; fi`;
  await startWorker(world, script).exit;
  const second = startWorker(world, script);
  const gaveUp = second.exit.then(() => second.log);
  expect(await Promise.race([staged(world, "flag"), gaveUp])).toHaveProperty("pins");
  await approveStaged(world, "flag");
  expect(await second.exit, second.log).toBe(0);
  expect(await git(world.repo.bare, "show", "agent/flag:src/a")).toBe("1\n2");
});

test("conflict markers are not committed for the command, and a resolved file is", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const script = `if [ $RUN = 1 ]; then
      git switch -qc own; echo 1 > src/a; git add .; git commit -qm own
      git switch -q -; echo 2 > src/a; git add .; git commit -qm mine; git merge own; true
    else echo 3 > src/a; fi`;
  const worker = startWorker(world, script);
  await staged(world, "flag");
  await approveStaged(world, "flag");
  expect(await worker.exit, worker.log).toBe(0);
  expect(await git(world.repo.bare, "show", "agent/flag:src/a")).toBe("3");
  expect(read(world, "prompt-2")).toContain("resolve the conflicts in src/a first");
});

test("work that is stashed, on another branch, fast-forwarded or ignored by a template is never no change", async () => {
  const world = await makeWorld();
  const { work, bare } = world.repo;
  await git(work, "commit", "--allow-empty", "-qm", "Elsewhere");
  await git(work, "push", "-q", bare, "HEAD:refs/heads/feature");
  mkdirSync(join(world.dir, "template/info"), { recursive: true });
  writeFileSync(join(world.dir, "template/info/exclude"), "src/new\n");
  writeFileSync(join(world.dir, "gitconfig"), "[init]\ntemplateDir = ~/template\n");
  await sendPush(world, "flag");
  const script = `case $RUN in
    1) echo 1 > src/new; git stash -qu;;
    2) git switch -qc side; git stash pop; git add .; git commit -qm Side; git switch -q -;;
    3) git branch -D side; git merge origin/feature;; esac`;
  const worker = startWorker(world, `mkdir -p src; ${script}`, {
    env: { GIT_CONFIG_GLOBAL: join(world.dir, "gitconfig") },
  });
  await world.reaches("flag", "waiting");
  expect((await world.show("flag")).staged, worker.log).toMatchObject([
    { pins: { commit: await git(work, "rev-parse", "HEAD") } },
  ]);
  expect(read(world, "prompt-2")).toContain("in the stash");
  expect(read(world, "prompt-3")).toContain("on the branch side");
});
