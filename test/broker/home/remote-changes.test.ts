import { readdirSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Home } from "../../../src/broker/home/home.ts";
import { addRemote } from "../../../src/broker/home/remote-setup.ts";
import { approveReview } from "../../../src/client/approve.ts";
import { waybill } from "../../support/cli.ts";
import { listen } from "../../support/faults.ts";
import { git } from "../../support/git.ts";
import { codesOf, eventually, makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";

/** A host in front of the upstream. It takes the logins that match `login`, and `pause` is its Retry-After. */
async function hostedWorld(options = {}) {
  const host = { url: "", login: new RegExp(`:${UPSTREAM_TOKEN}$`), pause: undefined };
  const via = async (upstream) => {
    host.url = await listen((incoming, outgoing) => {
      if (host.pause) return outgoing.writeHead(429, { "retry-after": host.pause }).end();
      if (!host.login.test(atob(incoming.headers.authorization.slice(6))))
        return outgoing.writeHead(401).end();
      const headers = { ...incoming.headers, authorization: `Bearer ${UPSTREAM_TOKEN}` };
      const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
      incoming.pipe(request(upstream + incoming.url, { method: incoming.method, headers }, relay));
    });
    return host.url;
  };
  const world = await makeWorld({ via, ...options });
  function remote(args, token = undefined) {
    const file = join(world.dir, "token");
    if (token) writeFileSync(file, token);
    return waybill([
      "remote",
      ...args,
      ...(token ? ["--credential-file", file] : []),
      "--home",
      world.home,
      "--json",
    ]);
  }
  return { world, host, remote, home: new Home(world.home) };
}

test("one command rotates a token that four remotes share, in a running broker, and a wrong one changes none", async () => {
  const { world, host, remote, home } = await hostedWorld({ humans: ["owner", "reviewer"] });
  const url = `${host.url}/project.git`;
  for (const name of ["b", "c"]) await addRemote(home, { name, url, credential: UPSTREAM_TOKEN });
  await addRemote(home, { name: "d", url: url.replace("//", "//me@"), credential: UPSTREAM_TOKEN });
  await addRemote(home, { name: "other", url, credential: "another" });
  const tokens = () => Object.values(home.settings.remotes).map((each) => home.secret(each.credential_file));
  const before = tokens();
  expect(before[3]).toBe(`me:${UPSTREAM_TOKEN}`);
  const work = await world.handoff("rotate");
  const { commit } = await world.push(work, { "src/a.js": "a\n" });

  const wrong = await remote(["set", "origin", "--shared"], "mistyped");
  expect([wrong.code, wrong.json.error.code]).toEqual([1, "broker_credentials_missing"]);
  expect(tokens()).toEqual(before);

  host.login = /:fresh$/;
  expect((await remote(["set", "origin", "--shared"], "fresh")).json).toEqual({
    changed: ["origin", "b", "c", "d"],
    warnings: [],
  });
  expect(tokens()).toEqual(["fresh", "fresh", "fresh", "fresh", "another"]);
  expect(readdirSync(home.path("credentials", "b"))).toEqual(["token"]);

  await remote(["set", "origin", "--approver", "reviewer", "--github-api", "https://forge.test/api"]);
  expect(home.settings.remotes.origin.github_api).toBe("https://forge.test/api");
  expect((await world.ask("owner", "approve", "rotate", "--commit", commit)).code).not.toBe(0);
  expect(await world.tip("agent/rotate")).toBeUndefined();
  await remote(["set", "origin", "--no-approver"]);
  await world.must("owner", "approve", "rotate", "--commit", commit);
  expect(await world.tip("agent/rotate")).toBe(commit);
});

test("amend --base judges the work against the new base, and a rate limit on a read postpones its stage", async () => {
  const { world, host } = await hostedWorld();
  const work = await world.handoff("rebased");
  const release = await world.moveUpstream("release", { "docs/notes.md": "Notes\n" });
  await git(work, "pull", "--quiet", "origin", "release");
  expect((await world.push(work, { "src/a.js": "a\n" })).stderr).toContain("path_outside_scope");
  expect(codesOf(await world.ask("owner", "amend", "rebased", "--base", "absent"))).toEqual(["base_missing"]);
  await world.must("owner", "amend", "rebased", "--base", "release");
  const { commit } = await world.push(work, { "src/b.js": "b\n" });
  const review = await world.must("owner", "review", "rebased");
  expect(JSON.stringify(review)).toContain(`"base":{"branch":"release","commit":"${release}"}`);

  host.pause = "4";
  expect(await approveReview(world.client("owner"), review)).toMatchObject([{ decision: "STAGED" }]);
  host.pause = undefined;
  await eventually(async () => (await world.tip("agent/rebased")) === commit);
  // Its usual first pause is shorter, and would have made a second failed try.
  expect((await world.receipts()).filter(({ decision }) => decision === "errored")).toHaveLength(1);
});
