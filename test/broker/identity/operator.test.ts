import { chmodSync, copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { canonical } from "../../../src/protocol/canonical.ts";
import { git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

const errorOf = ({ json }) => json.error?.code;

test("a registry is validated, shown as a difference, signed and receipted", async () => {
  const world = await makeWorld();
  const present = (await world.run("owner", ["registry", "export"])).json;
  const apply = (registry, ...flags) => {
    writeFileSync(
      join(world.dir, "next.json"),
      `\ufeff${JSON.stringify(registry, null, 2).replaceAll("\n", "\r\n")}`,
    );
    return world.run("owner", ["registry", "apply", "next.json", ...flags]);
  };
  expect((await apply({ ...present, policy: { alowed_paths: [] } })).stdout).toMatch(
    /registry_malformed.*alowed_paths/,
  );
  expect((await apply({ ...present, agents: { builder: present.agents.builder } })).stdout).toContain(
    "no operator",
  );
  const next = { ...present, policy: { ...present.policy, allowed_branches: ["bot/**"] } };
  expect((await apply(next, "--dry-run")).stdout).toBe(
    '- policy.allowed_branches: "agent/**"\n+ policy.allowed_branches: "bot/**"\nNothing was applied.\n',
  );

  const owner = world.client("owner");
  const unsigned = {
    registry: canonical(next),
    proof: { kid: "owner-1", registry_version: 1, sig: "A".repeat(86) },
  };
  expect(codesOf(await owner.call("applyRegistry", unsigned))).toEqual(["proof_invalid"]);
  expect((await apply(next)).code).toBe(0);
  expect(codesOf(await owner.callSigned("applyRegistry", { registry: canonical(present) }, 1))).toEqual([
    "proof_invalid",
  ]);
  expect((await world.receipts()).find(({ decision }) => decision === "applied")).toMatchObject({
    actor: "owner",
    registry_version: 2,
    registry: { agents: next.agents, policy: next.policy },
  });
});

test("an added agent can work at once, and a revoked or rotated token is refused at once", async () => {
  const world = await makeWorld();
  await world.must("owner", "agent", "add", "tester", "--out", world.identityOf("tester"));
  expect(errorOf(await world.ask("owner", "agent", "add", "tester"))).toBe("name_taken");
  copyFileSync(world.identityOf("tester"), world.identityOf("copy"));
  await world.must("tester", "rotate", "token");
  expect([errorOf(await world.ask("copy", "inbox")), (await world.ask("tester", "inbox")).code]).toEqual([
    "unauthorized",
    0,
  ]);
  await world.must("owner", "agent", "revoke", "tester");
  expect(errorOf(await world.ask("tester", "inbox"))).toBe("unauthorized");
});

test("after a person's key is rotated, what the old one signed lands only once it is signed again", async () => {
  const world = await makeWorld();
  const work = await world.handoff("old", "--approve");
  const env = { WAYBILL_PASSPHRASE: "a new one" };
  expect((await world.run("owner", ["rotate", "key"], { env })).code).toBe(0);
  const { commit, stderr } = await world.push(work, { "src/a.js": "1" });
  expect(stderr).toContain("signature_key_unknown");
  expect(
    await world.run("owner", ["amend", "old", "--expires", "7d"], { env: { WAYBILL_PASSPHRASE: "wrong" } }),
  ).toMatchObject({ code: 1, stderr: expect.stringMatching(/^waybill: wrong passphrase.*\n$/) });
  expect((await world.run("owner", ["amend", "old", "--expires", "7d"], { env })).code).toBe(0);
  await tryGit(work, ["push"]);
  expect((await world.run("owner", ["approve", "old", "--commit", commit], { env })).code).toBe(0);
});

test("the broker's key is rotated under the old one, which is then gone, and the chain verifies from the first", async () => {
  const world = await makeWorld();
  expect(codesOf(await world.ask("builder", "rotate", "broker-key"))).toEqual(["not_permitted"]);
  await world.must("owner", "rotate", "broker-key");
  await world.restart();
  await world.must("owner", "rotate", "broker-key");
  await world.must("owner", "send", "builder", "After");
  expect((await world.receipts()).map(({ kid }) => kid)).toEqual(
    [1, 1, 1, 2, 2, 3, 3].map((number) => `broker-${number}`),
  );
  expect(existsSync(join(world.home, "keys/broker-1.json"))).toBe(false);
});

test("a hold stops claims and effects until it is lifted, and what was approved meanwhile then lands", async () => {
  const world = await makeWorld();
  const { commit } = await world.push(await world.handoff("staged"), { "src/a.js": "1" });
  const work = await world.handoff("direct", "--approve");
  await world.must("owner", "send", "builder", "New", "--key", "new");
  await world.must("owner", "hold");
  await world.restart();
  expect(codesOf(await world.ask("builder", "claim", "new"))).toEqual(["broker_on_hold"]);
  expect((await world.push(work, { "src/a.js": "1" })).stderr).toContain("broker_on_hold");
  expect(codesOf(await world.ask("owner", "approve", "staged", "--commit", commit))).toEqual([
    "broker_on_hold",
    "staged",
  ]);
  expect([(await world.run("owner", ["status"])).stdout, await world.tip("agent/staged")]).toEqual([
    expect.stringContaining("on hold"),
    undefined,
  ]);
  await world.must("owner", "resume");
  await world.reaches("staged", "verified");
});

test.each(["a new home", "the home that it came from"])(
  "a backup restored into %s starts on hold, with all that was open in doubt",
  async (place) => {
    const world = await makeWorld({ agents: ["builder", "tester"] });
    const landed = await world.push(await world.handoff("landed"), { "src/a.js": "1" });
    const open = await world.handoff("open", "--approve");
    await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "**");
    await world.must("owner", "backup", "backup", "--home", world.home);
    await world.must("owner", "approve", "landed", "--commit", landed.commit);
    await world.must("owner", "agent", "revoke", "tester");
    await world.broker.stop();

    const home = place === "a new home" ? join(world.dir, "new home") : world.home;
    expect(errorOf(await world.ask("owner", "serve", "--home", "backup"))).toBe("home_missing");
    await world.must("owner", "restore", "backup", "--home", home);
    await world.start({ args: ["--home", home] });
    expect((await world.ask("owner", "status")).json).toMatchObject({
      hold: { restored: true },
      counts: { uncertain: 2 },
    });
    expect(codesOf(await world.ask("owner", "resume"))).toContain("restore_unsettled");
    await world.must("owner", "reconcile", "landed");
    expect(codesOf(await world.ask("owner", "reconcile", "open"))).toEqual(["reconcile_needs_finding"]);
    await world.must("owner", "reconcile", "open", "--not-executed");
    if (place === "a new home") {
      expect(codesOf(await world.ask("owner", "resume"))).toEqual(["restore_unsettled"]);
      await world.must("owner", "agent", "revoke", "tester");
      await world.must("owner", "resume", "--registry-confirmed");
    } else await world.must("owner", "resume");

    await world.broker.stop("SIGKILL");
    await world.start({ args: ["--home", home] });
    expect(await world.stateOf("landed")).toBe("verified");
    expect((await world.push(open, { "src/a.js": "1" })).stderr).toContain("completion_unknown_key");
    const { checkout } = await world.must("builder", "claim", "open", "--clone", "again");
    expect((await world.push(checkout.dir, { "src/a.js": "1" })).stderr).toContain(
      "staged: waiting for approval",
    );
    await world.receipts();
  },
);

test.each([
  ["a file", { file: "../checkpoint.json", every: "1s" }],
  ["a git ref", { git: { remote: "origin" }, every: "1s" }],
  ["a git ref at a path", { git: { remote: "local" }, every: "1s" }],
])(
  "a checkpoint in %s shows a cut tail, and holds a broker whose ledger went back",
  async (_, checkpoints) => {
    const world = await makeWorld();
    await world.must("owner", "remote", "add", "local", world.repo.bare, "--home", world.home);
    await world.broker.stop();
    copyFileSync(join(world.home, "ledger.sqlite"), join(world.dir, "old.sqlite"));
    world.configure({ checkpoints });
    await world.start();
    await world.must("owner", "send", "builder", "One");
    const read = async () =>
      checkpoints.file
        ? readFileSync(join(world.dir, "checkpoint.json"), "utf8")
        : (await tryGit(world.repo.bare, ["show", "refs/waybill/checkpoint:checkpoint.json"])).stdout;
    writeFileSync(
      join(world.dir, "seen.json"),
      await eventually(async () => (await read()).includes('"seq": 2') && read()),
    );

    const { stdout: chain } = await world.run("owner", ["receipts", "export"]);
    const verify = (input) =>
      world.run(
        "owner",
        ["receipts", "verify", "-", "--key", "H/broker.pub.json", "--checkpoint", "seen.json"],
        { input },
      );
    expect([(await verify(chain)).code, (await verify(chain.split("\n")[0])).code]).toEqual([0, 2]);
    await world.broker.stop();
    copyFileSync(join(world.dir, "old.sqlite"), join(world.home, "ledger.sqlite"));
    await world.start();
    expect((await world.must("owner", "status")).hold).toMatchObject({ restored: true });
    expect(await git(world.repo.bare, "branch", "--list")).toBe("* main");
  },
);

test("the broker will not extend a chain that was edited and relinked, and the verifier names the receipt", async () => {
  const world = await makeWorld();
  for (const purpose of ["One", "Two"]) await world.must("owner", "send", "builder", purpose);
  await world.broker.stop();
  const db = new DatabaseSync(join(world.home, "ledger.sqlite"));
  let prev = null;
  const lines = db
    .prepare("select line from waybill_receipts order by seq")
    .all()
    .map(({ line: stored }) => {
      const receipt = JSON.parse(stored);
      const line = canonical({ ...receipt, prev, actor: receipt.seq === 2 ? "builder" : receipt.actor });
      db.prepare("update waybill_receipts set line = ? where seq = ?").run(line, receipt.seq);
      prev = builtinCrypto.sha256(line);
      return line;
    });
  db.prepare("update waybill_head set digest = ?").run(prev);
  db.close();
  expect(errorOf(await world.ask("owner", "serve", "--home", world.home, "--port", "0"))).toBe(
    "chain_broken",
  );
  expect(errorOf(await world.ask("owner", "backup", "backup", "--home", world.home))).toBe("chain_broken");
  expect(existsSync(join(world.dir, "backup"))).toBe(false);
  const verified = await world.run(
    "owner",
    ["receipts", "verify", "-", "--key", "H/broker.pub.json", "--json"],
    { input: lines.join("\n") },
  );
  expect(verified.json.problem.seq).toBe(2);
});

test("the broker refuses to start where that is unsafe or impossible, in one line", async () => {
  const world = await makeWorld();
  const serve = async (...flags) => {
    const { code, stderr, json } = await world.ask(
      "owner",
      "serve",
      "--home",
      world.home,
      "--port",
      "0",
      ...flags,
    );
    expect([code, stderr.trimEnd().split("\n").length]).toEqual([1, 1]);
    return json.error.code;
  };
  expect(await serve("--port", new URL(world.broker.url).port)).toBe("listen_failed");
  expect(await serve("--host", "0.0.0.0")).toBe("listen_unsafe");
  const exposures = [
    ["keys/broker-1.json", 0o640, "broker_key_exposed"],
    ["credentials/origin/token", 0o604, "broker_credentials_exposed"],
    ["waybill.json", 0o666, "broker_state_writable"],
  ];
  for (const [file, mode, code] of exposures) {
    chmodSync(join(world.home, file), mode);
    expect(await serve()).toBe(code);
    chmodSync(join(world.home, file), 0o600);
  }
  world.configure({ database: "missing.sqlite" });
  expect(await serve()).toBe("ledger_missing");
  world.configure({
    database: "ledger.sqlite",
    recovery: [
      { name: "loose", states: ["stuck"], authority: "owner", max_attempts: 1, success: "outcome_verified" },
    ],
  });
  expect(await serve()).toBe("settings_malformed");
  expect(errorOf(await world.ask("owner", "init", "--home", world.home, "--human", "owner", "--yes"))).toBe(
    "home_exists",
  );
  await world.broker.stop();
  expect((await world.run("owner", ["status"])).stderr).toMatch(
    /^waybill: no answer from the broker at .*connection refused.*\n$/,
  );
});

test("a JSON ledger's claims are brought into a broker, so finished work is not done again", async () => {
  const world = await makeWorld();
  writeFileSync(
    join(world.dir, "claims.json"),
    JSON.stringify({ done: { state: "COMPLETED" }, freed: { state: "RELEASED", epoch: 3 } }),
  );
  expect((await world.must("owner", "ledger", "copy", "claims.json", world.home)).imported).toBe(2);
  expect((await world.must("owner", "ledger", "copy", "claims.json", world.home)).imported).toBe(0);
  expect(codesOf(await world.ask("owner", "send", "builder", "Again", "--key", "done"))).toEqual([
    "key_in_use",
  ]);
  const work = await world.handoff("freed", "--after", "done", "--approve");
  expect((await world.push(work, { "src/a.js": "1" })).code).toBe(0);
  expect((await world.receipts()).at(-1).claim).toEqual({ epoch: 4 });
});
