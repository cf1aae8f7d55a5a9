import { request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { eventually, makeWorld } from "../support/world.ts";

const LIMIT = 500;

async function flooded(path, body, isFinished, { agents = ["builder"], each = LIMIT + 50 } = {}) {
  const world = await makeWorld({ agents });
  await world.must("owner", "report", "work", "delegated", "--to", "builder");
  const headersOf = (name) => ({ authorization: `Bearer ${world.client(name).identity.token}` });
  const ended = [];
  const open = (headers) => {
    const sent = request(world.broker.url + path, { method: "POST", headers, agent: false });
    sent.on("error", () => {}).on("response", ({ statusCode }) => ended.push(statusCode));
    sent.write(body);
    return isFinished ? sent.end() : sent;
  };
  const requests = [];
  const ask = (name) => fetch(`${world.broker.url}/v1/operations/work`, { headers: headersOf(name) });
  for (const headers of agents.map(headersOf)) {
    for (let opened = 0; opened < each; opened += 50) {
      requests.push(...Array.from({ length: 50 }, () => open(headers)));
      await ask("owner");
    }
  }
  const hangUp = () => requests.map((sent) => sent.destroy());
  onTestFinished(hangUp);
  return { ask, hangUp, ended };
}

test("one identity's flood is refused at once, holds up nobody else, and leaves nothing behind", async () => {
  const { ask, hangUp } = await flooded("/v1/operations/work/events", "{", false);
  await eventually(async () => (await ask("builder")).status === 503);
  const refused = await ask("builder");
  expect([refused.headers.get("retry-after"), (await refused.json()).error.code]).toEqual([
    "1",
    "overloaded",
  ]);
  expect((await ask("owner")).status).toBe(200);
  hangUp();
  await eventually(async () => (await ask("builder")).status === 200);
});

test("a flood from many identities is refused too, and an operator still gets through", async () => {
  const agents = ["builder", "second", "third", "fourth", "fifth"];
  const { ask, hangUp } = await flooded("/v1/operations/work/events", "{", false, { agents, each: 450 });
  await eventually(async () => (await ask("builder")).status === 503);
  expect((await ask("owner")).status).toBe(200);
  hangUp();
  await eventually(async () => (await ask("builder")).status === 200);
});

test("requests that wait for news are no flood", async () => {
  const body = JSON.stringify({ claim_token: `ct_${"a".repeat(43)}`, wait_seconds: 25 });
  const { ask, ended } = await flooded("/v1/inbox/claim", body, true);
  expect([(await ask("builder")).status, ended]).toEqual([200, []]);
});
