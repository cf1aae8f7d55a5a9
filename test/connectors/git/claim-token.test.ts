import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { mustBypassProxy } from "../../../src/client/checkout.ts";
import { overHttp, sendPush } from "../../mcp/session.ts";
import { commitFiles, GIT_ENV, git, tempFolder, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";
import { clone, listen } from "./harness.ts";

test("no proxy variable or git setting is given the claim token", async () => {
  const world = await makeWorld();
  const heard = [];
  const proxy = await listen(
    createServer((request, response) => {
      heard.push(request.headers.authorization ?? "no token");
      response.writeHead(502).end();
    }),
  );
  const settings = join(world.dir, "gitconfig");
  const sections = ["http", `http "${world.broker.url}"`, 'remote "origin"', 'remote "waybill"'];
  writeFileSync(settings, sections.map((section) => `[${section}]\nproxy = ${proxy}\n`).join(""));
  const env = { http_proxy: proxy, https_proxy: proxy, all_proxy: proxy, GIT_CONFIG_GLOBAL: settings };
  const folders = { cloned: tempFolder(), here: await clone(world.repo.bare), printed: tempFolder() };
  for (const key of Object.keys(folders)) await sendPush(world, key, "--paths", `${key}/**`);

  await world.run("builder", ["claim", "cloned", "--clone", folders.cloned], { env });
  await world.run("builder", ["claim", "here", "--here"], { env, cwd: folders.here });
  const { text } = await (await overHttp(world)).call("claim", { key: "printed" });
  await promisify(execFile)("sh", ["-c", text.match(/(?<=^\$ ).*/gm).join("\n")], {
    cwd: folders.printed,
    env: { ...GIT_ENV, ...env },
  }).catch(() => {});
  expect(heard).toEqual([]);
  for (const [key, work] of Object.entries(folders)) {
    const remote = key === "here" ? "waybill" : "origin";
    for (const target of [remote, await git(work, "remote", "get-url", remote)])
      expect((await tryGit(work, ["fetch", target], { env })).code).toBe(0);
    await commitFiles(work, { [`${key}/a`]: key });
    expect((await tryGit(work, ["push", remote, "HEAD"], { env })).stderr).toContain("staged");
  }
  expect(heard).toEqual([]);
  await tryGit(world.dir, ["ls-remote", `${world.broker.url}/other.git`], { env });
  expect(heard).toEqual(["no token"]);
});

test("a proxy stays in use for a broker on another machine behind TLS", () => {
  const urls = ["https://broker.example", "http://broker.example", "https://localhost:7420", "https://[::1]"];
  expect(urls.map(mustBypassProxy)).toEqual([false, true, true, true]);
});

test("finished work learns of no later commit until it is reopened, and can repeat its push", async () => {
  const world = await makeWorld();
  const work = await world.handoff("done");
  const { commit } = await world.push(work, { "src/a": "a" });
  await world.must("owner", "approve", "done", "--commit", commit);
  await world.reaches("done", "verified");
  const onMain = await world.moveUpstream("main", { later: "later" });
  for (const version of [0, 2]) {
    const { stderr } = await tryGit(work, ["-c", `protocol.version=${version}`, "fetch"]);
    expect(stderr).toContain("operation_ended");
  }
  const [name, value] = (
    await git(work, "config", "--get-urlmatch", "http.extraHeader", await urlOf(work))
  ).split(": ");
  const direct = await fetch(`${await urlOf(work)}/git-upload-pack`, {
    method: "POST",
    headers: { [name]: value },
    body: `0032want ${onMain}\n00000009done\n`,
  });
  expect(direct.status).toBe(403);
  expect((await tryGit(work, ["push"])).stderr).toContain("Everything up-to-date");

  const onBranch = await world.moveUpstream("agent/done", { later: "later still" });
  const { stderr } = await tryGit(work, ["push"], { env: { GIT_TRACE_PACKET: "1" } });
  expect(stderr).toContain(`${commit} .have`);
  for (const later of [onMain, onBranch]) expect(stderr).not.toContain(later.slice(0, 12));

  await world.must("owner", "amend", "done", "--pushes", "2");
  await git(work, "fetch");
  expect(await git(work, "rev-parse", "origin/main")).toBe(onMain);
});

const urlOf = (work) => git(work, "remote", "get-url", "origin");

test.each([
  ["cancel", [], "operation_ended"],
  ["release", ["--force"], "completion_unknown_key"],
])("after %s, the token neither fetches nor is shown a tip", async (command, flags, code) => {
  const world = await makeWorld();
  const work = await world.handoff("ended");
  await world.must("owner", command, "ended", ...flags);
  for (const action of ["fetch", "push"]) expect((await tryGit(work, [action])).stderr).toContain(code);
});
