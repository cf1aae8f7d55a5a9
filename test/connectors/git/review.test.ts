import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commitFiles, git } from "../../support/git.ts";
import { project, propose } from "./harness.ts";

const shown = ({ commits }) =>
  commits.map(({ message, files }) => [
    message,
    ...files.map(({ path, patch, flags }) => [
      path,
      patch.split("\n").filter((line) => /^[+-]/.test(line)),
      ...flags,
    ]),
  ]);

test("each commit of a review has its own patches, whatever kind of commit comes before it", async () => {
  const setting = await project({ files: { a: "a0\n", b: "b0\n" } });
  const { work } = setting;
  await commitFiles(work, { a: "diff --git a/b b/b\n", logo: "\0" }, "Two files");
  await commitFiles(work, {}, "Empty");
  rmSync(join(work, "b"));
  symlinkSync("a", join(work, "b"));
  await commitFiles(work, {}, "Link");
  await git(work, "checkout", "--quiet", "main");
  await commitFiles(work, { c: "c0\n" }, "Base");
  await git(work, "push", "--quiet", "origin", "main");
  await git(work, "checkout", "--quiet", "-");
  await git(work, "merge", "--no-commit", "main");
  await commitFiles(work, { slipped: "in\n" }, "Merge");
  await commitFiles(work, { a: null, c: "c1\n" }, "Last");

  const review = await (await propose(setting, { base: "main" })).review();
  expect(shown(review)).toEqual([
    ["Two files", ["a", ["-a0", "+diff --git a/b b/b"]], ["logo", [], "binary"]],
    ["Empty"],
    ["Link", ["b", ["-b0", "+a"], "symlink", "mode_change"]],
    ["Merge", ["slipped", ["+in"]]],
    ["Last", ["a", ["-diff --git a/b b/b"]], ["c", ["-c0", "+c1"]]],
  ]);
  expect(review.overall.map(({ path }) => path)).toEqual(["a", "b", "c", "logo", "slipped"]);
});

test("the first commits of an empty upstream are reviewed from nothing", async () => {
  const setting = await project({ files: null });
  await commitFiles(setting.work, { a: "a0\n" }, "Root");
  await commitFiles(setting.work, { a: "a1\n" }, "Next");
  expect(shown(await (await propose(setting)).review())).toEqual([
    ["Root", ["a", ["+a0"]]],
    ["Next", ["a", ["-a0", "+a1"]]],
  ]);
});
