import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { printableJson } from "../../src/protocol/printable.ts";
import { BIN } from "../support/cli.ts";
import { makeWorld } from "../support/world.ts";

const HIDDEN = "\u202e\u200b\u2028\u3164\u{e0041}\u{e0100}";
const TEXT = `a\u009b31m\u007f${HIDDEN}z`;
const KEY = "k\u202ey";
const rawIn = (output) => [...`\u009b\u007f${HIDDEN}`].filter((character) => output.includes(character));

async function worldWithText() {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", TEXT, "--key", KEY);
  await world.must("builder", "claim", KEY);
  await world.must("builder", "report", KEY, "progress", "--reason", TEXT);
  await world.must("builder", "ask", KEY, TEXT);
  return world;
}

describe("invisible controls in somebody's text", () => {
  it("become escapes that parse to the same value", () => {
    const same = (text) =>
      JSON.parse(printableJson(JSON.stringify([`${text}\\${TEXT}`])))[0] === `${text}\\${TEXT}`;
    fc.assert(fc.property(fc.string({ unit: "binary" }), same), { seed: 3 });
    expect(printableJson('"é 日本 ❤️"')).toBe('"é 日本 ❤️"');
  });

  it("reach no command's output, and stay in an export", async () => {
    const world = await worldWithText();
    const exported = (await world.run("owner", ["receipts", "export"])).stdout;
    expect(exported).toContain(TEXT);
    writeFileSync(join(world.dir, "chain"), exported);
    const commands = [
      ["status"],
      ["status", "chain"],
      ["show", KEY],
      ["show", `no${HIDDEN}`],
      ["status", `--${TEXT}`],
    ];
    for (const args of commands.flatMap((each) => [each, [...each, "--json"]])) {
      const { stdout, stderr } = await world.run("owner", args);
      expect(rawIn(stdout + stderr), args.join(" ")).toEqual([]);
      expect(stdout + stderr).toContain("202e");
    }
    expect((await world.must("owner", "show", KEY)).question.text).toBe(TEXT);

    const command = `'${process.execPath}' '${BIN}' receipts export --as '${world.identityOf("owner")}' --url ${world.broker.url}`;
    const { stdout: onTerminal } = await promisify(execFile)("script", ["-qec", command, "/dev/null"]);
    expect(rawIn(onTerminal)).toEqual([]);
    const verify = ["receipts", "verify", "-", "--key", join(world.home, "broker.pub.json")];
    expect((await world.run("owner", verify, { input: onTerminal })).code).toBe(0);
  });

  it("reach no answer of the API or of MCP", async () => {
    const world = await worldWithText();
    const headers = {
      authorization: `Bearer ${world.client("builder").identity.token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
    const ask = async (path, init = {}) =>
      (await fetch(world.broker.url + path, { headers, ...init })).text();
    const params = { name: "status", arguments: { key: KEY } };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const server = spawn(process.execPath, [
      BIN,
      "mcp",
      "--as",
      world.identityOf("builder"),
      "--url",
      world.broker.url,
    ]);
    onTestFinished(() => void server.kill());
    server.stdin.write(`${body}\n`);
    const answers = [
      ...(await once(createInterface({ input: server.stdout }), "line")),
      await ask("/v1/operations"),
      await ask(`/v1/operations/${encodeURIComponent(`no${KEY}`)}`),
      await ask("/mcp", { method: "POST", body }),
    ];
    for (const answer of answers) {
      expect(rawIn(answer)).toEqual([]);
      expect(answer).toContain("k\\u202ey");
    }
  });
});
