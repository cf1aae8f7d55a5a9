import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { GitConfig } from "../../src/client/git-config.ts";
import { git, makeRepository } from "../support/git.ts";

test.each([
  ["a changed setting", "remote.origin.url", (config) => config.set(["remote", "origin"], { url: "ours" })],
  ["an added one", "waybill.added", (config) => config.add(["waybill"], ["added", "ours"])],
])("%s outlasts another worktree's edit of the shared configuration", async (_, name, change) => {
  const { work } = await makeRepository();
  const file = join(work, ".git/config");
  const config = await GitConfig.open(work);
  // As git does it: the new text goes in the lock, which then takes the file's place.
  writeFileSync(`${file}.lock`, `${readFileSync(file, "utf8")}[waybill]\n\tother = theirs\n`);
  const theirs = sleep(200).then(() => renameSync(`${file}.lock`, file));
  await change(config);
  await Promise.all([config.save(file), theirs]);
  expect(await git(work, "config", name)).toBe("ours");
  expect(await git(work, "config", "waybill.other")).toBe("theirs");
});
