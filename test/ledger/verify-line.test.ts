import fc from "fast-check";
import { expect, test } from "vitest";
import { readAnySpelling, readIfCanonical, unsignedText } from "../../src/ledger/verify-line.ts";
import { RULED_MEMBERS } from "../../src/ledger/verify-link.ts";
import { ReceiptScanner } from "../../src/node/receipt-bytes.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { signedText } from "../../src/protocol/signatures.ts";
import { extend } from "./verify-chains.ts";

const [honest] = extend([], 1);
const { sig } = JSON.parse(honest);

const key = fc.constantFrom(
  "",
  "a",
  "b",
  "9",
  "10",
  "__proto__",
  "toJSON",
  "sig",
  "seq",
  "é",
  "\uffff",
  "😀",
);
const leaf = fc.constantFrom(
  0,
  1,
  100,
  -1,
  0.5,
  1e-7,
  1e21,
  2n ** 53n + 1n,
  null,
  true,
  sig,
  "a:b",
  '"\\\n',
  "😀",
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    leaf,
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(key, tie("value"), { maxKeys: 3 }),
  ),
}));
const splice = fc.record({
  at: fc.nat(),
  remove: fc.nat(2),
  insert: fc.oneof(
    fc.uint8Array({ maxLength: 1 }),
    fc
      .constantFrom(
        " ",
        ".0",
        "e0",
        "e2",
        "e3",
        "-",
        "0",
        "\\u0061",
        "\\ud800",
        "\\/",
        '"a":1,',
        '"v":1,',
        "\ufeff",
      )
      .map((text) => Buffer.from(text)),
  ),
});

function mutate(line, splices) {
  const spliced = splices.reduce((bytes, { at, remove, insert }) => {
    const start = at % bytes.length;
    return Buffer.concat([bytes.subarray(0, start), insert, bytes.subarray(start + remove)]);
  }, Buffer.from(line));
  return spliced.toString();
}

test("the shortcut reads no line differently from the plain path", () => {
  const seen = { taken: 0, declined: 0 };
  const property = fc.property(
    fc.dictionary(key, value, { maxKeys: 3 }),
    fc.array(splice, { maxLength: 2 }),
    (members, splices) => {
      const line = mutate(canonical({ ...members, sig, v: 1 }), splices);
      const read = readIfCanonical(line);
      seen[read ? "taken" : "declined"]++;
      if (!read) return;
      const plain = readAnySpelling(line);
      expect(read.text).toBe(plain.text);
      expect(canonical(read.receipt)).toBe(canonical(plain.receipt));
      if (read.receipt.sig === sig)
        expect(unsignedText(read, sig)).toBe(canonical({ ...plain.receipt, sig: undefined }));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 20_000 });
  expect(Math.min(seen.taken, seen.declined)).toBeGreaterThan(2000);
});

/** Scans the line between two others, and holds whatever is taken against the plain path. */
function isScanned(line) {
  const start = Buffer.byteLength(honest) + 1;
  const block = Buffer.from([honest, line, '"}', honest].join("\n"));
  const end = block.indexOf("\n", start);
  const scanner = new ReceiptScanner(block);
  scanner.scan(0, start - 1);
  const scanned = scanner.scan(start, end);
  if (!scanned) return false;
  const { receipt, text } = readAnySpelling(block.toString("utf8", start, end));
  const ruled = (members) => RULED_MEMBERS.map((name) => members[name]);
  expect([scanned.canonical.toString(), ruled(scanned.members), scanned.cutSignature().toString()]).toEqual([
    text,
    ruled(receipt),
    signedText("receipt", canonical({ ...receipt, sig: undefined })),
  ]);
  return true;
}

test("the scan of a line's bytes reads nothing differently from the plain path", () => {
  const seen = { taken: 0, declined: 0 };
  const name = fc.oneof(key, fc.constantFrom("a", "a!", "a b", "ab", ...RULED_MEMBERS));
  const property = fc.property(
    fc.dictionary(name, value, { maxKeys: 2 }),
    fc.boolean(),
    fc.array(splice, { maxLength: 2 }),
    (members, isSpaced, splices) => {
      const line = canonical({ ...members, c: [-10, {}, "x\\y"], sig, v: 1 });
      seen[
        isScanned(mutate(isSpaced ? line.replace(/(?<=[,:])/g, " ") : line, splices)) ? "taken" : "declined"
      ]++;
    },
  );
  fc.assert(property, { seed: 1, numRuns: 10_000 });
  expect(Math.min(seen.taken, seen.declined)).toBeGreaterThan(1000);
});

test("the scan takes every byte of a string just as the plain path does, wherever it stands", () => {
  for (let code = 0; code < 256; code++) {
    const isText = code >= 32 && !'"\\'.includes(String.fromCharCode(code));
    for (const before of ["", "a", "aa", "aaa"])
      expect(isScanned(`{"a":"${before}${String.fromCharCode(code)}aaaa","sig":"${sig}"}`)).toBe(isText);
  }
});

test("the scan takes what the broker writes, with or without spaces, and no doubtful spelling", () => {
  const spaced = JSON.stringify(JSON.parse(honest), null, "\t").replaceAll("\n", " ");
  expect([honest, `${spaced}\r`].map(isScanned)).toEqual([true, true]);
  const numbers = ["-0", "01", "1.0", "1e2", "1 2", "-", "9007199254740993"].map((each) => `"a":${each}`);
  const others = [
    '"a":1,"a":1',
    '"b":1,"a":1',
    '"a!":1,"a":1',
    '"a":[1,]',
    '"a":"\\/"',
    '"kid":"é"',
    '"next_key":{}',
  ];
  const deep = `"a":${"[".repeat(100)}${"]".repeat(100)}`;
  const long = `"a":"${"a".repeat(2 ** 15)}"`;
  expect([...numbers, ...others, deep, long].filter((each) => isScanned(`{${each},"sig":"${sig}"}`))).toEqual(
    [],
  );
  expect([`${honest}x`, honest + honest, honest.slice(0, -1), `{"sig":"${sig}"}`].filter(isScanned)).toEqual(
    [],
  );
});

test("the shortcut takes what the broker writes", () => {
  expect(readIfCanonical(honest)?.text).toBe(honest);
});

test("the shortcut takes round numbers, such as a send's limits, and digests that look like exponents", () => {
  const line = canonical({ limits: { ack_seconds: 900, evidence_seconds: 86_400 }, prev: "a1e5", seq: 1000 });
  expect(readIfCanonical(line)?.text).toBe(line);
});

test.each([
  `{"b":1,"a":1}`,
  `{"a":1,"1":1}`,
  `{"😀":1,"\uffff":1}`,
  `{"a":1e2}`,
  `{"a":1e3, "b":1}`,
  `{"a":[9E2]}`,
  `{"a":[1e3 ,1]}`,
  `{"a":1e+3}`,
  `{"a":1e-7}`,
  `{"a":9007199254740993}`,
  `{"a":"\ud800"}`,
  `{"a":${"[".repeat(100)}${"]".repeat(100)}}`,
])("the shortcut declines a line whose length proves nothing (%#)", (line) => {
  expect(JSON.stringify(JSON.parse(line)).replace("\\ud800", "?")).toHaveLength(line.length);
  expect(readIfCanonical(line)).toBeUndefined();
});
