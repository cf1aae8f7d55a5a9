import fc from "fast-check";
import { expect, test } from "vitest";
import { linearPattern } from "../../src/connectors/http/linear-pattern.ts";
import { shopWorld } from "../support/effect-worlds.ts";
import { codesOf, makeWorld } from "../support/world.ts";

const WORDS = String.raw`^([a-zA-Z0-9]+\s?)*$`;
const SENTENCE = "Please refund this order because the parcel never reached the customer.";

async function refundWithNote(pattern) {
  const body_schema = { type: "object", properties: { note: { type: "string", pattern } } };
  const { world } = await shopWorld({ body_schema });
  await world.must("owner", "send", "builder", "Refund", "--key", "order", "--action", "refund?charge=ch_1");
  await world.must("builder", "claim", "order");
  return {
    world,
    propose: (note) => world.ask("builder", "propose", "order", "refund", "--param", `note=${note}`),
  };
}

test("a pattern that would backtrack for ever gets its true answer", async () => {
  const { propose } = await refundWithNote(WORDS);
  expect(codesOf(await propose(SENTENCE))).toEqual(["params_invalid"]);
  expect((await propose(SENTENCE.slice(0, -1))).code).toBe(3);
});

test("a pattern with a lookahead works, and is stopped by name at the time limit", async () => {
  const { world, propose } = await refundWithNote(`(?=.*refund)${WORDS}`);
  expect(codesOf(await propose("Thanks"))).toEqual(["params_invalid"]);
  expect((await propose(SENTENCE)).json.reasons).toMatchObject([
    { code: "time_limit_exceeded", message: expect.stringContaining("body_schema took over 10 s") },
  ]);
  expect((await world.show("order")).staged).toBeUndefined();
  expect((await propose("Please refund")).code).toBe(3);
});

test("a megabyte of URLs with passwords is scanned, and kept for a person", async () => {
  const world = await makeWorld();
  const work = await world.handoff("urls", "--approve");
  const urls = Array.from({ length: 40_000 }, (_, index) => `http://ab:pw${index}z@h.io\n`).join("");
  expect((await world.push(work, { "src/urls.txt": urls })).stderr).toContain("staged");
  const { proposals } = await world.client("owner").call("review", { key: "urls" });
  expect(proposals[0].flags).toContainEqual(
    expect.objectContaining({ name: "doubtful_secret", needs_person: true }),
  );
});

test("a linear pattern matches what JavaScript's does", () => {
  const sets =
    String.raw`a é 😀 . \s \S \w \W \d \. \\ \/ \n \cJ \0 \x41 \u00a0 \u{1F600} \ud83d\ude00 \p{L} \P{Lu}
    [^] [] [\b] [a-c] [^\s,] [[:a] [\]-] \p{Script=Greek}`.split(/\s+/);
  const piece = fc.tuple(fc.constantFrom(...sets), fc.constantFrom("", "", "*", "+?", "?", "{2}", "{1,2}"));
  const run = fc.array(piece, { minLength: 1, maxLength: 2 }).map((pieces) => pieces.flat().join(""));
  const frames = ["X", "^X$", "^(X)*$", "^(?:X|a)$", "^(?<n>X)$", String.raw`\bX`, String.raw`X\B`];
  const pattern = fc
    .tuple(fc.constantFrom(...frames), run)
    .map(([frame, inner]) => frame.replace("X", inner));
  const letters = [..."aAbé😀Ω1_ .,\\/[]:-\n\r\v\b\0\u00a0\u2028\ufeff"];
  const texts = fc.array(fc.string({ unit: fc.constantFrom(...letters), maxLength: 3 }), {
    minLength: 100,
    maxLength: 100,
  });
  fc.assert(
    fc.property(pattern, texts, (source, samples) => {
      const [linear, native] = [linearPattern(source), new RegExp(source, "u")];
      expect(linear).not.toBeInstanceOf(RegExp);
      // V8 also tries \B between the halves of an emoji, which the standard does not.
      for (const text of [...letters, ...samples].filter(
        (text) => !(source.endsWith("B") && text.includes("😀")),
      ))
        expect(linear.test(text), JSON.stringify(text)).toBe(native.test(text));
    }),
    { seed: 1, numRuns: 100 },
  );
});
