import { stripVTControlCharacters } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { describePatch } from "../../src/cli/patch-text.ts";
import { tokenizerFor } from "../../src/client/syntax.ts";

const plain = (patch, columns) =>
  stripVTControlCharacters(
    describePatch({ path: "a.ts", status: "modified", patch }, { columns, tokenizerFor }),
  );

test("a wide terminal puts each removed line beside the one added in its place", () => {
  const rows = plain("@@ -1,3 +1,3 @@\n same\n-old\n-gone\n+new\n same\n+more\n", 200).split("\n");
  expect(rows.map((row) => row.split("│").map((side) => side.trim()))).toEqual([
    ["@@ -1,3 +1,3 @@"],
    ["same", "same"],
    ["-old", "+new"],
    ["-gone", ""],
    ["same", "same"],
    ["", "+more"],
  ]);
  expect(plain("@@ -1 +1 @@\n-a │ +b\n+c\n", 200)).toBe("    @@ -1 +1 @@\n    -a │ +b\n    +c");
});

test("neither colours nor columns lose a character, or run past the screen", () => {
  const words = fc.constantFrom("const", "x", "=", '"a"', "'", "/*", "`${", "}", "1", "y".repeat(70));
  const line = fc.tuple(
    fc.constantFrom("+", "-", " "),
    fc.array(words, { minLength: 1 }).map((all) => all.join("")),
  );
  const property = fc.property(fc.array(line, { minLength: 1 }), (lines) => {
    const patch = ["@@ -1 +1 @@", ...lines.map((each) => each.join(""))];
    expect(plain(`${patch.join("\n")}\n`, 0).split("\n")).toEqual(patch.map((each) => `    ${each}`));
    const rows = plain(`${patch.join("\n")}\n`, 180)
      .split("\n")
      .slice(1);
    expect(Math.max(...rows.map(({ length }) => length))).toBeLessThanOrEqual(180);
    for (const [side, absent] of [
      [0, "+"],
      [1, "-"],
    ])
      expect(
        rows
          .map((row) => row.split("│")[side])
          .join("")
          .replace(/[-+ ]/g, ""),
      ).toBe(lines.flatMap(([sign, text]) => (sign === absent ? [] : text)).join(""));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
