import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { commitFiles, tryGit } from "../support/git.ts";
import { needs } from "../support/needs.ts";
import { codesOf, makeWorld, UPSTREAM_TOKEN } from "../support/world.ts";

const OTHER_ROUTES = [
  "GET /v1/receipts",
  "GET /v1/events",
  "GET /metrics",
  "GET /readyz",
  "GET /openapi.json",
  "POST /mcp",
  "GET /v1/nothing",
];
const GIT_ROUTES = [
  "GET /git/k/origin.git/info/refs?service=git-upload-pack",
  "POST /git/k/origin.git/git-upload-pack",
  "POST /git/k/origin.git/git-receive-pack",
];

function asking(world, token) {
  return async (route, body?) => {
    const [method, path] = route.split(" ");
    const response = await fetch(world.broker.url + path, {
      method,
      body,
      headers: token ? { authorization: `Bearer ${token}` } : {},
    });
    return { status: response.status, headers: response.headers, text: await response.text() };
  };
}

test("every route but /healthz is authenticated, and strangers cannot grow the chain", async () => {
  const world = await makeWorld();
  await world.handoff("k");
  const before = await world.receipts();
  const routes = [
    ...Object.values(ENDPOINTS).map(({ method, path }) => `${method} ${path.replace(/:\w+/g, "k")}`),
    ...OTHER_ROUTES,
  ];
  for (const token of [undefined, "wb_wrong"]) {
    for (const route of routes) expect((await asking(world, token)(route)).status, route).toBe(401);
    for (const route of GIT_ROUTES)
      expect((await asking(world, token)(route)).status, route).toBe(token ? 403 : 401);
  }
  expect((await asking(world)("GET /healthz")).status).toBe(200);
  expect(await world.receipts()).toEqual(before);
  const asAgent = asking(world, world.client("builder").identity.token);
  for (const route of ["GET /v1/receipts", "GET /v1/registry", GIT_ROUTES[0]])
    expect((await asAgent(route)).status, route).toBe(403);
});

test("a malformed request gets its cause and no trace, and changes nothing", async () => {
  const world = await makeWorld();
  const ask = asking(world, world.client("owner").identity.token);
  const before = await world.receipts();
  const bodies = [
    "{",
    "[]",
    "null",
    '{"packet":1,"packet":2}',
    '{"packet":{},"extra":1}',
    `{"packet":${"[".repeat(500)}${"]".repeat(500)}}`,
    Buffer.from([0xff, 0xfe]),
  ];
  for (const body of bodies) {
    const { status, text } = await ask("POST /v1/packets", body);
    expect([status, JSON.parse(text).error.code, /\n +at /.test(text)], text).toEqual([
      400,
      "request_malformed",
      false,
    ]);
  }
  for (const route of [
    "GET /v1/operations?limit=0",
    "GET /v1/operations?state=asleep",
    "GET /v1/operations/%00",
    "GET /v1/operations/%E0%A4",
    "GET /v1/receipts?after=x",
  ]) {
    expect((await ask(route)).status, route).toBe(400);
  }
  expect(await world.receipts()).toEqual(before);
  expect(world.broker.log).not.toContain('"level":50');
});

test("past each stated limit comes a refusal that names it", async () => {
  const world = await makeWorld({
    settings: {
      limits: {
        attachment_bytes: 1000,
        pack_bytes: 100_000,
        expanded_bytes: 1_000_000,
        commits: 3,
        paths: 5,
        staged_bytes: 10_000,
      },
    },
  });
  const owner = world.client("owner");
  expect(
    (await owner.call("send", { packet: `{"handoff":{"purpose":"${"x".repeat(2 ** 20)}"}}` })).reasons,
  ).toMatchObject([{ code: "packet_unreadable", message: expect.stringContaining("1 MiB") }]);
  expect(
    (await owner.call("send", { packet: `{"handoff":${"[".repeat(200)}${"]".repeat(200)}}` })).reasons[0]
      .message,
  ).toContain("100 levels");
  writeFileSync(join(world.dir, "large"), "x".repeat(1001));
  expect(
    (await world.ask("owner", "send", "builder", "x", "--attach", "large")).json.error.message,
  ).toContain("limits.attachment_bytes");
  await expect(owner.call("deny", { key: "k", text: "x".repeat(3 * 2 ** 20) })).rejects.toMatchObject({
    code: "request_too_large",
  });

  const work = await world.handoff("big");
  const pushes = {
    "pack_too_large.*100000": () => commitFiles(work, { "src/random": randomBytes(200_000) }),
    "pack_too_large.*1000000": () => commitFiles(work, { "src/zeros": Buffer.alloc(2_000_000) }),
    "too_many_paths.*5": () =>
      commitFiles(work, Object.fromEntries([..."abcdef"].map((name) => [`src/${name}`, name]))),
    "too_many_commits.*3": async () => {
      for (const count of "1234") await commitFiles(work, { "src/a": count });
    },
  };
  for (const [refusal, commit] of Object.entries(pushes)) {
    await commit();
    expect((await tryGit(work, ["push"])).stderr).toMatch(new RegExp(refusal));
    await tryGit(work, ["reset", "--hard", world.repo.head]);
  }
  expect((await world.push(work, { "src/random": randomBytes(20_000) })).stderr).toContain("staged: waiting");
  const other = await world.handoff("other");
  expect((await world.push(other, { "src/a": "1" })).stderr).toContain("staging_full");
  await world.must("owner", "cancel", "big");
  expect((await tryGit(other, ["push"])).stderr).toContain("staged: waiting");
});

test("a large push is staged in chunks and lands whole", async () => {
  const world = await makeWorld();
  const { commit, stderr } = await world.push(await world.handoff("large"), {
    "src/random": randomBytes(5 * 2 ** 20),
  });
  expect(stderr).toContain("staged: waiting");
  await world.must("owner", "approve", "large", "--commit", commit);
  expect((await tryGit(world.repo.bare, ["fsck", "--strict", commit])).code).toBe(0);
});

test("a caller over its rate is told when to come back, and others are not held up", async () => {
  const world = await makeWorld({ settings: { limits: { requests_per_minute: 5 } } });
  const ask = asking(world, world.client("builder").identity.token);
  for (let count = 0; count < 5; count++) expect((await ask("GET /v1/inbox")).status).toBe(200);
  const { status, headers, text } = await ask("GET /v1/inbox");
  expect([status, Number(headers.get("retry-after")) > 0, text]).toEqual([
    429,
    true,
    expect.stringContaining("limits.requests_per_minute"),
  ]);
  await world.must("owner", "status");
});

test("no credential, token or prose reaches a receipt, a log, an answer or a process argument", async () => {
  const world = await makeWorld();
  const [bin, calls] = [join(world.dir, "bin"), join(world.dir, "calls")];
  mkdirSync(bin);
  const realGit = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  writeFileSync(join(bin, "git"), `#!/bin/sh\necho "$@" >> '${calls}'\nexec '${realGit}' "$@"\n`, {
    mode: 0o755,
  });
  const env = { PATH: `${bin}:${process.env.PATH}` };
  await world.broker.stop();
  await world.start({ env });
  const answers = [];
  const run = async (name, ...args) => answers.push(await world.run(name, [...args, "--json"], { env }));

  await run(
    "owner",
    "send",
    "builder",
    "PROSE purpose",
    "--key",
    "k",
    "--push",
    "origin:agent/k",
    "--paths",
    "src/**",
  );
  await run("builder", "claim", "k", "--clone", "work");
  const work = join(world.dir, "work");
  await commitFiles(work, { "src/a.js": "PROSE content" }, "PROSE message");
  answers.push(await tryGit(work, ["push"], { env }));
  await run("builder", "ask", "k", "PROSE question");
  await run("owner", "answer", "k", "PROSE answer");
  await run("owner", "deny", "k", "--reason", "PROSE denial");
  const { commit, ...pushed } = await world.push(work, { "src/a.js": "PROSE again" });
  writeFileSync(join(world.home, "credentials/origin/token"), `${UPSTREAM_TOKEN}-expired`);
  await run("owner", "approve", "k", "--commit", commit);
  expect(codesOf(answers.at(-1))).toEqual(["broker_credentials_missing"]);
  writeFileSync(join(world.home, "credentials/origin/token"), UPSTREAM_TOKEN);
  await run("owner", "approve", "k", "--commit", commit);
  await run("builder", "show", "k");
  expect(await world.stateOf("k")).toBe("verified");

  const [, claimToken] = /Bearer ([\w-]+)/.exec(readFileSync(join(work, ".git/config"), "utf8"));
  const secrets = [
    UPSTREAM_TOKEN,
    btoa(`x-access-token:${UPSTREAM_TOKEN}`),
    claimToken,
    ...["owner", "builder"].map((name) => world.client(name).identity.token),
  ];
  const published = JSON.stringify(await world.receipts()) + world.broker.log + readFileSync(calls, "utf8");
  expect(published).toContain("index-pack");
  expect(published).not.toContain("PROSE");
  const ledger = ["ledger.sqlite", "ledger.sqlite-wal"]
    .map((file) => readFileSync(join(world.home, file), "latin1"))
    .join();
  for (const secret of secrets)
    expect(published + JSON.stringify([answers, pushed]) + ledger).not.toContain(secret);
});

test("with TLS it serves the API and git, and a client sends no token in the clear off this machine", async () => {
  needs("openssl");
  const world = await makeWorld();
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "tls.key", "-out", "tls.pem", ...subject],
    { cwd: world.home, stdio: "ignore" },
  );
  world.configure({ tls: { cert_file: "tls.pem", key_file: "tls.key" } });
  await world.restart("SIGTERM");
  const ca = join(world.home, "tls.pem");
  expect(
    await new Promise((resolve) =>
      get(`${world.broker.url}/healthz`, { ca: readFileSync(ca) }, ({ statusCode }) => resolve(statusCode)),
    ),
  ).toBe(200);
  expect((await world.run("owner", ["status"])).stderr).toContain("self-signed certificate");
  const env = { NODE_EXTRA_CA_CERTS: ca, GIT_SSL_CAINFO: ca };
  await world.run("owner", ["send", "builder", "k", "--key", "k", "--push", "origin:agent/k"], { env });
  expect((await world.run("builder", ["claim", "k", "--clone", "work"], { env })).code).toBe(0);
  expect(
    (await world.ask("owner", "login", world.identityOf("owner"), "--url", "http://broker.invalid")).json
      .error.message,
  ).toContain("in the clear");
});
