import { describe, expect, test } from "vitest";
import { EMPTY_HEAD, seal } from "../../src/ledger/chain.ts";
import { foldReceipt } from "../../src/lifecycle/chained.ts";
import { statusOf } from "../../src/lifecycle/status.ts";
import { builtinCrypto, generateKey } from "../../src/node/crypto.ts";
import { parseRegistry } from "../../src/protocol/registry.ts";
import { at, collect, ndjson, story, verdictOf } from "./story.ts";

const EVENTS = story("0 delegated, 10 accepted, 20 waiting reason=approval");
const CLEAN = ndjson(EVENTS);
const retimed = (write) => ndjson(EVENTS.map(({ time, ...rest }) => ({ ...rest, ...write(time) })));

test.each([
  ["ts", retimed((ts) => ({ ts }))],
  ["timestamp", retimed((timestamp) => ({ timestamp }))],
  ["an offset", retimed((time) => ({ time: time.replace("T12:00", " 17:30").replace("Z", "+05:30") }))],
  ["Unix seconds", retimed((time) => ({ ts: Date.parse(time) / 1000 }))],
  ["Unix milliseconds", retimed((time) => ({ time: Date.parse(time) }))],
  ["extra and null fields", retimed((time) => ({ time, seq: 1, fault: "two_acceptors", trace_id: null }))],
  ["CRLF and blank lines", CLEAN.replaceAll("\n", "\r\n \r\n")],
  ["files joined with their byte order marks", `\ufeff${CLEAN}\ufeff${CLEAN}`],
])("a file with %s reads as the clean one", (_name, text) => {
  expect(collect(text, 30)).toEqual(collect(CLEAN, 30));
  expect(verdictOf(collect(text, 30))).toBe("waiting waiting");
});

test("the signed first line of one operation's export is no bad line", () => {
  const statement = JSON.stringify({ v: 1, type: "extract", key: "job", head: { seq: 3 }, sig: "x" });
  expect(collect(`${statement}\n${CLEAN}`, 30)).toMatchObject({
    problems: [],
    unchecked: ["signatures", "writers"],
  });
});

const changed = (fields) => JSON.stringify({ ...EVENTS[1], ...fields });

test.each([
  [changed({}).slice(0, 50), /not valid JSON/],
  ["[1]", /not a JSON object/],
  [`[${changed({})}]`, /but a list/],
  [changed({ time: "2027-03-01T12:00:10" }), /no offset/],
  [changed({ time: "2027-02-30T12:00:10Z" }), /its time is not/],
  [changed({ time: 20270301 }), /its time is not/],
  [changed({ time: undefined }), /no time/],
  [changed({ event: "constructor" }), /^event: /],
  [changed({ handoff_id: "" }), /^handoff_id: it is missing/],
  [changed({ operation_id: "k".repeat(201) }), /^operation_id: .*200/],
  [changed({ actor: { name: "builder" } }), /^actor: expected text/],
  [changed({ seq: 1, sig: "x", events: [] }), /^handoff.idempotency_key/],
  [
    changed({ seq: 1, sig: "x", handoff: { idempotency_key: "job" }, conditions: { expires_at: "soon" } }),
    /^conditions/,
  ],
])("the bad line %s is named and the rest is classified", (line, message) => {
  const { operations, problems } = collect(`\n${line}\n${CLEAN}`, 30);
  expect(problems).toEqual([{ file: "events.ndjson", line: 2, message: expect.stringMatching(message) }]);
  expect(operations).toEqual(collect(CLEAN, 30).operations);
});

test("events after `until` have not happened, and without it a clock that is ahead still counts", () => {
  expect(verdictOf(collect(CLEAN, 10, { until: at(10) }))).toBe("working active");
  expect(verdictOf(collect(CLEAN, 10))).toBe("waiting waiting");
});

test("what needs a person comes first, under any key", () => {
  const text = ndjson([
    ...story("0 delegated, 1 rejected", "a"),
    ...story("0 delegated", "__proto__"),
    ...story("0 accepted", "z"),
  ]);
  expect(collect(text, 500).operations.map((status) => status.operation_id)).toEqual(["z", "__proto__", "a"]);
});

test("a stray event before the delegation is no attempt", () => {
  const text = ndjson(story("0 progress handoff_id=x, 50 delegated, 60 delegated"));
  expect(collect(text, 70).operations[0].attempts).toBe(1);
});

describe("an exported chain", () => {
  // The last two share an instant, so only `seq` shows that the wait has ended.
  const news = [
    [
      0,
      { events: story("0 delegated"), conditions: { expires_at: at(600), limits: { evidence_seconds: 60 } } },
    ],
    [5, {}],
    [10, { events: story("10 accepted") }],
    [20, { events: story("20 waiting reason=approval actor=waybill") }],
    [20, { events: story("20 progress actor=waybill") }],
  ];
  const signer = builtinCrypto.signer(generateKey("broker"));
  let head = EMPTY_HEAD;
  const lines = news.map(([seconds, members]) => {
    const body = { kind: "lifecycle", decision: "RECORDED", handoff: { idempotency_key: "job" }, ...members };
    head = seal(body, head, at(seconds), signer, builtinCrypto);
    return head.line;
  });
  const chain = lines.join("\n");
  const live = news.reduce((history, [seconds, each]) => foldReceipt(history, each, at(seconds)), undefined);

  test.each([
    [30, "working"],
    [81, "stuck"],
    [600, "uncertain"],
  ])("at %i s is %s, as it is live", (now, state) => {
    const { operations, unchecked } = collect([...lines.toReversed(), ...lines].join("\n"), now);
    expect(operations).toEqual([{ ...statusOf("job", live, at(now)), state }]);
    expect(unchecked).toContain("signatures");
  });

  test("lets the barrier write under a registry, and judges the others", () => {
    const under = (agents) => verdictOf(collect(chain, 30, { registry: parseRegistry({ agents }) }));
    expect(under({ owner: {}, builder: {} })).toBe("working active");
    expect(under({ owner: {} })).toBe("uncertain untrusted_writer");
  });

  test("is cut at `until`", () => {
    expect(verdictOf(collect(chain, 5, { until: at(5) }))).toBe("queued delegated");
  });

  test("merges with plain events, and keeps its conditions", () => {
    const text = `${ndjson(story("100 progress"))}${chain}`;
    expect([160, 161].map((now) => verdictOf(collect(text, now)))).toEqual([
      "working active",
      "stuck no_progress",
    ]);
  });
});
