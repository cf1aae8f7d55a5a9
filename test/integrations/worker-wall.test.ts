// What a walled command can do at the broker.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { handoffTokenFor } from "../../src/api/handoff-token.ts";
import { Client } from "../../src/client/client.ts";
import { builtinCrypto, newToken } from "../../src/node/crypto.ts";
import { approveStaged, sendPush } from "../mcp/session.ts";
import { GIT_ENV } from "../support/git.ts";
import { lacksWall } from "../support/person.ts";
import { eventually, makeWorld } from "../support/world.ts";

const { sha256 } = builtinCrypto;
const identityOf = (world) => JSON.parse(readFileSync(world.identityOf("builder"), "utf8"));

test("a pass opens its own handoff and no other, until the claim has another holder", async () => {
  const world = await makeWorld();
  const identity = { ...identityOf(world), url: world.broker.url };
  const agent = new Client(identity);
  const key = "mine/é";
  const [claimToken, others] = [newToken("ct"), newToken("ct")];
  await world.must("owner", "send", "builder", "Do it", "--key", key, "--push", "origin:agent/mine");
  await sendPush(world, "other");
  await agent.call("claim", { key, claim_token: claimToken });
  await agent.call("claim", { key: "other", claim_token: others });
  const withToken = (token) => new Client({ ...identity, token, key: undefined });
  const pass = handoffTokenFor({ key, claimToken }, sha256(identity.token), sha256);
  const client = withToken(pass);
  const codeOf = (asking) =>
    asking.then(
      () => "open",
      ({ code }) => code,
    );

  expect(await client.call("show", { key })).toMatchObject({ operation_id: key });
  expect((await client.call("status", {})).operations).toMatchObject([{ operation_id: key }]);
  expect(await codeOf(client.receipts({ key }).then((stream) => stream.toArray()))).toBe("open");
  const beyond = [
    client.call("show", { key: "other" }),
    client.call("show", { key: "agent/other" }),
    client.call("file", { key: "other", sha256: sha256("") }),
    client.call("complete", { key: "other", claim_token: others }),
    client.call("report", { key, event: "delegated", to: "builder" }),
    client.call("issues", {}),
    client.receipts({ key: "other" }),
  ];
  expect(await Promise.all(beyond.map(codeOf))).toEqual(beyond.map(() => "not_permitted"));

  // Whatever endpoint is added later is closed until it is listed.
  const routes = [
    ...Object.values(ENDPOINTS),
    ...["/v1/events", "/mcp", "/metrics"].map((path) => ({ method: "GET", path })),
  ];
  const answered: string[] = [];
  for (const { method, path } of routes) {
    const { ok } = await fetch(world.broker.url + path.replace(/:\w+/g, "other"), {
      method,
      headers: { authorization: `Bearer ${pass}`, "content-type": "application/json" },
      body: method === "POST" ? "{}" : undefined,
    });
    if (ok) answered.push(path);
  }
  expect(answered.sort()).toEqual(["/v1/operations", "/v1/tools", ENDPOINTS.whoami.path].sort());

  const forged = [
    claimToken,
    handoffTokenFor({ key, claimToken }, sha256("a guess"), sha256),
    pass.replace(claimToken, others).replace(/[^.]+$/, "other"),
    "wbc_x.y.%",
  ];
  for (const token of forged) expect(await codeOf(withToken(token).call("whoami", {}))).toBe("unauthorized");
  await world.must("owner", "release", key, "--force");
  await agent.call("claim", { key, claim_token: newToken("ct") });
  expect(await codeOf(client.call("show", { key }))).toBe("unauthorized");
});

test.skipIf(lacksWall)(
  "a walled command has neither its identity's token nor its key, and can still ask and read what it is shown",
  async () => {
    const world = await makeWorld();
    const { token, key } = identityOf(world);
    await sendPush(world, "mine");
    await sendPush(world, "other");
    const script = `grep -q Blue || exec waybill ask --as "$WAYBILL_IDENTITY" "$WAYBILL_KEY" "Which colour?"
    mkdir -p src; cp ~/colour src/a || exit; waybill show other 2>&1; waybill claim other 2>&1
    (env; cat "$WAYBILL_IDENTITY" ${world.identityOf("builder")} 2>&1) | grep -c -e "\${0#x}" -e "\${1#x}"; true`;
    const halves = [token, key.private_key].map((secret) => `x${secret.slice(-20)}`);
    const work = (...read) =>
      world.run("builder", ["work", "--once", ...read, "--", "sh", "-c", script, ...halves], {
        env: { ...GIT_ENV, HOME: world.dir },
      });
    expect((await work("--read", world.dir)).stderr).toContain("name the files or folders in it");
    writeFileSync(join(world.dir, "colour"), "Blue\n");
    const ended = work("--read", join(world.dir, "colour"), "--read", world.identityOf("builder"));
    await eventually(async () => (await world.show("mine")).question);
    await world.must("owner", "answer", "mine", "Blue");
    await eventually(async () => (await world.show("mine")).staged?.[0]);
    const { last_words } = await world.show("mine");
    expect(last_words.match(/only on its own handoff, mine/g), last_words).toHaveLength(2);
    expect(last_words).toMatch(/\n0$/);
    await approveStaged(world, "mine");
    expect(await ended).toMatchObject({ code: 0 });
  },
);

test.skipIf(lacksWall)(
  "a run that the wall blocked is not passed off as no change, until its sender has been told",
  async () => {
    const world = await makeWorld();
    const server = createServer((_, response) => response.end()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const host = `localhost:${server.address().port}`;
    await sendPush(world, "mine");
    const script = `curl -sf --noproxy '' http://${host}/ && mkdir -p src && echo reached > src/a; true`;
    const work = () =>
      world.run("builder", ["work", "--once", "--", "sh", "-c", script], {
        env: { ...GIT_ENV, HOME: world.dir },
      });
    await work();
    expect((await world.show("mine")).question.text).toContain(`waybill allow ${host}`);
    await world.must("owner", "answer", "mine", "It does not need that");
    const ended = work();
    await eventually(async () => (await world.show("mine")).waiting_for === "review:owner", 120_000);
    await world.must("owner", "cancel", "mine");
    expect((await ended).stderr).toContain("Reported that nothing changed");
  },
);
