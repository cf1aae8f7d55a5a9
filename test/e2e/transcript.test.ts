import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startUpstream } from "../../src/cli/demo/upstream.ts";
import { BIN } from "../support/cli.ts";
import { GIT_ENV, git, makeRepository, tempFolder } from "../support/git.ts";
import { serve, UPSTREAM_TOKEN } from "../support/world.ts";

test("the main job runs from a shell, as the README gives it", async () => {
  const dir = tempFolder();
  const repo = await makeRepository();
  const upstream = await startUpstream({ root: repo.root, token: UPSTREAM_TOKEN });
  onTestFinished(() => upstream.close());
  writeFileSync(join(dir, "F"), `${UPSTREAM_TOKEN}\n`);
  mkdirSync(join(dir, "bin"));
  symlinkSync(BIN, join(dir, "bin", "waybill"));

  const shell = (home, variables) => (line) =>
    new Promise<{ code: unknown; output: string }>((resolve) => {
      const env = {
        ...GIT_ENV,
        PATH: `${join(dir, "bin")}:${process.env.PATH}`,
        HOME: join(dir, home),
        ...variables,
      };
      execFile("sh", ["-c", line], { cwd: dir, env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, output: stdout + stderr }),
      );
    });
  const human = shell("human", { WAYBILL_PASSPHRASE: "correct horse" });
  const agent = shell("agent", {});
  const succeeds = (text) => ({ code: 0, output: expect.stringContaining(text) });

  expect(
    await human(
      `waybill init --home H --remote origin=${upstream.url}/project.git --credential-file F --agent builder --human owner --yes`,
    ),
  ).toEqual(succeeds("waybill serve"));
  expect(readFileSync(join(dir, "H/identities/owner.json"), "utf8")).not.toContain("private_key");
  const { url } = await serve(join(dir, "H"));
  expect(await human(`waybill login H/identities/owner.json --url ${url}`)).toEqual(succeeds("owner"));
  expect(await agent(`waybill login H/identities/builder.json --url ${url}`)).toEqual(succeeds("builder"));

  expect(
    await human(
      `waybill send builder "Add a --version flag" --push origin:agent/version --paths 'src/**' --key version-flag`,
    ),
  ).toEqual(succeeds("Sent version-flag"));
  expect(await agent("waybill inbox")).toEqual(succeeds("Add a --version flag"));
  expect(await agent("waybill claim version-flag --clone work")).toEqual(
    succeeds("work is on agent/version"),
  );
  const pushed = await agent(
    `cd work && echo "export const version = 1;" >> src/app.js && git commit -am "Add --version" && git push`,
  );
  expect(pushed).toEqual({
    code: 1,
    output: expect.stringContaining("staged: waiting for approval by owner"),
  });
  expect(await git(repo.bare, "branch", "--list", "agent/*")).toBe("");

  const commit = await git(join(dir, "work"), "rev-parse", "HEAD");
  expect(await human("waybill approve version-flag")).toEqual({
    code: 1,
    output: expect.stringContaining(`--commit ${commit}`),
  });
  const approved = await human(`waybill approve version-flag --commit ${commit}`);
  expect(approved).toEqual(succeeds("+export const version = 1;"));
  expect(approved.output).toContain(`Landed ${commit.slice(0, 12)} on origin:agent/version`);
  expect(await git(repo.bare, "rev-parse", "agent/version")).toBe(commit);

  expect((await human("waybill status")).output).toMatch(/verified +version-flag/);
  expect((await human("waybill receipts export > receipts.ndjson")).code).toBe(0);
  expect((await human("waybill receipts verify receipts.ndjson --key H/broker.pub.json")).code).toBe(0);
  const receipts = readFileSync(join(dir, "receipts.ndjson"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(receipts.map(({ decision }) => decision)).toEqual([
    "founded",
    "delivered",
    "accepted",
    "staged",
    "approval_accepted",
    "intended",
    "executed",
  ]);
  expect(receipts.flatMap(({ events = [] }) => events.map(({ event }) => event))).toEqual([
    "delegated",
    "accepted",
    "waiting",
    "progress",
    "completed",
    "outcome_verified",
  ]);
});
