// What only GitHub has: runs with logs, and its kinds of token. GitHub is a stand-in here.
import { expect, test } from "vitest";
import { waybill } from "../../support/cli.ts";
import { hubWorld } from "../../support/effect-worlds.ts";

test("a run is found by its branch, and its failing log is quoted, and no redirect leads elsewhere", async () => {
  const { world, hub } = await hubWorld();
  const commit = world.repo.head;
  hub.runs.push(
    { commit, name: "tests", conclusion: "failure" },
    { commit, name: "lint", conclusion: "success" },
  );
  const gh = (line) => world.run("owner", ["gh", ...line.split(" ")]);
  expect((await gh("run list --branch main --json databaseId,conclusion")).json).toEqual([
    { databaseId: 102, conclusion: "success" },
    { databaseId: 101, conclusion: "failure" },
  ]);
  const { code, stdout } = await gh("run view 101 --log-failed --exit-status");
  expect(code).toBe(1);
  expect(stdout).toMatch(/Check tests: failure\n.* {2}\| (\\u\{1b\}\[31m)?expected 1, got 2\n$/s);
  expect((await gh("run watch 102 --exit-status")).code).toBe(0);

  // GitHub redirects an issue that was transferred, here to a repository that the token can read.
  hub.add(hub.issues, { title: "Of another repository" });
  hub.answers["GET /pulls/{pull_number}"] = [301, {}, { location: `${hub.url}/repos/owner/other/issues/1` }];
  expect(await gh("pr view 1")).toMatchObject({ code: 1, stdout: "" });
  expect(hub.calls.filter(({ repo }) => repo === "other")).toEqual([]);

  hub.runs.shift();
  hub.answers["GET /commits/{ref}/status"] = [403, { message: "Resource not accessible" }];
  expect(await gh("pr checks main")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not known whether"),
  });
});

test("remote check names what a fine-grained token and a classic one lack", async () => {
  const { world, hub } = await hubWorld();
  const check = async () =>
    (await waybill(["remote", "check", "--home", world.home, "--json"])).json.remotes[0];
  const [invalid, denied] = [
    [422, { message: "Invalid request" }],
    [403, { message: "Resource not accessible" }],
  ];
  Object.assign(hub.answers, {
    "GET ": [200, {}],
    "POST /git/refs": invalid,
    "POST /pulls": denied,
    "POST /issues": invalid,
    "GET /commits/{ref}/status": [200, {}],
    "GET /commits/{ref}/check-runs": denied,
    "GET /actions/runs": [200, {}],
  });
  expect(await check()).toMatchObject({
    missing: ["Pull requests: Read and write", "Checks: Read-only"],
    untried: ["Workflows: Read and write"],
  });
  hub.answers["GET "] = [200, {}, { "x-oauth-scopes": "public_repo, gist" }];
  expect(await check()).toMatchObject({ missing: ["the scope repo", "the scope workflow"], untried: [] });
  hub.answers["GET "] = [401, { message: "Bad credentials" }];
  expect((await check()).fault).toContain("Bad credentials");
});
