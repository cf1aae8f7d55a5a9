import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { printableJson } from "../../src/protocol/printable.ts";
import { bodyOf } from "../../src/server/answer-body.ts";

test("a review that is written in pieces is the same JSON as one written whole", async () => {
  const check = async (brief, patch) => {
    const review = {
      decision: "REVIEW",
      brief,
      outcome: undefined,
      files: [{ patch }, undefined],
      "\u202e": [],
    };
    expect(await text(bodyOf(review))).toBe(printableJson(JSON.stringify(review)));
  };
  await fc.assert(fc.asyncProperty(fc.jsonValue(), fc.string({ unit: "binary" }), check), { seed: 1 });
});

test("a review keeps every digit of a large integer", async () => {
  expect(await text(bodyOf({ decision: "REVIEW", params: { id: 2n ** 64n } }))).toContain(
    '"id":18446744073709551616',
  );
});

test("a large review is never one string", async () => {
  const overall = Array.from({ length: 1000 }, () => ({ patch: "x".repeat(1000) }));
  const lengths = [];
  const body = bodyOf({ decision: "REVIEW", overall }).on("data", (chunk) => lengths.push(chunk.length));
  await new Promise((ended) => body.on("end", ended));
  expect(lengths.length).toBeGreaterThan(10);
  expect(Math.max(...lengths)).toBeLessThan(100_000);
});
