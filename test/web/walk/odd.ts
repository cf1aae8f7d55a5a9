// What the walk types and drops.

export const TEXTS = [
  "",
  "   ",
  "builder",
  "version-flag",
  "0",
  "-1",
  "1e999",
  "99999999999999999999",
  "null",
  "[]",
  "{",
  '"',
  "\\",
  "%",
  "..",
  "(.*[",
  "__proto__",
  "constructor",
  "a&b=c#d?e/f",
  "<img src=x onerror=alert(1)>",
  "\u202eabc\u001b[2J\u0000",
  "cafe\u0301 👩‍👩‍👧 漢字",
  "one\ntwo\r\n",
  "x".repeat(5000),
];

export const KEYS = ["Escape", "Tab", "Enter", "Space", "ArrowDown", "j", "k", "n", "p", "a", "?", "/"];

const line = (fields) =>
  `${JSON.stringify({ time: "2027-01-01T00:00:00Z", operation_id: "a", handoff_id: "a-1", event: "delegated", ...fields })}\n`;

export const FILES = [
  ["events.ndjson", line({}) + line({ event: "accepted", actor: "\u202e" })],
  [
    "events.ndjson",
    line({ time: "9999-12-31T23:59:59-23:00" }) + line({ time: "0000-01-01T00:00:00+23:00" }),
  ],
  ["__proto__", line({ operation_id: "constructor", event: "waiting", reason: "`" })],
  [
    "receipts.ndjson",
    line({
      seq: 1,
      sig: "",
      handoff: { idempotency_key: "a" },
      conditions: { expires_at: -1e300 },
      events: [{ event: "delegated", handoff_id: "a-1" }],
    }),
  ],
  ["wide.ndjson", Buffer.from(`\ufeff${line({})}`, "utf16le")],
  ["<b>.png", Buffer.from([0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0, 0xff])],
  ["empty", ""],
].map(([name, content]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(content) }));
