import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { readIdentity } from "../../src/client/index.ts";
import { commitFiles, GIT_ENV, tempFolder } from "../support/git.ts";
import { makeWorld, serve } from "../support/world.ts";
import { approveStaged, overHttp, sendPush } from "./session.ts";

/** Runs the commands that an answer gives, as a model would. */
function runCommandsIn({ text }, cwd) {
  const script = text.match(/(?<=^\$ ).*/gm).join("\n");
  return promisify(execFile)("sh", ["-c", script], { cwd, env: GIT_ENV }).catch((failure) => failure);
}

test.for([
  ["2025", {}],
  ["2026", { versionNegotiation: { mode: "auto" } }],
])("the official client completes a handoff across two brokers, in the %s protocol", async ([, options]) => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const other = await serve(world.home, { args: [] });
  const one = await overHttp(world, { options });
  const two = await overHttp(world, { options, url: other.url });

  const claim = await one.call("claim", { key: "flag" });
  const held = { key: "flag", claim_token: claim.claim_token };
  expect(await two.call("claim", { key: "flag" })).toMatchObject({ isError: true });
  expect(await two.call("claim", held)).toMatchObject({ decision: "ACCEPT" });
  expect(await two.call("report", { key: "flag", event: "progress" })).toMatchObject({ isError: true });
  expect(await two.call("report", { ...held, event: "progress" })).toMatchObject({ state: "working" });

  const work = tempFolder();
  await runCommandsIn(claim, work);
  const commit = await commitFiles(work, { "src/flag.js": "1" });
  const proposal = await two.call("propose", held);
  expect(proposal).toMatchObject({ isError: true, text: expect.stringContaining("Nothing was proposed") });
  expect((await runCommandsIn(proposal, work)).stderr).toContain("Staged");
  const waiting = two.call("wait", held);
  await approveStaged(world, "flag");
  expect(await waiting).toMatchObject({ state: "verified" });
  expect(await world.tip("agent/flag")).toBe(commit);
  expect(world.broker.log + other.log + JSON.stringify(await world.receipts())).not.toContain(
    held.claim_token,
  );
  expect(await other.stop()).toBe(0);
});

test("only an agent's token is served, never a web page, and the API's own limits hold", async () => {
  const world = await makeWorld();
  const bearer = (name) => ({ authorization: `Bearer ${readIdentity(world.identityOf(name)).token}` });
  async function statusWith(headers, body = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}') {
    const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const init = { method: "POST", headers: { ...usual, ...headers }, body };
    return (await fetch(`${world.broker.url}/mcp`, init)).status;
  }
  expect(await statusWith(bearer("builder"))).toBe(200);
  expect(await statusWith({})).toBe(401);
  expect(await statusWith(bearer("owner"))).toBe(403);
  expect(await statusWith({ ...bearer("builder"), origin: "http://localhost" })).toBe(403);
  expect(await statusWith(bearer("builder"), "{")).toBe(400);

  await sendPush(world, "flag");
  const { call } = await overHttp(world);
  expect((await call("claim", { key: "flag", claim_token: "guessable" })).text).toContain("expected ct_");
  const { claim_token } = await call("claim");
  expect(await call("send", { packet: "{}", claim_token })).toMatchObject({ decision: "REJECT" });
});
