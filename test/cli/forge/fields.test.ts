import { expect, test, vi } from "vitest";
import { verdictOn } from "../../../src/api/forge-wording.ts";
import { filesIn, PULL_REQUEST_FIELDS } from "../../../src/cli/forge/fields.ts";
import { select } from "../../../src/cli/forge/jq.ts";
import { commitFiles, git, makeRepository } from "../../support/git.ts";
import { isOnPath, lacks, needs } from "../../support/needs.ts";

const PULLS = [
  { number: 2, title: "Two\u001b[2J", labels: [{ name: "bug" }], mergedAt: null },
  { number: 1, title: "One", labels: [], mergedAt: null },
];

test.each([
  [".[0].number", ["2"]],
  [".[] | .title", ["Two\\u{1b}[2J", "One"]],
  [".[].labels[].name", ["bug"]],
  [".[5].title", [""]],
  [".[0].constructor", [""]],
  [".[1].labels", ["[]"]],
  [". | .[1] | . | .number", ["1"]],
])("the path %s needs no jq, and gives what jq gives", (path, lines) => {
  if (!lacks("jq", isOnPath("jq"))) expect(select(`(${path})`, PULLS)).toEqual(lines);
  vi.stubEnv("PATH", "/nowhere");
  expect(select(path, PULLS)).toEqual(lines);
  expect(() => select("length", PULLS)).toThrow("needs the program jq");
  vi.unstubAllEnvs();
});

test("any other expression is jq's, and so is its complaint", () => {
  needs("jq");
  expect(select('.[] | select(.number == 1) | "#\\(.number)"', PULLS)).toEqual(["#1"]);
  expect(select("-length", PULLS)).toEqual(["-2"]);
  expect(() => select(".number", PULLS)).toThrow("Cannot index array");
});

test("the files of a diff are found whatever their names and lines are", async () => {
  const { work } = await makeRepository({ files: { "old name": "Stays the same\n", gone: "-- x\n" } });
  const files = { "a b/ b/c": "diff --git a/x b/x\n++ y\n", 'é"\n.txt': "", gone: null };
  await commitFiles(work, { ...files, "old name": null, "new name": "Stays the same\n" });
  expect(filesIn(await git(work, "diff", "HEAD~"))).toEqual([
    { path: "a b/ b/c", additions: 2, deletions: 0 },
    { path: "gone", additions: 0, deletions: 1 },
    { path: "new name", additions: 0, deletions: 0 },
    { path: 'é"\n.txt', additions: 0, deletions: 0 },
  ]);
});

test.each([
  [["pass", "skipped"], [], "pass"],
  [["pass"], ["The check runs were not read."], "unread"],
  [[], [], "none"],
  [["pass", "pending"], [], "pending"],
  [["cancelled", "pending"], [], "fail"],
])("checks that are %j, with %j, come to %s", (outcomes, unread, verdict) => {
  expect(verdictOn({ checks: outcomes.map((outcome) => ({ outcome })), unread })).toBe(verdict);
});

test.each([
  ["a:CHANGES_REQUESTED a:COMMENTED b:APPROVED", "CHANGES_REQUESTED"],
  ["a:CHANGES_REQUESTED a:APPROVED", "APPROVED"],
  ["stranger:APPROVED", ""],
])("the reviews %s decide %j", (reviews, decision) => {
  const comments = reviews
    .split(" ")
    .map((review) => review.split(":"))
    .map(([author, verdict]) => ({ author, verdict, by_writer: author !== "stranger" }));
  expect(PULL_REQUEST_FIELDS.reviewDecision({ comments })).toBe(decision);
});
