import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { verifyReceipts } from "../../dist/node/verify.js";
import { MAX_LINE_BYTES } from "../../src/node/lines.ts";
import {
  checkpointOf,
  edit,
  extend,
  first,
  handOver,
  headOf,
  keyFileOf,
  second,
  trust,
} from "../ledger/verify-chains.ts";

const folder = mkdtempSync(join(tmpdir(), "waybill verify é "));
afterAll(() => rmSync(folder, { recursive: true }));

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return name;
}

const ndjson = (lines) => `${lines.join("\n")}\n`;
const chain = extend([], 4);
const key = save("key.json", JSON.stringify(keyFileOf(first)));

function run(args, input) {
  const command = [resolve("dist/bin/waybill.cjs"), "receipts", "verify", ...args];
  return spawnSync(process.execPath, command, { cwd: folder, input, encoding: "utf8" });
}

const verify = (content, ...args) => run([save("receipts.ndjson", content), "--key", key, ...args]);

describe("receipts verify", () => {
  test("says what it verified and what it could not", () => {
    const { status, stdout, stderr } = run(["-", "--key", key], ndjson(chain));
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(stdout).toContain("Verified 4 receipts from broker: every link and every signature.");
    expect(stdout).toContain("only a checkpoint can show that");
  });

  const respaced = (line) =>
    JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(line)).reverse()), null, 1).replaceAll(
      "\n",
      "",
    );

  test.each([
    ["a byte order mark and CRLF", `\ufeff${chain.join("\r\n")}\r\n`],
    ["blank lines and no final newline", `\n${chain.join("\n \n")}`],
    ["members re-ordered and spaced", ndjson(chain.map(respaced))],
  ])("takes %s", (_name, content) => {
    const { status, stdout } = verify(content, "--json");
    expect(status).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ verified: true, head: headOf(chain) });
  });

  test.each([
    ["an edit", ndjson(["", ...edit(chain, 2)]), /receipt 2, line 3: it was changed after signing/],
    ["an empty file", "", /holds no receipts/],
    ["a torn file", ndjson(chain).slice(0, -20), /receipt 4, line 4: it breaks off after \d+ characters/],
    ["pretty-printing", JSON.stringify(JSON.parse(chain[0]), null, 2), /line 1: .*pretty-printed, jq -c/],
    [
      "two receipts on a line",
      ndjson([chain[0], chain[1] + chain[2]]),
      /line 2: it is not valid JSON at column \d+/,
    ],
    ["another encoding", Buffer.from(`\n${ndjson(chain)}`, "latin1"), /receipt 1, line 2: it is not UTF-8/],
    ["an endless line", ndjson(chain) + "x".repeat(MAX_LINE_BYTES + 1), /line 5: it is over 8 MiB/],
    [
      "a kid that would drive the terminal",
      ndjson(edit(chain, 1, { kid: "\x9b2J" })),
      /its key is "\\u\{9b\}2J"/,
    ],
  ])("names the cause and place of %s", (_name, content, message) => {
    expect(verify(content)).toMatchObject({ status: 2, stdout: expect.stringMatching(message), stderr: "" });
  });

  test("shows a cut tail with a checkpoint, and says what --since skipped", () => {
    const checkpoint = save("checkpoint.json", JSON.stringify(checkpointOf(chain)));
    expect(verify(ndjson(chain.slice(0, 2)), "--checkpoint", checkpoint)).toMatchObject({
      status: 2,
      stdout: expect.stringContaining("the file ends at receipt 2, but the checkpoint names receipt 4"),
    });
    expect(verify(ndjson(chain), "--since", checkpoint)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Not checked: the signatures up to receipt 4"),
    });
  });

  test.each([
    [["absent", "--key", key], "cannot read the receipts absent: no such file or directory"],
    [["-", "--key", "absent"], "cannot read the trust file absent: no such file or directory"],
    [["-", "--key", key, "--since", key], "the checkpoint key.json is malformed: v: "],
  ])("cannot run with %j", (args, message) => {
    const { status, stderr } = run(args, "");
    expect(status).toBe(1);
    expect(stderr.split("\n")).toEqual([expect.stringContaining(message), ""]);
  });
});

describe("a file big enough for threads", () => {
  const bulk = { note: "é".repeat(4000) };
  const handedOver = handOver(extend([], 200, first, bulk), first, second);
  const long = extend(handedOver, 400, second, bulk);

  test("verifies through the command, from a pipe", () => {
    const { stdout } = run(["-", "--key", key, "--json"], ndjson(long));
    expect(JSON.parse(stdout)).toMatchObject({ verified: true, head: headOf(long), signatures: 601 });
  });

  test.each([
    ["no fault", ndjson(long), {}, undefined],
    ["skipped signatures", ndjson(long), { since: checkpointOf(long.slice(0, 550), second) }, undefined],
    ["two edits", ndjson(edit(edit(long, 580), 550)), {}, 550],
    ["a deletion", ndjson(long.toSpliced(149, 1)), {}, 150],
    ["a retired key", ndjson(extend(handedOver, 100, first, bulk)), {}, 202],
    ["a false checkpoint", ndjson(long), { checkpoint: checkpointOf(long.slice(0, 550), first) }, 550],
    [
      "an edit before bad bytes",
      Buffer.concat([Buffer.from(ndjson(edit(long, 590))), Buffer.of(0xff)]),
      {},
      590,
    ],
  ])("with %s gives the same result as one thread", async (_name, content, checkpoints, brokenSeq) => {
    const file = join(folder, save("long.ndjson", content));
    const result = await verifyReceipts(file, trust, { ...checkpoints, threads: 2 });
    expect(result.problem?.seq).toBe(brokenSeq);
    expect(result).toEqual(await verifyReceipts(file, trust, { ...checkpoints, threads: 0 }));
  });
});
