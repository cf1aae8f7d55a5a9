import { expect, test } from "vitest";
import {
  branchPatternFault,
  guardedPatternFault,
  pathPatternFault,
} from "../../src/protocol/glob-spelling.ts";
import { assertNewPatternsSound, parseRegistry } from "../../src/protocol/registry.ts";

test.each([
  ["/src/**", "write 'src/**'"],
  ["./src/", "write 'src/**'"],
  ["src//a/../b", "write 'src/b'"],
  ["src\\**", "write 'src/**'"],
  [" src/**", "write 'src/**'"],
  ["", "write '**'"],
  ["*.{ts,js}", "write '*.ts' and '*.js'"],
  ["src/**, docs/**", "write 'src/**' and 'docs/**'"],
  ["*.[ch]", "'*.?'"],
  ["v[0-9]/**", "'v?/**'"],
  ["!src/keys/**", "excludes nothing"],
])("the path %j is refused with: %s", (pattern, words) => expect(pathPatternFault(pattern)).toContain(words));

test.each([
  "**",
  "src",
  "*.md",
  "app/[id]/**",
  "app/[...slug]/a.ts",
  "[user-id]/*",
  "{{name}}/**",
  "a, b.txt",
  ".github/**",
])("the path %s is taken", (pattern) => expect(pathPatternFault(pattern)).toBeUndefined());

test.each([
  ["agent/", "write 'agent/**'"],
  ["refs/heads/agent/**", "write 'agent/**'"],
  ["origin:agent/**", "write 'agent/**'"],
  ["{main,dev}", "write 'main' and 'dev'"],
  ["^agent/.*", "git allows no '^'"],
])("the branch %s is refused with: %s", (pattern, words) =>
  expect(branchPatternFault(pattern)).toContain(words),
);

test("a pattern that restricts is refused only if it makes an exception, is a list or is empty", () => {
  const refused = ["!keys/public.pem", "*.pem,*.key", ""];
  expect([...refused, "/keys/", "{a/*,b/*}", "[a-z]"].filter(guardedPatternFault)).toEqual(refused);
});

test("a misspelt pattern loads and may stay, but is not brought in", () => {
  const policy = { allowed_paths: ["src/"] };
  const stored = { agents: { builder: { policy } } };
  expect(parseRegistry(stored).policyFor("builder").allowedPaths).toEqual([["src/"]]);
  assertNewPatternsSound({ agents: { ...stored.agents, owner: {} } }, stored);
  expect(() => assertNewPatternsSound({ ...stored, policy }, stored)).toThrow(
    "policy.allowed_paths: 'src/' would match nothing; write 'src/**'",
  );
});
