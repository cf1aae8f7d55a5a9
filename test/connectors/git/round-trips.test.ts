// How many requests a push, an approval and a fetch wait for, one after another. GitHub is a stand-in here.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { approveReview } from "../../../src/client/index.ts";
import { GITEA } from "../../../src/connectors/forge/gitea.ts";
import { withAgent } from "../../support/forge-story.ts";
import { git, tempFolder } from "../../support/git.ts";
import { startGitHub } from "../../support/github.ts";
import { relayTo } from "../../support/network.ts";
import { makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";
import { listen } from "./harness.ts";

const BRANCH = "agent/a";
const [READ, SEND] = ["POST git-upload-pack", "POST git-receive-pack"];

/** Hosts that answer nothing until all that `together` names has been asked. Requests in series would never end. */
function watchedHosts() {
  const hosts = { asked: [], connections: 0, together: [], serve };
  const held = [];
  async function serve(handle, nameOf) {
    const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
      const name = nameOf(request);
      if (!name) return handle(request, response);
      hosts.asked.push(name);
      if (!request.socket.wasUsed) hosts.connections += Number(name.includes("git-"));
      request.socket.wasUsed = true;
      held.push(() => handle(request, response));
      if (hosts.together.every((each) => hosts.asked.includes(each))) for (const go of held.splice(0)) go();
    });
    return listen(server);
  }
  return hosts;
}

function questionOf({ url }) {
  if (url.includes("/branches/")) return "is it protected";
  // The list that the broker reads in the background names no branch.
  if (url.includes("head="))
    return url.includes("state=open") ? "does it merge by itself" : "has it been merged";
}

test("with a forge, a push and an approval wait for three requests on one connection, and a fetch for one", async () => {
  // However slow this machine is, what the broker has read or opened a moment ago does not grow old.
  const slowClock = join(tempFolder(), "slow-clock.cjs");
  writeFileSync(
    slowClock,
    `const [now, later] = [performance.now.bind(performance), setTimeout];
    performance.now = () => now() / 1000;
    // Nor does its wait for the end of a push's answer run out.
    globalThis.setTimeout = (act, ms, ...rest) => later(act, ms === 40 ? 60_000 : ms, ...rest);`,
  );
  const hosts = watchedHosts();
  const world = await makeWorld({
    via: (url) => hosts.serve(relayTo(url), ({ method, url }) => `${method} ${/git-\w+-pack/.exec(url)}`),
    env: { NODE_OPTIONS: `--require ${slowClock}` },
  });
  const hub = await startGitHub(UPSTREAM_TOKEN, { bare: world.repo.bare });
  const { origin } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8")).remotes;
  world.configure({
    remotes: { origin: { ...origin, github_api: await hosts.serve(relayTo(hub.url), questionOf) } },
  });
  const { box } = await withAgent(world);
  Object.assign(hosts, { asked: [], connections: 0 });
  expect((await box.push(BRANCH, { "src/a.js": "1" })).code).toBe(0);
  // The first push needs nothing but the connection that the clone has left.
  expect(hosts).toMatchObject({ asked: [READ, SEND, READ], connections: 0 });

  const AT_ONCE = [READ, "does it merge by itself", "has it been merged", "is it protected"];
  async function inThreeSteps(work) {
    Object.assign(hosts, { asked: [], connections: 0, together: AT_ONCE });
    await work();
    hosts.together = [];
    expect([hosts.asked.slice(0, 4).sort(), ...hosts.asked.slice(4)]).toEqual([AT_ONCE, SEND, READ]);
    expect(hosts.connections).toBe(0);
  }
  await inThreeSteps(async () => expect((await box.push(BRANCH, { "src/a.js": "2" })).code).toBe(0));

  // What was read for a push that sent nothing does not serve the next.
  hosts.asked = [];
  expect((await box.git("push", "origin", BRANCH)).stderr).toContain("up-to-date");
  await expect.poll(() => hosts.asked.toSorted(), { timeout: 30_000 }).toEqual(AT_ONCE);
  hub.protected.push(BRANCH);
  const { commit, stderr } = await box.push(BRANCH, { "src/a.js": "3" });
  expect(stderr).toContain("Staged");

  const person = world.client("owner");
  const review = await person.call("review", { key: (await world.show(BRANCH)).operation_id });
  await inThreeSteps(async () =>
    expect(await approveReview(person, review)).toMatchObject([{ decision: "EXECUTED" }]),
  );
  expect(await world.tip(BRANCH)).toBe(commit);

  for (const _ of ["first", "second"]) {
    hosts.asked = [];
    await box.git("fetch");
    expect(hosts.asked).toEqual([READ]);
  }
  // The answer that was kept for those is not given once anything has changed.
  const moved = await world.moveUpstream("main", { "theirs.txt": "new" });
  await box.git("fetch");
  expect((await box.git("rev-parse", "origin/main")).stdout.trim()).toBe(moved);
  await box.git("ls-remote", "--symref", "origin", "HEAD");
  await git(world.repo.bare, "symbolic-ref", "HEAD", `refs/heads/${BRANCH}`);
  expect((await box.git("ls-remote", "--symref", "origin", "HEAD")).stdout).toContain(
    `ref: refs/heads/${BRANCH}`,
  );
});

test("Gitea is asked at once for all that it took last time to learn whether a branch merges by itself", async () => {
  const time = "2030-01-01T00:00:00Z";
  const end = { ref: BRANCH, label: BRANCH, sha: "", repo: { id: 1 } };
  const pull = { number: 1, state: "open", head: end, base: end, created_at: time, updated_at: time };
  const pages = [[{ type: "comment" }]];
  const pageOf = (url) => /page=(\d)/.exec(url)?.[1];
  const hosts = watchedHosts();
  const api = await hosts.serve(
    ({ url }, response) =>
      response.end(JSON.stringify(pageOf(url) ? (pages[pageOf(url) - 1] ?? []) : [pull])),
    ({ url }) => pageOf(url) ?? "pulls",
  );
  const forge = GITEA.open({ api, owner: "team", repo: "project", token: async () => "token" });
  expect(await forge.mergesByItself(BRANCH)).toBe(false);
  pages.push([{ type: "pull_scheduled_merge" }]);
  Object.assign(hosts, { asked: [], together: ["pulls", "1", "2"] });
  expect(await forge.mergesByItself(BRANCH)).toBe(true);
  expect(hosts.asked.sort()).toEqual(["1", "2", "3", "pulls"]);
});
