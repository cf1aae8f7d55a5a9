import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { landingOf, omissionsOf } from "../../../src/api/review-views.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { BRANCH, project, propose } from "./harness.ts";

const ON_MAIN = { base: "main" };
const lines = (name, count = 30) => Array.from({ length: count }, (_, line) => `${name} ${line}\n`).join("");

/** Each file with its added and removed lines. */
const edits = ({ changes }) =>
  Object.fromEntries(
    changes.map(({ path, patch }) => [path, patch.split("\n").filter((line) => /^[+-]/.test(line))]),
  );

async function changeBase({ work }, changes) {
  await git(work, "checkout", "--quiet", "main");
  await commitFiles(work, changes, "Change the base");
  await git(work, "push", "--quiet", "origin", "main");
  await git(work, "checkout", "--quiet", BRANCH);
}

async function reviewSince(setting, earlier, payload) {
  const { quarantine, commit } = await propose(setting, ON_MAIN);
  const target = { branch: BRANCH, commit, ...ON_MAIN };
  const options = { earlier: { pins: { commit: earlier.commit }, payload: Readable.from([payload]) } };
  return quarantine.review(target, await quarantine.inspect(target), options);
}

test("what lands is shown though the merge into the base would change nothing, or conflicts", async () => {
  const setting = await project({ files: { logo: "\0one", same: "0\n", gone: "0\n" } });
  const { work } = setting;
  await commitFiles(work, { added: "x\n" });
  await git(work, "push", "--quiet", "origin", BRANCH);
  await commitFiles(work, { added: null, passing: "x\n" });
  await commitFiles(work, { passing: null });
  const undone = await (await propose(setting, ON_MAIN)).review();
  expect([undone.overall, edits(landingOf(undone))]).toEqual([[], { added: ["-x"] }]);
  expect(omissionsOf(undone, landingOf(undone))).toEqual([
    expect.stringMatching(/end up unchanged: passing\.$/),
  ]);

  await commitFiles(work, { logo: "\0ours", same: "1\n", gone: null });
  await changeBase(setting, { logo: "\0theirs", same: "1\n", gone: "1\n", theirs: "x\n" });
  const conflicting = await (await propose(setting, ON_MAIN)).review();
  expect([conflicting.overall, conflicting.conflicts]).toEqual([[], ["gone", "logo"]]);
  expect(Object.keys(edits(landingOf(conflicting)))).toEqual(["added", "gone", "logo", "same"]);
});

test("what a push takes in from the base is left out, which is said, and its conflicts are named", async () => {
  const setting = await project({ files: { logo: "\0one", a: "0\n" } });
  const { work } = setting;
  await commitFiles(work, { logo: "\0ours" });
  await git(work, "push", "--quiet", "origin", BRANCH);
  await changeBase(setting, { logo: "\0theirs", theirs: "x\n" });
  await tryGit(work, ["merge", "main"]);
  await commitFiles(work, { logo: "\0ours", a: "slipped\n" }, "Merge");
  const review = { base: { branch: "main" }, ...(await (await propose(setting, ON_MAIN)).review()) };
  expect(edits(landingOf(review))).toEqual({ a: ["-0", "+slipped"] });
  expect(omissionsOf(review, landingOf(review)).join(" ")).toMatch(
    /from main is left out.*conflicted in logo/,
  );
});

test("moved files are renames, overall and in their commit, and the rules still see both paths", async () => {
  const names = ["a", "b", "c", "d", "e", "f", "g"];
  const setting = await project({
    files: Object.fromEntries(names.map((name) => [`old/${name}`, lines(name)])),
  });
  await commitFiles(setting.work, {}, "Empty");
  await git(setting.work, "mv", "old", "new");
  await commitFiles(setting.work, { "new/c": `${lines("c")}one more\n` });
  const proposal = await propose(setting, ON_MAIN);
  const { overall, commits } = await proposal.review();
  expect(
    overall.map(({ status, oldPath, path, additions, deletions }) => [
      status,
      oldPath,
      path,
      additions + deletions,
    ]),
  ).toEqual(names.map((name) => ["renamed", `old/${name}`, `new/${name}`, name === "c" ? 1 : 0]));
  expect(commits.map(({ files }) => files)).toEqual([[], overall]);
  expect(proposal.paths).toHaveLength(14);
});

test("since an earlier version, only the agent's own changes show, through an amend and a rebase", async () => {
  const setting = await project({ files: { a: lines("a") } });
  const { work } = setting;
  await commitFiles(work, { a: `${lines("a")}first\n`, b: "kept\n", c: "dropped\n" });
  const earlier = await propose(setting, ON_MAIN);
  const payload = await buffer(earlier.pack.read());
  await changeBase(setting, { a: `theirs\n${lines("a")}`, theirs: "x\n" });
  await git(work, "rebase", "--quiet", "main");
  await git(work, "reset", "--soft", "HEAD^");
  await commitFiles(work, { a: `theirs\n${lines("a")}second\n`, c: null });
  const { since } = await reviewSince(setting, earlier, payload);
  expect(edits(since)).toEqual({ a: ["-first", "+second"], c: ["-dropped"] });
  expect((await reviewSince(setting, earlier, Buffer.alloc(0))).since).toBeUndefined();
});
