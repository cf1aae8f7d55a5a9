import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { foldCase, globMatcher } from "../../src/protocol/glob.ts";
import { expandBraces } from "../../src/protocol/glob-braces.ts";
import { guardedMatcher } from "../../src/protocol/glob-guarded.ts";
import { git, tempFolder, tryGit } from "../support/git.ts";
import { runs } from "./runs.ts";

test.each([
  ["/keys/**", ["keys/a", "keys", "KEYS/a/b"], ["src/keys/a", "keys2/a"]],
  ["./keys/**", ["keys/a"], ["src/keys/a"]],
  ["./keys", ["keys/a"], ["src/keys/a"]],
  ["keys/", ["keys/a", "src/keys/a", "keys"], ["monkeys/a"]],
  ["keys", ["keys", "keys/a", "src/keys/a/b"], ["keys.md"]],
  ["src/keys", ["src/keys/a"], ["lib/src/keys/a"]],
  ["*.pem", ["a.pem", "src/a.PEM"], ["a.pem.md"]],
  ["**/*.{pem,key}", ["a.pem", "src/a.key", "a.{pem,key}"], ["a.crt"]],
  ["id_[a-r]*", ["home/id_rsa"], ["id_x"]],
  ["app/[id]/**", ["app/[id]/a", "app/i/a"], ["app/x/a"]],
  ["[!a-z]", ["A", "1"], ["a"]],
  ["café/", ["cafe\u0301/a", "CAF\u200cÉ/a"], ["cafe/a"]],
  ["key{1..5000}", ["key4999"], ["lock1"]],
  [".", ["a", "a/b"], []],
])("%s guards %j and not %j", (pattern, guarded, free) => {
  expect([...guarded, ...free].filter(guardedMatcher([pattern]))).toEqual(guarded);
});

const textOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength });

/** Each pattern is the .gitignore of a folder of its own, so that one run of git judges them all. */
async function ignoredByGit(patterns, paths) {
  const top = tempFolder();
  await git(top, "init", "--quiet");
  for (const [index, pattern] of patterns.entries()) {
    mkdirSync(join(top, String(index)));
    writeFileSync(join(top, String(index), ".gitignore"), `${pattern}\n`);
  }
  const input = patterns.flatMap((_, index) => paths.map((path) => `${index}/${path}\0`)).join("");
  const { code, stdout, stderr } = await tryGit(top, ["check-ignore", "--no-index", "-z", "--stdin"], {
    input,
  });
  expect(code, stderr).toBe(0);
  const ignored = new Set(stdout.split("\0"));
  return (index, path) => ignored.has(`${index}/${path}`);
}

const pathsOf = (letters) =>
  fc.array(textOf(letters, 2), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));

test("guards all that git ignores", async () => {
  const plain = ["a", "a", "b", "B", "/", "/", "*", "*", "**", "?", " ", "\\", "!", "-", "^", "[", "]"];
  const sets = [
    "[ab]",
    "[!a]",
    "[^b]",
    "[a-b]",
    "[b-a]",
    "[]a]",
    "[!]]",
    "[[:upper:]]",
    "[a\\]]",
    "[a-]",
    "[A-a]",
  ];
  const patterns = fc.sample(textOf([...plain, ...sets], 5), runs(600));
  const paths = fc.sample(pathsOf(["a", "a", "a", "b", "b", "B", "]", "[", "-", " ", "*", "!"]), {
    ...runs(1),
    numRuns: 80,
  });
  const isIgnored = await ignoredByGit(patterns, paths);
  const ignored = patterns.map((_, index) => paths.filter((path) => isIgnored(index, path)));
  expect(ignored.flat().length).toBeGreaterThan(1000);
  const missed = patterns.flatMap((pattern, index) => {
    const isGuarded = guardedMatcher([pattern]);
    return ignored[index].filter((path) => !isGuarded(path)).map((path) => [pattern, path]);
  });
  expect(missed).toEqual([]);
});

test("guards no more than git ignores, where the readings of a pattern agree", async () => {
  const name = textOf(["a", "b", "a*", "?", "[ab]", "[!a]"], 2);
  const pattern = fc
    .tuple(fc.constantFrom("", "/", "**/"), fc.array(name, { minLength: 1, maxLength: 2 }))
    .map(([start, names]) => start + names.join("/"));
  const patterns = fc.sample(pattern, runs(200));
  const paths = fc.sample(pathsOf(["a", "b", "c"]), { ...runs(1), numRuns: 60 });
  const isIgnored = await ignoredByGit(patterns, paths);
  for (const [index, each] of patterns.entries())
    expect(paths.filter(guardedMatcher([each])), each).toEqual(
      paths.filter((path) => isIgnored(index, path)),
    );
});

test("guards all that the plain glob matches in any case, and its folder", () => {
  const letters = ["a", "A", "ß", "/", ".", "[", "]", "{", ",", "}", "\\", " ", "!"];
  const property = fc.property(textOf(letters, 6), fc.array(fc.nat(6), { minLength: 6 }), (path, choices) => {
    const pattern = [...path]
      .map((each, at) => [each, each, each, "?", "*", "**", `**/${each}`][choices[at]])
      .join("");
    if (!globMatcher(foldCase(pattern))(foldCase(path))) return true;
    return guardedMatcher([pattern])(path) && guardedMatcher([`${pattern}/**`])(path);
  });
  fc.assert(property, runs(2000));
});

test.each(["x{a,b}{c,}", "x{a,{b,c}d}", "x{a,{b}}", "x{a}{b,c", "x{08..11}", "x{5..-1..2}", "x{c..a}"])(
  "expands %s as bash does",
  (pattern) => {
    const words = execFileSync("bash", ["-c", `echo ${pattern}`], { encoding: "utf8" });
    expect(expandBraces(pattern).sort()).toEqual(words.trim().split(" ").sort());
  },
);
