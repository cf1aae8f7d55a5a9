import { execFile } from "node:child_process";
import { createHash, hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { promisify } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { encodeFiles, fetchFile, sendHandoff } from "../../../src/client/index.ts";
import { newToken } from "../../../src/node/crypto.ts";
import { liftFiles } from "../../../src/server/lift-files.ts";
import { needs } from "../../support/needs.ts";
import { eventually, makeWorld } from "../../support/world.ts";

const MIB = 2 ** 20;
const LIMIT_NAMED = "over the limit of 16777216 bytes (limits.attachment_bytes)";

async function claimed(world, key, to = "builder") {
  await sendHandoff(world.client("owner"), { key, to, purpose: key });
  const held = { key, claim_token: newToken("ct") };
  expect((await world.client(to).call("claim", held)).decision).toBe("ACCEPT");
  return held;
}

function inLedger(world, use) {
  const ledger = new DatabaseSync(join(world.home, "ledger.sqlite"), { timeout: 60_000 });
  try {
    return use(ledger);
  } finally {
    ledger.close();
  }
}

const piecesIn = (world) =>
  inLedger(
    world,
    (ledger) =>
      ledger.prepare("select total(length(body)) as bytes from waybill_blobs where id like 'chunk/%'").get()
        .bytes,
  );

const peakOf = ({ broker }) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${broker.child.pid}/status`, "utf8"))[1]) * 1024;

describe("lifting files out of a body", () => {
  async function lifted(body, size) {
    const bytes = Buffer.from(body);
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
    }
    function begin() {
      const digest = createHash("sha256");
      return { write: async (more) => void digest.update(more), end: async () => digest.digest("hex") };
    }
    return JSON.parse(await text(liftFiles(chunks(), begin)));
  }

  it("changes only the files, however the JSON is spelled and cut", async () => {
    const lookAlike = fc.constantFrom(
      { files: [{ base64: "AA==" }] },
      [{ base64: "AA==" }],
      '"files":[{"base64":"\\',
    );
    const files = fc.array(fc.record({ content: fc.uint8Array(), path: fc.string({ unit: "grapheme" }) }));
    const other = fc.oneof(fc.jsonValue(), lookAlike);
    const check = async (files, before, after, size, isEscaped) => {
      const encoded = encodeFiles(files).map(({ path, base64 }) => ({ base64, path }));
      const plain = JSON.stringify({ before, files: encoded, after }, null, size % 2);
      const escaped = plain.replaceAll("/", "\\u002F").replaceAll('"base64":', '"b\\u0061se64":');
      const digests = files.map(({ path, content }) => ({ path, base64: hash("sha256", content) }));
      expect(await lifted(isEscaped ? escaped : plain, size)).toEqual({
        ...JSON.parse(plain),
        files: digests,
      });
    };
    const size = fc.integer({ min: 1, max: 40 });
    await fc.assert(fc.asyncProperty(files, other, other, size, fc.boolean(), check), { seed: 7 });
  });

  it.each(["AAA", "AA==AAAA", "A===", "AA A", "AA\\nA", "AA-_", "AAAé", "AAAA\\", "AAAA\\u00"])(
    "refuses %s as base64",
    async (base64) => {
      for (const size of [1, 4, 100])
        await expect(lifted(`{"files":[{"base64":"${base64}"}]}`, size)).rejects.toThrow("padded base64");
    },
  );
});

describe("large files", () => {
  it("refuses a body of too many values by name, and counts none inside a string", async () => {
    const world = await makeWorld();
    const headers = {
      authorization: `Bearer ${world.client("builder").identity.token}`,
      "content-type": "application/json",
    };
    const post = async (path, value) =>
      (await fetch(world.broker.url + path, { method: "POST", headers, body: JSON.stringify(value) })).text();
    const many = Array(50_001).fill("a");
    for (const path of ["/mcp", "/v1/packets", "/v1/drafts"]) {
      expect(await post(path, { many })).toContain("over the limit of 50000 JSON values");
      expect(await post(path, { many: JSON.stringify(many) })).not.toContain("request_too_large");
    }
  });

  it("takes and serves twelve at once in under 250 MB", { timeout: 180_000 }, async () => {
    const world = await makeWorld();
    const builder = world.client("builder");
    const work = [];
    for (let index = 0; index < 12; index++)
      work.push({ held: await claimed(world, `k${index}`), content: randomBytes(15 * MIB + index) });
    await Promise.all(
      work.map(({ held, content }) =>
        builder.call("complete", { ...held, files: encodeFiles([{ path: "out.bin", content }]) }),
      ),
    );
    await Promise.all(
      work.map(async ({ held: { key }, content }) => {
        const [file] = (await world.show(key)).handed_in;
        expect((await fetchFile(builder, key, file)).equals(content)).toBe(true);
      }),
    );
    expect(peakOf(world)).toBeLessThan(250e6);
  });

  it("keeps one copy of a file, and nothing of what is refused or broken off", async () => {
    const world = await makeWorld({ agents: ["builder", "other"] });
    const files = encodeFiles([{ path: "a", content: randomBytes(MIB) }]);
    const held = await claimed(world, "one");
    const builder = world.client("builder");
    const refused = await builder.call("complete", { ...held, claim_token: newToken("ct"), files });
    expect([refused.decision, piecesIn(world)]).toEqual(["REJECT", 0]);

    const headers = { authorization: `Bearer ${builder.identity.token}` };
    const stalled = request(`${world.broker.url}/v1/operations/one/complete`, { method: "POST", headers });
    stalled.on("error", () => {}).write(`{"files":[{"path":"a","base64":"${"A".repeat(MIB)}`);
    await eventually(() => piecesIn(world) > 0);
    const others = await claimed(world, "two", "other");
    const replacement = encodeFiles([{ path: "a", content: randomBytes(MIB) }]);
    for (const each of [files, files, replacement]) {
      const answer = await world.client("other").call("complete", { ...others, files: each });
      expect(answer.decision).toBe("RECORDED");
    }
    stalled.destroy();
    await eventually(() => piecesIn(world) === MIB);
    expect(world.broker.log).not.toContain("failed");
  });

  it("serves a large file that an earlier version stored as one blob", async () => {
    const world = await makeWorld();
    const content = randomBytes(MIB + 1);
    const attachments = [{ path: "a", content }];
    await sendHandoff(world.client("owner"), { key: "k", to: "builder", purpose: "k", attachments });
    const file = { path: "a", sha256: hash("sha256", content), bytes: content.length };
    await world.broker.stop();
    inLedger(world, (ledger) => {
      ledger.exec(
        "delete from waybill_records where id like 'pieces/%'; delete from waybill_blobs where id like 'chunk/%'",
      );
      ledger
        .prepare("insert into waybill_blobs (id, body) values (?, ?)")
        .run(`file/${file.sha256}`, content);
    });
    await world.start();
    expect((await fetchFile(world.client("builder"), "k", file)).equals(content)).toBe(true);
  });

  it("names the limit to the command, curl and a caller that writes everything first", {
    timeout: 120_000,
  }, async () => {
    needs("curl");
    const world = await makeWorld();
    await world.must("owner", "send", "builder", "k", "--key", "k");
    await world.must("builder", "claim", "k");
    const { token } = world.client("builder").identity;
    const { port } = new URL(world.broker.url);
    async function writeThenRead(path, body) {
      const socket = connect(Number(port), "127.0.0.1");
      const head = `POST ${path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Type: application/json\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${body.length}\r\n\r\n`;
      socket.write(head + body);
      await once(socket, "drain");
      return String(await buffer(socket));
    }
    for (const size of [16 * MIB + 1, 40 * MIB]) {
      const content = Buffer.alloc(size);
      writeFileSync(join(world.dir, "big"), content);
      const { code, stderr } = await world.run("builder", ["complete", "k", "--attach", "big"]);
      expect([code, stderr]).toEqual([1, expect.stringContaining(LIMIT_NAMED)]);

      const body = JSON.stringify({ files: encodeFiles([{ path: "big", content }]) });
      expect(await writeThenRead("/v1/operations/k/complete", body)).toContain(LIMIT_NAMED);
      expect(await writeThenRead("/mcp", body)).toContain("over the limit of 2621440 bytes");
      writeFileSync(join(world.dir, "body"), body);
      const curl = [
        "-sS",
        "--noproxy",
        "*",
        "-H",
        `Authorization: Bearer ${token}`,
        "-H",
        "Transfer-Encoding: chunked",
        "-d",
        "@body",
      ];
      const url = `${world.broker.url}/v1/operations/k/complete`;
      expect((await promisify(execFile)("curl", [...curl, url], { cwd: world.dir })).stdout).toContain(
        LIMIT_NAMED,
      );
    }
    expect(piecesIn(world)).toBe(0);
  });
});
