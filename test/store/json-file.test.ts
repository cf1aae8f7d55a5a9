import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { count, failing, open, place, start, upTo } from "./support.ts";

async function holding(content) {
  const file = await place("json");
  writeFileSync(file, content);
  return { file, ledger: await open(file, { sealing: undefined }) };
}

const HOLD = `
  import { readSync, writeSync } from "node:fs";
  await (await openSequencer(location)).submit((state) => {
    writeSync(1, "holding\\n");
    readSync(0, Buffer.alloc(1));
    return count(state);
  });`;

test("it is written sorted and indented, and keeps what it does not know", async () => {
  const { file, ledger } = await holding('\ufeff{"z": {"n": 12345678901234567890123,\r\n"a": [1]}}\r\n');
  await ledger.submit(count, "b");
  const z = '"z": {\n    "a": [\n      1\n    ],\n    "n": 12345678901234567890123\n  }';
  expect(readFileSync(file, "utf8")).toBe(`{\n  "b": {\n    "epoch": 1\n  },\n  ${z}\n}\n`);
  expect(readdirSync(dirname(file))).toEqual(["ledger.json"]);
});

test.each(["", "{", "[1]", '{"k": 1}', '{"k": {"epoch": "1"}}', '{"k": {"owned_paths": "src"}}'])(
  "%j is corrupt, and is left as it is",
  async (content) => {
    const { file, ledger } = await holding(content);
    await failing(ledger.submit(count), "ledger_corrupt");
    expect(readFileSync(file, "utf8")).toBe(content);
  },
);

test("a missing file is an error if it may not be created", async () => {
  await failing(open(await place("json"), { create: false }), "ledger_missing");
});

test("it loads no SQLite", async () => {
  const script = `
    await (await openSequencer(location)).submit(count);
    console.log(process.report.getReport().sharedObjects.some((path) => path.includes("photostructure+sqlite")));`;
  expect((await start(await place("json"), script).ended).lines).toEqual(["false"]);
  expect((await start(await place("sqlite"), script).ended).lines).toEqual(["true"]);
});

test("a holder that stalls keeps the lock", async () => {
  const { file, ledger } = await holding("{}");
  const holder = start(file, HOLD);
  await holder.spoke;
  const waiting = ledger.submit(count);
  expect(await Promise.race([waiting, sleep(300, "waiting")])).toBe("waiting");
  holder.child.stdin.end();
  expect(await waiting).toBe(2);
});

test("when the holder is killed, those who wait take the lock one at a time", async () => {
  const { file } = await holding("{}");
  const holder = start(file, HOLD);
  await holder.spoke;
  const script = `
    const ledger = await openSequencer(location);
    console.log("ready");
    for (let n = 0; n < 10; n++) console.log(await ledger.submit(count));`;
  const waiters = upTo(8).map(() => start(file, script));
  await Promise.all(waiters.map(({ spoke }) => spoke));
  holder.child.kill("SIGKILL");
  const ends = await Promise.all(waiters.map(({ ended }) => ended));
  expect(ends.flatMap(({ lines }) => lines.slice(1).map(Number)).sort((a, b) => a - b)).toEqual(upTo(80));
});
