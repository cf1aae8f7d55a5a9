import { json } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { killAtEachStep, listen } from "../../support/faults.ts";
import { lacksWall } from "../../support/person.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";
import { addMail, addTool, approve, call, MAIL_KEY } from "./support.ts";

const letThrough = (world, tool) => world.must("owner", "grant", "builder", "--tool", tool);

describe.skipIf(lacksWall)("a tool's server", () => {
  test("killed at each step, it is never called twice, and what may have happened is uncertain", async () => {
    const world = await makeWorld({ settings: { limits: { send_deadline: "5s" } } });
    const mail = await addMail(world);
    await letThrough(world, "mail");
    for (const step of ["start", "initialize", "tools/list"]) {
      mail.order("die-at", step);
      const answer = await call(world, "mail__send", { to: step });
      expect([answer.result, ...codesOf(answer), mail.sentTo(step)]).toEqual([
        "refused",
        "tool_unavailable",
        0,
      ]);
    }
    for (const [to, sent] of [
      ["before sending", 0],
      ["after sending", 1],
      ["error", 1],
    ]) {
      mail.order("die-at", to);
      const answer = await call(world, "mail__send", { to });
      expect([answer.result, await world.stateOf(answer.key)]).toEqual(["unknown", "uncertain"]);
      expect(JSON.stringify(answer)).not.toContain(MAIL_KEY);
      if (to === "error")
        expect(answer.reasons[0].message).toContain("no copy was filed with [secret removed]");
      expect(await call(world, "mail__send", { to })).toMatchObject({ result: "unknown", key: answer.key });
      expect(mail.sentTo(to)).toBe(sent);
    }

    const { key } = await call(world, "mail__send", { to: "start" });
    expect([await world.stateOf(key), mail.sentTo("start")]).toEqual(["verified", 1]);
    const lost = call(world, "mail__send", { to: "silent" }).catch((error) => error);
    await eventually(() => mail.sentTo("silent"));
    await world.restart();
    await lost;
    const again = await call(world, "mail__send", { to: "silent" });
    await world.reaches(again.key, "uncertain");
    expect([again.result, mail.sentTo("silent")]).toEqual(["unknown", 1]);
  });

  test("one that hangs or floods holds up nobody else, and is started afresh", async () => {
    const world = await makeWorld();
    await addMail(world, "--timeout", "5s");
    const search = (to) => call(world, "mail__search", { to });
    await search("pat");
    let hasEnded = false;
    const hung = search("hang").finally(() => (hasEnded = true));
    expect((await search("sam")).output.content[0].text).toBe("nothing from sam");
    expect((await call(world, "mail__send", { to: "sam" })).decision).toBe("STAGED");
    expect(hasEnded).toBe(false);
    expect((await hung).reasons[0].message).toContain("no answer in 5 s");
    expect((await search("flood")).reasons[0].message).toContain("flooded");
    expect((await search("endless")).reasons[0].message).toContain("over 4 MiB");
    expect((await search("pat")).decision).toBe("READ");
  });
});

/** The least of an MCP server over HTTP, which counts its calls by their argument. */
async function countingServer() {
  const calls = [];
  const url = await listen(async (request, response) => {
    const { id, method, params } = await json(request).catch(() => ({}));
    if (method === "tools/call") calls.push(params.arguments.name);
    const result = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "", version: "" },
      },
      "tools/list": { tools: [{ name: "file", inputSchema: { type: "object" } }] },
      "tools/call": { content: [] },
    }[method];
    if (!result) return response.writeHead(id === undefined ? 202 : 400).end();
    return response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  return { url, count: (name) => calls.filter((each) => each === name).length };
}

test("a call is made at most once, wherever the broker is killed, and is uncertain unless its answer was recorded", {
  timeout: 600_000,
}, async () => {
  const world = await makeWorld({ settings: { limits: { send_deadline: "2s" } } });
  const server = await countingServer();
  await addTool(world, "tickets", "--url", server.url);
  const uncertain = [];
  const steps = await killAtEachStep(world, async (name) => {
    let key: string | undefined;
    async function advance() {
      key ??= (await call(world, "tickets__file", { name })).key;
      const { state } = await world.show(key);
      if (state === "waiting") await approve(world, key).catch(() => {});
      return ["verified", "uncertain"].includes(await world.stateOf(key));
    }
    async function check() {
      if ((await world.stateOf(key)) === "uncertain") uncertain.push(name);
      else expect(server.count(name), name).toBe(1);
    }
    return { advance, check };
  });
  expect(steps).toBeGreaterThan(10);
  expect(uncertain).not.toEqual([]);
  for (let step = 1; step <= steps; step++) expect(server.count(`step-${step}`)).toBeLessThanOrEqual(1);
});
