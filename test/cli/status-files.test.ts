import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keyArgument } from "../../src/api/wording.ts";
import { ndjson, story, timeAt } from "../lifecycle/story.ts";
import { tempFolder } from "../support/git.ts";
import { lacks } from "../support/needs.ts";

const COMMAND = join(import.meta.dirname, "../../dist/bin/waybill.cjs");
const cwd = tempFolder();

const status = (args, input = "") =>
  spawnSync(process.execPath, [COMMAND, "status", ...args], { cwd, input, encoding: "utf8" });

function statesOf({ stdout }) {
  return Object.fromEntries(JSON.parse(stdout).operations.map((each) => [each.operation_id, each.state]));
}

function saved(name, content) {
  writeFileSync(join(cwd, name), content);
  return name;
}

const THREE = ndjson([
  ...story("0 delegated", "sent"),
  ...story("0 delegated, 0 accepted", "taken"),
  ...story("0 delegated, 0 accepted, 0 completed", "done"),
]);

test("the outside sample classifies as it says", ({ skip }) => {
  const folder = process.env.WAYBILL_LIFECYCLE;
  skip(
    lacks(
      "the sample of events, which is kept elsewhere: set WAYBILL_LIFECYCLE to its folder",
      Boolean(folder),
    ),
  );
  expect(folder, "WAYBILL_LIFECYCLE").toBeTruthy();
  const { events, now, states } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
  const result = status([join(folder, events), "--now", now, "--json"]);
  expect([statesOf(result), result.status]).toEqual([states, 2]);
});

test("JSON for a pipe is written as it is made, and does not queue in memory", () => {
  const many = ndjson(Array.from({ length: 5000 }, (_, index) => story("0 delegated", `op-${index}`)).flat());
  const spy = saved(
    "spy.cjs",
    `const { write } = require("node:net").Socket.prototype;
    require("node:net").Socket.prototype.write = function (...args) {
      const hasRoom = write.apply(this, args);
      if (this.writableLength > 0) process.kill(process.pid);
      return hasRoom;
    };`,
  );
  const script = `"$0" -r ./${spy} "$1" status ${saved("many.jsonl", many)} --json | cat`;
  const result = spawnSync("sh", ["-c", script, process.execPath, COMMAND], { cwd, maxBuffer: 2 ** 24 });
  expect(Object.keys(statesOf(result))).toHaveLength(5000);
});

test("each limit moves its own state, and trouble sets the exit code", () => {
  const run = (...flags) => {
    const result = status(["-", "--json", "--now", timeAt(100), ...flags], THREE);
    return { ...statesOf(result), exit: result.status };
  };
  const calm = { sent: "queued", taken: "working", done: "working", exit: 0 };
  expect(run()).toEqual(calm);
  expect(run("--ack-limit", "99")).toEqual({ ...calm, sent: "orphaned", exit: 2 });
  expect(run("--evidence-window", "1m")).toEqual({ ...calm, taken: "stuck", done: "stuck", exit: 2 });
  expect(run("--verify-limit", "90s")).toEqual({ ...calm, done: "failed_outcome", exit: 2 });
  expect(run("--ack-limit", "99", "--state", "queued")).toEqual({ exit: 0 });
  const registry = saved("registry.json", JSON.stringify({ agents: { owner: {} } }));
  expect(run("--registry", registry)).toEqual({ ...calm, taken: "uncertain", done: "uncertain", exit: 2 });
});

test("a bad line is never a clean result, and is named by file and number", () => {
  const latin1 = Buffer.from(ndjson(story("0 delegated", "café")), "latin1");
  const files = [
    saved("a.ndjson", THREE),
    saved("b.ndjson", Buffer.concat([latin1, Buffer.from('\n{"time":')])),
  ];
  const result = status([...files, "--now", timeAt(1), "--json"]);
  expect([result.status, Object.keys(statesOf(result)).length]).toEqual([2, 3]);
  expect(JSON.parse(result.stdout).problems).toMatchObject([
    { file: "b.ndjson", line: 1, message: expect.stringContaining("UTF-8") },
    { file: "b.ndjson", line: 3 },
  ]);
  expect(status([...files, "--now", timeAt(1)]).stdout).toContain("b.ndjson:3: it is not valid JSON");
});

test("JSON that is written in several pieces is whole", () => {
  const many = Array.from({ length: 400 }, (_, n) => story("0 delegated", `job-${n}`)).flat();
  expect(Object.keys(statesOf(status(["-", "--json"], ndjson(many))))).toHaveLength(400);
});

test("the table advises only where a person is needed, and other people's text stays inert", () => {
  const events = [
    ...story("0 delegated, 1 waiting reason=\u001b[2J", "idle"),
    ...story("0 delegated", "$& it's"),
    ...story("170 delegated", "new"),
  ];
  expect(status(["-", "--now", timeAt(180)], ndjson(events)).stdout.split("\n")).toEqual([
    "STATE     KEY      AGE  SUMMARY",
    "orphaned  $& it's  3m   nobody accepted it in time",
    String.raw`    Redeliver it, if it is idempotent, with ${"`"}waybill recover '$& it'\''s'${"`"}.`,
    String.raw`waiting   idle     2m   waiting for \u{1b}[2J`,
    "    Route the request to whoever it names. No timer retries it.",
    "queued    new      10s  delegated and not yet accepted",
    "",
  ]);
});

test.each(["plain", "a b", "it's", "$HOME", "~", "*", "#1"])(
  "a shell reads the key %s back as it is",
  (key) => {
    expect(execFileSync("sh", ["-c", `printf %s ${keyArgument(key)}`], { cwd, encoding: "utf8" })).toBe(key);
  },
);

test.each([
  [["absent.ndjson"], "cannot read the events absent.ndjson: no such file or directory"],
  [["-", "--now", "2027-03-01T12:00:00"], "with an offset"],
  [["-", "--ack-limit", "soon"], "a duration such as"],
])("%j could not run, and says why in one line", (args, message) => {
  const { status: exit, stderr } = status(args);
  expect([exit, stderr.trim().split("\n")]).toEqual([1, [expect.stringContaining(message)]]);
});

const TWO = ndjson(story("0 delegated, 1 accepted"));

test.each([
  [
    "UTF-16",
    Buffer.from(`\ufeff${TWO.trim()}\n`, "utf16le"),
    "saved:1-2: it is UTF-16 text; save the file as UTF-8",
  ],
  ["big-endian UTF-16", Buffer.from(`\ufeff${TWO}`, "utf16le").swap16(), "saved:1-2: it is UTF-16 text"],
  [
    "bare carriage returns",
    TWO.replaceAll("\n", "\r"),
    "saved:1: its lines end in a carriage return (CR) alone",
  ],
  ["9 MiB of them", `${TWO}\n`.replaceAll("\n", "\r").repeat(50_000), "saved:1: its lines end in a carriage"],
  ["a line of 9 MiB", `\n${"x".repeat(9 * 2 ** 20)}\n${TWO}`, "saved:2: it is over 8 MiB long"],
])("a file with %s is told so once", (_name, content, cause) => {
  const { stdout, status: code } = status([saved("saved", content)]);
  expect([code, stdout.split("\n").filter((line) => line.includes("saved:"))]).toEqual([
    2,
    [expect.stringContaining(cause)],
  ]);
});

test.each(["operation_id", "handoff_id", "actor", "expected_artifact"])(
  "two spellings of one %s are named",
  (field) => {
    const events = story("0 delegated, 1 accepted, 2 progress, 3 progress").map((event, index) => ({
      ...event,
      [field]: "caf\u00e9".normalize(index < 2 ? "NFC" : "NFD"),
    }));
    const { problems } = JSON.parse(status([saved("names", ndjson(events)), "--json"]).stdout);
    const message = expect.stringMatching(
      `^${field}: it looks the same as on line 1 of names.*NFD here, NFC there`,
    );
    expect(problems).toEqual([{ file: "names", line: 3, message }]);
  },
);

test("the example shows eight tasks, of which four are in trouble", () => {
  const example = join(import.meta.dirname, "../../examples/events.ndjson");
  expect(statesOf(status([example, "--now", "2027-01-01T12:00:00Z", "--json"]))).toEqual({
    "rotate-logs": "uncertain",
    "weekly-digest": "failed_outcome",
    "load-test": "stuck",
    "nightly-audit": "orphaned",
    "version-flag": "waiting",
    "retry-budget": "working",
    "fix-typo": "queued",
    "release-notes": "verified",
  });
});
