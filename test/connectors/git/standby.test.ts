import { execFileSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { STANDBY_MS } from "../../../src/connectors/git/standby.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { BRANCH, clone, httpProject, project, propose, serve, tipIn } from "./harness.ts";

const quarantinesOf = ({ cacheDir }) => readdirSync(join(cacheDir, "quarantine"));

/** The git processes that this one has started and that still run. */
function waiting() {
  const listing = execFileSync("ps", ["-A", "-o", "ppid=,pid=,comm="], { encoding: "utf8" });
  return [...listing.matchAll(new RegExp(`^ *${process.pid} +(\\d+) \\S*git$`, "gm"))].map(([, pid]) =>
    Number(pid),
  );
}

const expectWaiting = (count) => vi.waitFor(() => expect(waiting()).toHaveLength(count), 10_000);

/** The first advertisement makes the mirror. */
async function announcePush(remote) {
  for (let count = 0; count < 2; count++) await remote.advertisePush([BRANCH], []);
}

async function standingBy() {
  const setting = await project();
  await announcePush(setting.remote);
  await expectWaiting(4);
  return setting;
}

test("processes that no pack comes for are ended in time, and leave nothing behind", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const { remote } = await standingBy();
  expect(quarantinesOf(remote)).toHaveLength(1);
  vi.advanceTimersByTime(STANDBY_MS);
  await expectWaiting(0);
  await vi.waitFor(() => expect(quarantinesOf(remote)).toEqual([]));
});

test("closing ends them, and none is started for a push that ends afterwards", async () => {
  const setting = await standingBy();
  await commitFiles(setting.work, { "a.txt": "a" });
  const { quarantine } = await propose(setting);
  await setting.remote.advertisePush([BRANCH], []);
  await setting.remote.close();
  await quarantine.discard();
  await sleep(50);
  await expectWaiting(0);
  expect(quarantinesOf(setting.remote)).toEqual([]);
});

test("only the eight remotes that were last made ready keep theirs", async () => {
  const remotes = [];
  for (let count = 0; count < 9; count++) {
    const { remote } = await project();
    await announcePush(remote);
    await expectWaiting(4 * Math.min(8, remotes.push(remote)));
  }
  await vi.waitFor(() =>
    expect(remotes.map((each) => quarantinesOf(each).length)).toEqual([0, ...Array(8).fill(1)]),
  );
});

test.each([
  [
    "the processes were killed",
    async () => {
      for (const pid of waiting()) process.kill(pid, "SIGKILL");
      await expectWaiting(0);
    },
  ],
  ["the cache was deleted", ({ remote }) => rmSync(remote.cacheDir, { recursive: true })],
  [
    "the mirror was deleted",
    ({ remote }) => rmSync(join(remote.cacheDir, "mirror.git"), { recursive: true }),
  ],
  [
    "the mirror grew and was repacked",
    async ({ remote, work }) => {
      await commitFiles(work, { "theirs.txt": "theirs" });
      await git(work, "push", "origin", BRANCH);
      await remote.advertisePush([BRANCH], []);
      await remote.fileDigests(BRANCH, ["theirs.txt"]);
      await git(join(remote.cacheDir, "mirror.git"), "repack", "-a", "-d");
    },
  ],
])("a push lands though %s while they waited", async (_, disturb) => {
  const setting = await standingBy();
  await disturb(setting);
  const commit = await commitFiles(setting.work, { "a.txt": "a" });
  const proposal = await propose(setting);
  onTestFinished(() => proposal.quarantine.discard());
  expect(proposal.paths).toEqual(["a.txt"]);
  expect(await proposal.send()).toEqual({ outcome: "accepted" });
  expect(await tipIn(setting.bare)).toBe(commit);
});

test("a branch that somebody made since the last fetch is judged by its live tip", async () => {
  const setting = await httpProject();
  const work = await clone(await serve(setting.remote));
  const theirs = await commitFiles(setting.work, { "theirs.txt": "theirs" });
  await git(setting.work, "push", "origin", BRANCH);
  await commitFiles(work, { "ours.txt": "ours" });
  expect((await tryGit(work, ["push", "origin", `HEAD:refs/heads/${BRANCH}`])).stderr).toContain(
    "non_fast_forward",
  );
  expect(await tipIn(setting.bare)).toBe(theirs);
});

test("git is never told that a branch which has gone from the upstream is up to date", async () => {
  const setting = await httpProject();
  const work = await clone(await serve(setting.remote));
  const commit = await commitFiles(work, { "ours.txt": "ours" });
  for (let pushes = 0; pushes < 2; pushes++) {
    await git(work, "push", "origin", `HEAD:refs/heads/${BRANCH}`);
    expect(await tipIn(setting.bare)).toBe(commit);
    await git(setting.bare, "update-ref", "-d", `refs/heads/${BRANCH}`);
  }
});

test("only one advertisement at a time goes ahead of an upstream that has not answered", async () => {
  const { remote, host } = await httpProject();
  await remote.advertisePush([BRANCH], []);
  const held = [];
  host.intercept = (_request, _response, pass) => held.push(pass);
  await remote.advertisePush([BRANCH], []);
  const second = remote.advertisePush([BRANCH], []);
  expect(await Promise.race([second, sleep(200, "waiting")])).toBe("waiting");
  host.intercept = undefined;
  for (const pass of held) pass();
  await second;
});
