import fc from "fast-check";
import { expect, test } from "vitest";
import { ownedPathTerms, rivalRanges } from "../../src/ledger/path-index.ts";
import { anyMayOverlap, globMatcher, liesWithin } from "../../src/protocol/glob.ts";
import { runs } from "./runs.ts";

const mayOverlap = (a, b) => anyMayOverlap([a], [b]);

const LETTERS = ["a", "a", "b", "/", "/", ".", "A", "ß", "Σ", "😀", " ", "\n"];
const WILDCARDS = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };
const letter = fc.constantFrom(...LETTERS);
const pattern = fc.string({
  unit: fc.oneof(letter, fc.constantFrom(...Object.keys(WILDCARDS))),
  maxLength: 6,
});
const path = fc.string({ unit: letter, maxLength: 6 });

function oracle(glob, name) {
  const source = glob.replace(/\*\*\/|\*\*|[*?.]/g, (token) => WILDCARDS[token] ?? "\\.");
  return new RegExp(`^${source}$`, "su").test(name);
}

/** A pattern made from a path, so that it often matches it: each letter stays, goes, or meets a wildcard. */
const loosened = (name, choices) =>
  [...name]
    .map((each, index) => [each, each, each, "?", "*", "**", `**/${each}`, `${each}*`, ""][choices[index]])
    .join("");
const choices = fc.array(fc.nat(8), { minLength: 6, maxLength: 6 });
const related = fc
  .tuple(path, choices, choices)
  .map(([name, first, second]) => ({ name, a: loosened(name, first), b: loosened(name, second) }));

test.each([
  ["src/**", "src/a/b", true],
  ["src/**", "src", false],
  ["src", "src/a", false],
  ["src/", "src/a", false],
  ["src/*", "src/.env", true],
  ["src/*", "src/a/b", false],
  ["**/a", "a", true],
  ["**/a", "ba", false],
  ["[ab].{c}", "[ab].{c}", true],
  ["SRC/*", "src/a", false],
])("%s against %s is %s", (glob, name, expected) => expect(globMatcher(glob)(name)).toBe(expected));

test("ends on a pattern that would make a backtracking matcher run for years", () => {
  expect(globMatcher(`${"*a".repeat(40)}*b*`)("a".repeat(2000))).toBe(false);
});

test("matches as a regular expression does", () => {
  const property = fc.property(pattern, related, (glob, { name, a }) =>
    [glob, a].every((each) => globMatcher(each)(name) === oracle(each, name)),
  );
  fc.assert(property, runs(3000));
});

test("matches as a regular expression does, with patterns longer than a machine word", () => {
  const property = fc.property(fc.nat(70), related, (length, { name, a, b }) => {
    const [stem, start] = ["?".repeat(length), "x".repeat(length)];
    return [a + b, b].every((each) => globMatcher(stem + each)(start + name) === oracle(each, name));
  });
  fc.assert(property, runs(1000));
});

test.each([
  ["src/**", "docs/**", false],
  ["**/*.ts", "**/*.md", false],
  ["a", "b", false],
  ["src/*", "src/a/b", false],
  ["SRC/**", "src/a", true],
  ["straße", "STRASSE", true],
  ["?", "ß", true],
  ["src/**", "**/*.md", true],
])("overlap of %s and %s is %s", (a, b, expected) => {
  expect([mayOverlap(a, b), mayOverlap(b, a)]).toEqual([expected, expected]);
});

test("two patterns that match one path may overlap", () => {
  const property = fc.property(
    related,
    ({ name, a, b }) => !(oracle(a, name) && oracle(b, name)) || mayOverlap(a, b),
  );
  fc.assert(property, runs(3000));
});

test("lists overlap when some pair does", () => {
  const list = fc.array(fc.oneof(pattern, path), { maxLength: 3 });
  const property = fc.property(
    list,
    list,
    (ours, theirs) => anyMayOverlap(ours, theirs) === ours.some((a) => theirs.some((b) => mayOverlap(a, b))),
  );
  fc.assert(property, runs(1000));
});

test.each([
  ["src/a/**", "src/**", true],
  ["src/*.ts", "**/*.ts", true],
  ["src/a*.ts", "src/*.ts", true],
  ["src/**", "src/*", false],
  ["**", "src/**", false],
])("%s within %s is %s", (inner, outer, expected) => expect(liesWithin(inner, outer)).toBe(expected));

test("what lies within a pattern matches nothing outside it", () => {
  const shape = fc.tuple(fc.nat(6), fc.constantFrom("**", "*", "**/*", "**/"), fc.nat(6));
  const property = fc.property(related, shape, ({ name, a, b }, [head, middle, tail]) => {
    const shaped = [...a].slice(0, head).join("") + middle + [...a].slice(-tail - 1).join("");
    return [b, shaped].every((outer) => !(liesWithin(a, outer) && oracle(a, name)) || oracle(outer, name));
  });
  fc.assert(property, runs(3000));
});

const isFound = (claim, patterns) =>
  ownedPathTerms({ state: "RESERVED", ...claim }).some((term) =>
    rivalRanges(["to:builder"], patterns).some(({ from, to }) => from <= term && term < to),
  );

test("the path index never misses a rival", () => {
  const stem = fc.constantFrom("", "src/", "d/".repeat(59), "x".repeat(118));
  const to = fc.constantFrom("builder", undefined);
  const property = fc.property(related, pattern, stem, to, ({ name, a, b }, other, stem, to) =>
    [
      [a, b],
      [name, a],
      [a, name],
      [a, other],
      [name.toUpperCase(), a],
    ]
      .map((pair) => pair.map((each) => stem + each))
      .every(([ours, theirs]) => !mayOverlap(ours, theirs) || isFound({ to, owned_paths: [theirs] }, [ours])),
  );
  fc.assert(property, runs(1000));
});

test("the path index leaves out other folders, other receivers and ended claims", () => {
  expect(isFound({ to: "builder" }, ["src/a"])).toBe(true);
  expect(isFound({ to: "builder", owned_paths: ["docs/**"] }, ["src/**"])).toBe(false);
  expect(isFound({ to: "reviewer", owned_paths: ["src/**"] }, ["src/**"])).toBe(false);
  expect(isFound({ to: "builder", state: "RELEASED" }, ["src/**"])).toBe(false);
});
