import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { commitFiles, git, tempFolder } from "../../support/git.ts";
import { project, propose, refusalOf } from "./harness.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});

/** From now on this command never ends, though it keeps talking, and five minutes pass in three seconds. */
function slowDown(command) {
  const folder = tempFolder();
  const endless = `echo run >> ${folder}/runs; while echo working >&2; do sleep 0.2; done`;
  const script = `#!/bin/sh\nif [ "$1" = ${command} ]; then ${endless}; fi\nPATH='${process.env.PATH}' exec git "$@"\n`;
  writeFileSync(join(folder, "git"), script, { mode: 0o755 });
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  const { setTimeout: startTimer } = globalThis;
  vi.stubGlobal("setTimeout", (callback, ms, ...rest) =>
    startTimer(callback, ms === 300_000 ? 3_000 : ms, ...rest),
  );
  return () => readFileSync(join(folder, "runs"), "utf8");
}

const overTheLimit = (command) => ({
  code: "time_limit_exceeded",
  message: expect.stringContaining(`git ${command} took over 5 minutes`),
});

test("a merge that passes the limit refuses the push by name, and is not tried again", async () => {
  const setting = await project();
  const { work } = setting;
  await git(work, "checkout", "--quiet", "main");
  await commitFiles(work, { "theirs.txt": "b" });
  await git(work, "push", "--quiet", "origin", "main");
  await git(work, "checkout", "--quiet", "-");
  await commitFiles(work, { "a.txt": "a" });
  const runs = slowDown("merge-tree");
  expect(await refusalOf(propose(setting))).toMatchObject(overTheLimit("merge-tree"));
  expect(runs()).toBe("run\n");
});

test("a diff that passes the limit refuses the review by name", async () => {
  const setting = await project();
  await commitFiles(setting.work, { "a.txt": "a" });
  const proposal = await propose(setting);
  slowDown("diff-tree");
  expect(await refusalOf(proposal.review())).toMatchObject(overTheLimit("diff-tree"));
});
