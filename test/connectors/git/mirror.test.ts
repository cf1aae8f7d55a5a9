import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { overHttp, sendPush } from "../../mcp/session.ts";
import { commitFiles, GIT_ENV, git, tryGit } from "../../support/git.ts";
import { eventually, makeWorld } from "../../support/world.ts";
import { clone, httpProject, listen, propose, serve } from "./harness.ts";

const files = { "large.bin": randomBytes(100_000), "a.txt": "one\n" };

async function mirrored() {
  const errors = [];
  const log = { info() {}, error: (fields) => errors.push(fields) };
  const setting = await httpProject({ log }, { files });
  await setting.remote.ensureMirror();
  return { ...setting, errors, mirror: join(setting.remote.cacheDir, "mirror.git") };
}

function zero(path) {
  const bytes = readFileSync(path);
  const start = Math.floor(bytes.length / 2);
  chmodSync(path, 0o600);
  writeFileSync(path, bytes.fill(0, start, Math.min(bytes.length, start + 64)));
}

function packFile(mirror, ending) {
  const folder = join(mirror, "objects/pack");
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(ending)),
  );
}

async function zeroLooseObject(mirror) {
  const input = readFileSync(packFile(mirror, ".pack"));
  for (const ending of [".pack", ".idx"]) rmSync(packFile(mirror, ending));
  await tryGit(mirror, ["unpack-objects"], { input });
  const id = await git(mirror, "rev-parse", "main:large.bin");
  zero(join(mirror, "objects", id.slice(0, 2), id.slice(2)));
}

test.each([
  ["a pack", (mirror) => zero(packFile(mirror, ".pack"))],
  ["an index", (mirror) => zero(packFile(mirror, ".idx"))],
  ["a loose object", zeroLooseObject],
  ["packed-refs", (mirror) => zero(join(mirror, "packed-refs"))],
  ["the config", (mirror) => zero(join(mirror, "config"))],
])(
  "zeroes in %s are logged, and the clone, fetch, push or review that meets them succeeds",
  async (_, damage) => {
    const setting = await mirrored();
    const { mirror, errors } = setting;
    const url = await serve(setting.remote);
    await damage(mirror);
    const work = await clone(url);
    await damage(mirror);
    await git(work, "fetch");
    await damage(mirror);
    await commitFiles(setting.work, { "a.txt": "two\n" });
    const proposal = await propose(setting);
    await damage(mirror);
    expect((await proposal.review()).overall[0].patch).toContain("-one");
    await damage(mirror);
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
    expect(errors).toHaveLength(5);
  },
);

test("bad requests cause no rebuild", async () => {
  const setting = await mirrored();
  const { remote, errors, host } = setting;
  const fetched = async (body) => buffer(await remote.serveFetch(Readable.from([body]), undefined));
  await expect(fetched("junk")).rejects.toThrow();
  await expect(fetched("0009junk\n0000")).rejects.toThrow();
  expect(String(await fetched(`0032want ${"1".repeat(40)}\n00000009done\n`))).toContain("not our ref");
  await expect(propose(setting, {}, Buffer.from("no pack"))).rejects.toThrow();
  await expect(propose(setting, { commit: "1".repeat(40) })).rejects.toThrow();
  host.requests.length = 0;
  await remote.ensureMirror();
  expect([errors, host.requests]).toEqual([[], []]);
});

test("a first mirror outlasts every limit and the client that began it, is shared, and shows progress", async () => {
  let packs = 0;
  const throttled = (upstream) =>
    listen(
      createServer((request, response) => {
        const { method, headers } = request;
        const onward = forward(upstream + request.url, { method, headers }, async (answer) => {
          const body = await buffer(answer);
          if (body.includes("PACK")) packs++;
          response.writeHead(answer.statusCode, answer.headers);
          for (let at = 0; at < body.length; at += 2_500, await sleep(200))
            response.write(body.subarray(at, at + 2_500));
          response.end();
        });
        request.pipe(onward);
      }),
    );
  const preload = fileURLToPath(new URL("../../support/short-limits.cjs", import.meta.url));
  const env = { NODE_OPTIONS: `--require "${preload}"` };
  const world = await makeWorld({ repository: { files }, via: throttled, env });
  await sendPush(world, "plain");
  await sendPush(world, "shown", "--paths", "other/**");
  const { claim_token } = await (await overHttp(world)).call("claim", { key: "plain" });
  const args = [
    "clone",
    "-c",
    `http.extraHeader=Authorization: Bearer ${claim_token}`,
    `${world.broker.url}/git/plain/origin.git`,
  ];
  const impatient = spawn("git", [...args, "gone"], { cwd: world.dir, env: GIT_ENV, detached: true });
  await eventually(() => packs);
  process.kill(-impatient.pid);

  const [plain, shown] = await Promise.all([
    tryGit(world.dir, [...args, "plain"]),
    world.run("builder", ["claim", "shown", "--clone", "shown"]),
  ]);
  expect([plain.code, shown.code], plain.stderr + shown.stderr).toEqual([0, 0]);
  expect(packs).toBe(1);
  expect(shown.stderr).toMatch(/The broker is copying the repository\. \w+ objects: \d/);
  expect(world.broker.log).toMatch(/"remote":"origin","progress":"\w+ objects.*the git mirror is built/s);
});
