import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { Home } from "../../../src/broker/home/home.ts";
import { newToken } from "../../../src/node/crypto.ts";
import { git, tryGit } from "../../support/git.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

const exclusive = ({ policy }) => Object.assign(policy, { exclusive_paths: true });

test("of 16 processes that claim one key at once, exactly one is accepted", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Once", "--key", "once");
  const results = await Promise.all(Array.from({ length: 16 }, () => world.ask("builder", "claim", "once")));
  const outcomes = results
    .map((result) => `${result.code} ${codesOf(result) ?? result.json.decision}`)
    .sort();
  expect(outcomes).toEqual(["0 ACCEPT", ...Array(15).fill("2 idempotency_key_reserved")]);
  const receipts = (await world.receipts()).filter(({ kind }) => kind === "claim");
  expect([receipts.length, receipts.flatMap(({ events = [] }) => events).length]).toEqual([16, 1]);
});

test("a lost answer can be asked for again during the epoch, and its token is never taken after it", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Once", "--key", "once");
  const claim = (claim_token) => world.client("builder").call("claim", { key: "once", claim_token });
  const token = newToken("ct");
  const first = await claim(token);
  expect(await claim(token)).toEqual(first);
  await world.must("owner", "release", "once", "--force");
  expect(codesOf(await claim(token))).toEqual(["claim_token_spent"]);
  expect(await claim(newToken("ct"))).toMatchObject({ decision: "ACCEPT", claim: { epoch: 2 } });
  await world.must("owner", "release", "once", "--force");
  expect(codesOf(await claim(token))).toEqual(["claim_token_spent"]);
});

test("a released holder can no longer fetch, push, report or complete", async () => {
  const world = await makeWorld();
  const old = await world.handoff("fenced", "--approve");
  expect(statSync(join(old, ".git/config")).mode & 0o777).toBe(0o600);
  expect(await git(old, "config", "--get-all", "credential.helper")).toBe("");
  expect(codesOf(await world.ask("owner", "release", "fenced"))).toEqual(["release_claim_fresh"]);
  expect(codesOf(await world.ask("builder", "release", "fenced", "--force"))).toEqual(["not_permitted"]);
  await world.must("owner", "release", "fenced", "--force");
  const { checkout } = await world.must("builder", "claim", "fenced", "--clone", "second");

  expect((await world.push(old, { "src/a.js": "old" })).stderr).toContain("claim_token_invalid");
  expect((await tryGit(old, ["fetch"])).stderr).toContain("claim_token_invalid");
  for (const args of [
    ["report", "fenced", "progress"],
    ["complete", "fenced"],
    ["ask", "fenced", "Why?"],
    ["wait", "fenced"],
  ]) {
    expect(codesOf(await world.run("builder", [...args, "--json"], { cwd: old }))).toEqual([
      "claim_token_invalid",
    ]);
  }
  const { commit, code } = await world.push(checkout.dir, { "src/a.js": "new" });
  expect([code, await world.tip("agent/fenced")]).toEqual([0, commit]);
  expect(await world.show("fenced")).toMatchObject({
    state: "verified",
    attempts: 2,
    handoff_id: expect.stringMatching(/#2$/),
  });
});

test("a claim token opens only its own handoff's remote, and nothing once its agent was revoked", async () => {
  const world = await makeWorld();
  await world.must("owner", "remote", "add", "other", world.repo.bare, "--home", world.home);
  const work = await world.handoff("mine");
  await world.handoff("theirs");
  const [, token] = /Bearer ([\w-]+)/.exec(readFileSync(join(work, ".git/config"), "utf8"));
  const statusOf = async (path) =>
    (
      await fetch(`${world.broker.url}/git/${path}.git/info/refs?service=git-upload-pack`, {
        headers: { authorization: `Bearer ${token}` },
      })
    ).status;
  expect([
    await statusOf("mine/origin"),
    await statusOf("mine/other"),
    await statusOf("theirs/origin"),
  ]).toEqual([200, 403, 403]);
  await world.must("owner", "agent", "revoke", "builder");
  await world.must("owner", "agent", "add", "builder");
  expect(await statusOf("mine/origin")).toBe(403);
});

test("the same key and content again changes nothing, and other content is refused", async () => {
  const world = await makeWorld();
  const send = (...flags) =>
    world.ask("owner", "send", "builder", "Do it", "--key", "k é/1", "--push", "origin:agent/k", ...flags);
  expect((await send()).json.decision).toBe("RECORDED");
  expect(await send()).toMatchObject({ code: 0, json: { decision: "UNCHANGED" } });
  for (const other of [
    ["--paths", "src/**"],
    ["--expires", "1d"],
    ["--pushes", "2"],
  ])
    expect(codesOf(await send(...other))).toEqual(["key_in_use"]);
  const { checkout } = await world.must("builder", "claim", "k é/1", "--clone", "a folder é");
  expect((await world.push(checkout.dir, { "src/a.js": "1" })).stderr).toContain("waybill wait 'k é/1'");
});

test("a claim with no clone can be given one, from the same folder", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Do it", "--key", "late", "--push", "origin:agent/late");
  await world.must("builder", "claim", "late");
  expect(await world.must("builder", "claim", "late", "--clone", "work")).toMatchObject({
    claim: { epoch: 1 },
  });
  expect(codesOf(await world.ask("builder", "claim", "late", "--clone", "again"))).toEqual([
    "idempotency_key_reserved",
  ]);
});

test("a packet that was signed elsewhere is checked, delivered with its files, and refused if edited", async () => {
  const world = await makeWorld();
  const packet = JSON.parse(
    readFileSync(new URL("../../../examples/packets/valid.json", import.meta.url), "utf8"),
  );
  const workspace = new URL("../../../examples/workspace", import.meta.url).pathname;
  const key = packet.handoff.idempotency_key;
  Object.assign(packet.handoff, {
    from: "owner",
    to: "builder",
    planned_actions: [{ name: "ship", tool: "git_push", params: { remote: "origin", branch: "agent/x" } }],
  });
  Object.assign(packet.handoff.authority, { allowed_tools: ["git_push"], approvals: [] });
  writeFileSync(join(world.dir, "unsigned.json"), JSON.stringify({ handoff: packet.handoff }));
  const { stdout } = await world.run("owner", [
    "sign",
    "packet",
    "unsigned.json",
    "--key",
    world.identityOf("owner"),
  ]);
  writeFileSync(join(world.dir, "signed.json"), stdout);
  writeFileSync(join(world.dir, "edited.json"), stdout.replace("agent/x", "agent/y"));

  const send = (file, ...flags) => world.ask("owner", "send", "--packet", file, ...flags);
  expect(codesOf(await send("unsigned.json", "--workspace", workspace))).toEqual(["signature_missing"]);
  expect(codesOf(await send("edited.json", "--workspace", workspace))).toEqual(["signature_invalid"]);
  expect(codesOf(await send("signed.json"))).toContain("artifact_missing");
  expect((await send("signed.json", "--workspace", workspace)).code).toBe(0);
  expect(await world.must("builder", "claim", key)).toMatchObject({ approvals_deferred: ["ship"] });
});

test("a handoff that policy no longer admits closes as rejected, and can be taken up again", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Do it", "--key", "narrow", "--push", "origin:agent/narrow");
  await world.editRegistry(({ policy }) => Object.assign(policy, { forbidden: ["git_push"] }));
  expect(codesOf(await world.ask("builder", "claim", "narrow"))).toEqual(["forbidden_action"]);
  expect(await world.show("narrow")).toMatchObject({ state: "closed", cause: "rejected" });
  await world.editRegistry(({ policy }) => delete policy.forbidden);
  await world.must("builder", "claim", "narrow");
  expect(await world.show("narrow")).toMatchObject({ state: "working", attempts: 2 });
});

test("exclusive paths compare all live claims on one remote, whichever agent holds them", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.must("owner", "remote", "add", "other", world.repo.bare, "--home", world.home);
  await world.editRegistry(exclusive);
  const send = (key, remote, paths, ...flags) =>
    world.must(
      "owner",
      "send",
      "tester",
      key,
      "--key",
      key,
      "--push",
      `${remote}:agent/${key}`,
      "--paths",
      paths,
      ...flags,
    );
  await world.handoff("holder");
  await send("inside", "origin", "SRC/deep/*.js");
  await send("beside", "origin", "docs/**");
  await send("elsewhere", "other", "src/**");
  await send("dependant", "other", "lib/**", "--after", "holder");

  expect(codesOf(await world.ask("tester", "claim", "inside"))).toEqual(["claim_conflict"]);
  expect(await world.stateOf("inside")).toBe("queued");
  for (const key of ["beside", "elsewhere", "dependant"]) await world.must("tester", "claim", key);
  expect(codesOf(await world.ask("owner", "amend", "beside", "--add-paths", "src/a.js"))).toEqual([
    "claim_conflict",
  ]);
  await world.must("owner", "cancel", "holder");
  await world.must("tester", "claim", "inside");
  expect(await world.show("dependant")).toMatchObject({ state: "uncertain", cause: "dependency_cancelled" });
  await world.must("owner", "amend", "dependant", "--no-after");
  expect(await world.stateOf("dependant")).toBe("working");
});

test("under exclusive paths, a handoff cannot claim before the overlapping one that it depends on", async () => {
  const world = await makeWorld();
  await world.editRegistry(exclusive);
  const send = (key, ...flags) =>
    world.ask(
      "owner",
      "send",
      "builder",
      key,
      "--key",
      key,
      "--push",
      `origin:agent/${key}`,
      "--paths",
      "src/**",
      "--approve",
      ...flags,
    );
  await send("second", "--after", "first");
  expect(codesOf(await send("first", "--after", "second"))).toEqual(["dependency_cycle"]);
  await send("first");
  expect(codesOf(await world.ask("builder", "claim", "second"))).toEqual(["claim_conflict"]);
  const { checkout, key } = await world.must("builder", "claim", "--next", "--clone", "work");
  expect(key).toBe("first");
  await world.push(checkout.dir, { "src/a.js": "1" });
  await world.must("builder", "claim", "second");
});

test("a second handoff to the same branch works from the live tip", async () => {
  const world = await makeWorld({ repository: { branch: "trunk" } });
  const { commit: first } = await world.push(
    await world.handoff("one", "--push", "origin:agent/shared", "--approve"),
    { "src/a.js": "1" },
  );
  const work = await world.handoff("two", "--push", "origin:agent/shared", "--paths", "docs/**", "--approve");
  expect(await git(work, "rev-parse", "HEAD")).toBe(first);
  const { commit, code } = await world.push(work, { "docs/a.md": "1" });
  expect([code, await world.tip("agent/shared")]).toEqual([0, commit]);
});

test("a stored packet whose signature was changed cannot be claimed, nor claimed again by its holder", async () => {
  const world = await makeWorld();
  const claim = (key, claim_token) => world.client("builder").call("claim", { key, claim_token });
  const token = newToken("ct");
  for (const key of ["held", "free"]) await world.must("owner", "send", "builder", "Do it", "--key", key);
  expect((await claim("held", token)).decision).toBe("ACCEPT");

  const database = new DatabaseSync(new Home(world.home).ledgerLocation, { timeout: 60_000 });
  const rows = database.prepare("select id, body from waybill_blobs where id like 'packet/%'").all();
  for (const [index, { id, body }] of rows.entries()) {
    const swapped = {
      ...JSON.parse(Buffer.from(body)),
      signature: JSON.parse(Buffer.from(rows[1 - index].body)).signature,
    };
    database
      .prepare("update waybill_blobs set body = ? where id = ?")
      .run(Buffer.from(JSON.stringify(swapped)), id);
  }
  database.close();

  expect(codesOf(await claim("free", newToken("ct")))).toEqual(["signature_invalid"]);
  expect(codesOf(await claim("held", token))).toContain("signature_invalid");
  const claims = (await world.receipts()).filter(({ kind }) => kind === "claim");
  expect(claims.map(({ decision }) => decision)).toEqual(["accepted", "denied", "denied"]);
});
