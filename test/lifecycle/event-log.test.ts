import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { classifyEventFiles } from "../../src/node/event-files.ts";
import { EventLog, reportToFile } from "../../src/node/event-log.ts";
import { tempFolder } from "../support/git.ts";

const newPath = () => join(tempFolder(), "events.ndjson");
const read = (path) => classifyEventFiles([path], { now: Date.now() });
const DELEGATED = { operation_id: "job", handoff_id: "a", event: "delegated" };

test("one writer's events keep their order, even when the clock stands still", async () => {
  vi.setSystemTime("2027-03-01T12:00:00Z");
  onTestFinished(() => vi.useRealTimers());
  const log = new EventLog(newPath());
  const times = [
    DELEGATED,
    { ...DELEGATED, event: "waiting", reason: "😀".repeat(256) },
    { ...DELEGATED, event: "progress", reason: "two\nlines" },
  ].map((event) => log.append(event).time);
  expect(new Set(times).size).toBe(3);
  expect(await read(log.path)).toMatchObject({ operations: [{ state: "working" }], problems: [] });
});

test.each([
  [{ prompt: "secret" }, /prompt/],
  [{ reason: "x".repeat(257) }, /reason: expected 1 to 256/],
  [{ event: "done" }, /event: /],
  [{ event: "waiting", reason: " " }, /waiting needs a reason/],
  [{ operation_id: "" }, /operation_id/],
])("%j is refused, and nothing is written", (fields, message) => {
  const log = new EventLog(newPath());
  expect(() => log.append({ ...DELEGATED, ...fields })).toThrow(message);
  expect(existsSync(log.path)).toBe(false);
});

test("a line torn inside a character costs that line only", async () => {
  const path = newPath();
  writeFileSync(path, Buffer.from('{"reason":"é').subarray(0, -1));
  new EventLog(path).append(DELEGATED);
  expect(await read(path)).toMatchObject({ operations: [{ state: "queued" }], problems: [{ line: 1 }] });
});

test("several processes append to a new file at once, and every line is whole", async () => {
  const path = newPath();
  const script = `
    import { EventLog } from ${JSON.stringify(new URL("../../dist/node/event-log.js", import.meta.url))};
    const log = new EventLog(process.argv[1]);
    for (let n = 0; n < 200; n++) log.append({ operation_id: process.pid + "-" + n, handoff_id: "a", event: "delegated" });`;
  const write = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, path]);
  await Promise.all([write(), write(), write(), write()]);
  const { operations, problems } = await read(path);
  expect([operations.length, problems]).toEqual([800, []]);
});

test("a report with no attempt goes to the one delegated last, and never to an unknown operation", async () => {
  const path = newPath();
  const first = await reportToFile(path, { operation_id: "job", event: "delegated" });
  await reportToFile(path, { operation_id: "job", event: "rejected" });
  const second = await reportToFile(path, { operation_id: "job", event: "delegated" });
  const accepted = await reportToFile(path, { operation_id: "job", event: "accepted" });
  expect(second.handoff_id).not.toBe(first.handoff_id);
  expect(accepted.handoff_id).toBe(second.handoff_id);
  const before = readFileSync(path, "utf8");
  await expect(reportToFile(path, { operation_id: "jbo", event: "progress" })).rejects.toThrow(
    /no operation jbo/,
  );
  expect(readFileSync(path, "utf8")).toBe(before);
});
