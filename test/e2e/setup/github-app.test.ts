import { generateKeyPairSync, verify } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Home } from "../../../src/broker/home/home.ts";
import { remoteOptions } from "../../../src/broker/home/remotes.ts";
import { waybill } from "../../support/cli.ts";
import { makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";
import { listen } from "./support.ts";

const newKeys = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const app = newKeys();

function isSignedByApp(authorization) {
  const [header, claims, signature] = authorization.replace(/^bearer /i, "").split(".");
  const [{ alg }, { iss, iat, exp }] = [header, claims].map((part) =>
    JSON.parse(Buffer.from(part, "base64url").toString()),
  );
  const now = Date.now() / 1000;
  const isValid = alg === "RS256" && String(iss) === "12" && iat <= now && now < exp && exp <= now + 600;
  return (
    isValid &&
    verify("sha256", Buffer.from(`${header}.${claims}`), app.publicKey, Buffer.from(signature, "base64url"))
  );
}

/** GitHub's token endpoint, for app 12 and its installation 34. */
async function standIn({ minutes = 60 } = {}) {
  const granted = [];
  const { url } = await listen(async (request, response) => {
    const body = await json(request);
    const answer = (status, value) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (!isSignedByApp(request.headers.authorization))
      return answer(401, { message: "The JWT is not the app's" });
    if (request.url !== "/api/app/installations/34/access_tokens")
      return answer(404, { message: "Not Found" });
    granted.push(body);
    answer(201, { token: UPSTREAM_TOKEN, expires_at: new Date(Date.now() + minutes * 60_000).toISOString() });
  });
  return { granted, api: `${url}/api` };
}

async function worldWithApp(api, { key = app.privateKey, ids = "12:34" } = {}) {
  const world = await makeWorld();
  const file = join(world.dir, "app.pem");
  writeFileSync(file, key.export({ type: "pkcs1", format: "pem" }).replaceAll("\n", "\r\n"));
  const url = `${world.upstream.url}/project.git`;
  const flags = ["--github-app", ids, "--github-api", api, "--credential-file", file, "--home", world.home];
  const added = await waybill(["remote", "add", "hub", url, ...flags, "--json"]);
  const home = new Home(world.home);
  return {
    world,
    added,
    credential: () => remoteOptions(home, home.settings.remotes.hub, world.dir).credential(),
  };
}

test("a push lands with one token of the app's, narrowed to the repository", async () => {
  const { granted, api } = await standIn();
  const { world, added } = await worldWithApp(api);
  expect(added.json).toEqual({ added: "hub", warnings: [] });
  granted.length = 0;
  const work = await world.handoff("app", "--push", "hub:agent/app", "--approve");
  const { commit } = await world.push(work, { "src/a.js": "a\n" });
  expect(await world.tip("agent/app")).toBe(commit);
  expect(granted).toEqual([{ repositories: ["project"] }]);
  expect(world.broker.log + JSON.stringify(await world.receipts())).not.toContain(UPSTREAM_TOKEN);
});

test.each([
  [60, true],
  [2, false],
])("a token with %i minutes left is kept: %s", async (minutes, isKept) => {
  const { granted, api } = await standIn({ minutes });
  const { credential } = await worldWithApp(api);
  expect(await credential()).toBe(`x-access-token:${UPSTREAM_TOKEN}`);
  const before = granted.length;
  await credential();
  expect(granted.length === before).toBe(isKept);
});

test.each([
  ["another app's key", { key: newKeys().privateKey }, "The JWT is not the app's"],
  ["another installation", { ids: "12:35" }, "Not Found"],
])("%s gets GitHub's reason", async (_, wrong, words) => {
  const { added } = await worldWithApp((await standIn()).api, wrong);
  expect(added.json.warnings).toEqual([expect.stringContaining(`no token for GitHub App 12: ${words}`)]);
});

test("the app's JWT follows no redirect", async () => {
  const { granted, api } = await standIn();
  const { url } = await listen((request, response) =>
    response.writeHead(307, { location: api + request.url }).end(),
  );
  const { added } = await worldWithApp(url);
  expect(added.json.warnings).toEqual([expect.stringContaining("the API redirects")]);
  expect(granted).toEqual([]);
});
