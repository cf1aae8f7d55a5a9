import {
  chmodSync,
  existsSync,
  lstatSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { faultsOfApproval } from "../../src/checker/approvals.ts";
import { canonical, parseJson } from "../../src/index.ts";
import { builtinCrypto } from "../../src/node/crypto.ts";
import { parseRegistry } from "../../src/protocol/registry.ts";
import { scratch, waybill } from "../support/cli.ts";
import {
  codesOf,
  handoffWith,
  keyOf,
  layOut,
  PUSH,
  packetWith,
  registryWith,
  sha256,
} from "../support/packets.ts";

function folderWith(files = {}) {
  const cwd = scratch();
  const keys = Object.fromEntries(
    ["planner", "owner", "builder"].map((agent) => [`${agent}.key`, keyOf(agent)]),
  );
  const args = layOut(cwd, { ...keys, ...files });
  return {
    at: (name) => join(cwd, name),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    run: (line, env?) => waybill(line.split(" "), { cwd, env }),
    check: (...flags) => waybill([...args, ...flags], { cwd }),
  };
}

function expectOneLine({ code, stderr }, cause) {
  expect(stderr).toMatch(/^waybill: .*\n$/);
  expect(stderr).toMatch(cause);
  expect(code).toBe(1);
}

describe("check", () => {
  test.each(["claims.json", "claims.db"])("claims, releases and completes in %s", async (ledger) => {
    const { check, at } = folderWith();
    const step = (...flags) => check("--ledger", ledger, ...flags);
    expect((await step("--dry-run")).json).not.toHaveProperty("claim");
    expect(existsSync(at(ledger))).toBe(false);
    const first = await step("--now", "2030-01-01T00:00Z");
    expect(first).toMatchObject({
      code: 0,
      stderr: "",
      json: { claim: { epoch: 1, token: expect.stringMatching(/^ct_[\w-]{32}$/) } },
    });
    expect(readFileSync(at(ledger), "latin1")).not.toContain(first.json.claim.token);
    const later = ["--now", "2030-01-01T01:00Z"];
    expect(codesOf((await step(...later, "--dry-run", "--reserve-ttl-hours", "0.5")).json)).toEqual([
      "unknown_outcome",
    ]);
    expect(await step(...later, "--release")).toMatchObject({ code: 2, json: { state: "duplicate" } });
    expect(await step("--release", "--force")).toMatchObject({ code: 0, json: { decision: "RELEASED" } });
    const { epoch, token } = (await step()).json.claim;
    expect(codesOf((await step("--complete", "--claim-token", first.json.claim.token)).json)).toEqual([
      "claim_token_invalid",
    ]);
    const done = await step("--release", "--complete", "--claim-token", token, "--registry", "gone.json");
    expect([epoch, done.code, done.json.decision]).toEqual([2, 0, "COMPLETED"]);
  });

  test.each([
    ["gone.json --registry gone.json --ledger broken.json", "packet_unreadable"],
    [". --complete", "packet_unreadable"],
    ["broken.json --registry gone.json", "packet_unreadable"],
    ["list.json --registry gone.json --ledger broken.json", "registry_unreadable"],
    ["list.json --registry list.json --ledger broken.json", "registry_malformed"],
    ["list.json --ledger broken.json", "missing_handoff"],
    ["registry.json --ledger broken.json", "ledger_corrupt"],
    ["registry.json --ledger new.json", "missing_handoff"],
    ["list.json --complete", "missing_idempotency_key"],
    ["packet.json --registry registry.json --as-receiver owner", "receiver_mismatch"],
    ["packet.json --registry registry.json --verify-evidence", "workspace_required"],
  ])("%s gives %s alone", async (line, code) => {
    const result = await folderWith({ "broken.json": "{", "list.json": "[]" }).run(`check ${line}`);
    expect([result.code, result.stderr, codesOf(result.json)]).toEqual([2, "", [code]]);
  });

  test.each([
    "check",
    "check packet.json --nope",
    "check packet.json --now soon",
    "check packet.json --reserve-ttl-hours x",
    "check packet.json --ledger=",
  ])("%s is a usage error", async (line) =>
    expect(await folderWith().run(line)).toMatchObject({ code: 2, json: { error: { code: "usage" } } }),
  );

  test("--now does not move the ledger's time for later runs", async () => {
    const { check } = folderWith();
    const step = (...flags) => check("--ledger", "claims.db", ...flags);
    await step();
    expect((await step("--release", "--now", "9999-06-01T00:00Z")).json.decision).toBe("RELEASED");
    expect((await step()).json.decision).toBe("ACCEPT");
  });

  test("its help is no error", async () => {
    expect(await folderWith().run("check --help")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("--ledger"),
    });
  });

  test("a ledger that cannot be written is never an ACCEPT", async () => {
    const result = await folderWith().check("--ledger", "task.md/claims.json");
    expect(result.code).not.toBe(0);
    expect(result.stdout).toContain("task.md/claims.json");
    expect(result.json.decision).not.toBe("ACCEPT");
  });

  test("a huge packet is refused unread", async () => {
    const { at, check } = folderWith();
    truncateSync(at("packet.json"), 2 ** 36);
    expect((await check()).json.reasons).toMatchObject([{ message: expect.stringContaining("1 MiB") }]);
  });

  test("a packet's text cannot drive the terminal", async () => {
    const id = "\x1b[2J\x9b2J\u202e";
    const { stdout, json } = await folderWith({ "packet.json": packetWith({ id }) }).check();
    expect(json.handoff_id).toBe(id);
    expect(stdout).toMatch(/^[\n -~]+$/);
  });
});

describe("keygen", () => {
  test("writes a private file once, and prints the entry under which its signatures verify", async () => {
    const { run, at, read, check } = folderWith();
    const made = await run("keygen planner");
    const key = read("planner.key.json");
    expect(statSync(at("planner.key.json")).mode & 0o777).toBe(0o600);
    expect(made.stdout + made.stderr).not.toContain(JSON.parse(key).private_key);
    expectOneLine(await run("keygen planner"), /already exists/);
    expect(read("planner.key.json")).toBe(key);
    writeFileSync(at("registry.json"), JSON.stringify({ agents: { ...made.json, builder: {} } }));
    expect((await check()).code).toBe(2);
    await run("sign packet packet.json --key planner.key.json --in-place");
    expect((await check()).json).toMatchObject({ decision: "ACCEPT", signature: "verified" });
  });

  test("seals a key, which then signs only with its passphrase", async () => {
    const { run, at } = folderWith();
    expectOneLine(await run("keygen planner --seal"), /WAYBILL_PASSPHRASE/);
    expect(existsSync(at("planner.key.json"))).toBe(false);
    const made = await run("keygen planner --seal --human --json", { WAYBILL_PASSPHRASE: "right" });
    expect(made.json).toMatchObject({ sealed: true, entry: { kind: "human" } });
    const sign = (env?) => run("sign packet packet.json --key planner.key.json", env);
    expectOneLine(await sign(), /is sealed/);
    expectOneLine(await sign({ WAYBILL_PASSPHRASE: "wrong" }), /wrong passphrase/);
    expect((await sign({ WAYBILL_PASSPHRASE: "right" })).json.signature.kid).toBe("planner-1");
  });

  test("refuses a name that is a path", async () => {
    expectOneLine(await folderWith().run("keygen a/b"), /the agent's name/);
  });
});

describe("sign", () => {
  const APPROVE = "sign approval packet.json --key owner.key --action push";

  test("an approval and then the packet, keeping big numbers, other members, the link and the mode", async () => {
    const handoff = handoffWith({
      "authority.approval_required_for": ["push"],
      "planned_actions.0.params.run": "BIG",
    });
    const text = JSON.stringify({ note: "kept", handoff }).replace(
      '"BIG"',
      "[12345678901234567891, 1.2345678901234567e20]",
    );
    const { run, check, at, read } = folderWith({ "packet.json": text });
    chmodSync(at("packet.json"), 0o640);
    symlinkSync("packet.json", at("link.json"));
    await run(`${APPROVE} --in-place`);
    await run(`${APPROVE} --in-place --expires 2h`);
    await run("sign packet link.json --key planner.key --in-place");
    expect((await check()).json).toMatchObject({ decision: "ACCEPT", signature: "verified" });
    expect(codesOf((await check("--now", new Date(Date.now() + 3 * 3600_000).toISOString())).json)).toEqual([
      "approval_expired",
    ]);
    const params = { ...PUSH, run: [12345678901234567891n, BigInt(1.2345678901234567e20)] };
    expect(parseJson(read("packet.json"))).toMatchObject({
      note: "kept",
      handoff: { planned_actions: [{ params }], authority: { approvals: [{ params }] } },
    });
    expect([lstatSync(at("link.json")).isSymbolicLink(), statSync(at("packet.json")).mode & 0o777]).toEqual([
      true,
      0o640,
    ]);
  });

  test("an embedded approval takes away the signature that it breaks", async () => {
    expect(Object.keys((await folderWith().run(APPROVE)).json)).toEqual(["handoff"]);
  });

  test("a detached approval pins the plan, the packet and what was added", async () => {
    const { json } = await folderWith().run(`${APPROVE} --detached --param commit=abc --expires never`);
    expect(json.params).toEqual({ ...PUSH, commit: "abc", packet_sha256: sha256(canonical(handoffWith())) });
    const registry = parseRegistry(registryWith());
    const context = { registry, crypto: builtinCrypto, now: Date.now() };
    expect(faultsOfApproval(json, json, registry.policyFor("builder"), context)).toEqual([]);
  });

  test.each([
    ["sign packet packet.json --key owner.key --in-place", /somebody else/],
    ["sign packet packet.json --key registry.json --in-place", /not a private key/],
    ["sign packet task.md --key planner.key --in-place", /not valid JSON/],
    ["sign packet packet.json --key planner.key --out planner.key", /already exists/],
    ["sign packet packet.json --key planner.key --out gone/signed.json", /no such file/],
    ["sign approval packet.json --key builder.key --action push --in-place", /work it receives/],
    [`${APPROVE}x --in-place`, /no planned action/],
    [`${APPROVE} --param branch=main --in-place`, /differs from the plan/],
    [`${APPROVE} --expires 20300101 --in-place`, /--expires takes/],
    [`${APPROVE} --expires 2020-01-01T00:00Z --in-place`, /in the past/],
    [`${APPROVE} --detached --in-place`, /would replace the packet/],
  ])("%s is refused, and nothing is lost", async (line, cause) => {
    const { run, read } = folderWith();
    const before = ["packet.json", "planner.key", "task.md"].map(read);
    expectOneLine(await run(line), cause);
    expect(["packet.json", "planner.key", "task.md"].map(read)).toEqual(before);
  });
});

test("explain takes a code as a verdict spells it", async () => {
  const { run } = folderWith();
  expect((await run("explain missing_field:id --json")).json).toMatchObject({
    code: "missing_field",
    state: "invalid",
    actor: "sender",
  });
  expect((await run("explain")).stdout).toContain("non_fast_forward");
  expectOneLine(await run("explain constructor"), /not a reason code/);
});
