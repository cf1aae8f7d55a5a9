import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openLedger, publicEntry, readTrust, verifyReceipts } from "../../src/index.ts";
import { LEDGER_REASONS } from "../../src/protocol/reasons/ledger.ts";
import { HOUR } from "../../src/protocol/time.ts";
import { scratch, waybill } from "../support/cli.ts";
import { codesOf, keyOf, layOut, NOW, packetWith, registryWith, workspace } from "../support/packets.ts";

const packet = packetWith();
const other = (edits?) => packetWith({ idempotency_key: "k-2", id: "h-2", ...edits });
const failure = new Error("the connection dropped");

/** A ledger in which `packet` has been claimed, and short ways to act on it. */
async function claimed(name, options = {}) {
  const file = name && join(scratch(), name);
  let now = NOW;
  const open = async () => {
    const opened = await openLedger(file, { clock: () => now, ...options });
    onTestFinished(() => opened.close());
    return opened;
  };
  const ledger = await open();
  const claim = (which = packet, policy?, more?) =>
    ledger.claim(which, { registry: registryWith(policy), workspace, ...more });
  const { token } = (await claim()).claim;
  const fence = (effect = vi.fn(), more?) =>
    ledger.fenced(packet, { claimToken: token, action: "push", ...more }, effect);
  const fail = () => expect(fence(() => Promise.reject(failure))).rejects.toBe(failure);
  const wait = async (duration) => {
    now += duration;
  };
  return { file, open, ledger, claim, token, fence, fail, wait };
}

const CASES = [
  ["missing_idempotency_key", "invalid", (w) => w.ledger.complete({})],
  ["idempotency_key_reserved", "duplicate", (w) => w.wait(24 * HOUR).then(() => w.claim())],
  ["unknown_outcome", "unknown", (w) => w.wait(24 * HOUR + 1).then(() => w.claim())],
  ["duplicate_idempotency_key", "duplicate", (w) => w.ledger.complete(packet).then(() => w.claim())],
  [
    "duplicate_idempotency_key",
    "conflicting",
    (w) => w.ledger.complete(packet).then(() => w.claim(packetWith({ trace_id: "t-2" }))),
  ],
  ["duplicate_idempotency_key", "duplicate", (w) => w.ledger.complete(packet).then(() => w.fence())],
  [
    "dependency_cycle",
    "invalid",
    (w) =>
      w
        .claim(other({ depends_on: ["k-3"] }))
        .then(() => w.claim(other({ idempotency_key: "k-3", depends_on: ["k-2"] }))),
  ],
  [
    "dependency_incomplete",
    "blocked",
    (w) =>
      w.claim(other({ depends_on: ["k-1"] })).then(() => w.ledger.complete(other({ depends_on: ["k-1"] }))),
  ],
  [
    "dependency_unknown",
    "blocked",
    (w) =>
      w.claim(other({ depends_on: ["k-9"] })).then(() => w.ledger.complete(other({ depends_on: ["k-9"] }))),
  ],
  [
    "claim_conflict",
    "blocked",
    (w) => w.claim(other({ "scope.owned_paths": ["SRC/a.ts"] }), { exclusive_paths: true }),
  ],
  ["claim_token_required", "invalid", (w) => w.fence(vi.fn(), { claimToken: undefined })],
  ["claim_token_invalid", "conflicting", (w) => w.ledger.complete(packet, { claimToken: "" })],
  ["completion_unknown_key", "invalid", (w) => w.ledger.complete(other())],
  [
    "completion_unknown_key",
    "invalid",
    (w) => w.ledger.release(packet, { force: true }).then(() => w.fence()),
  ],
  ["completion_handoff_mismatch", "conflicting", (w) => w.ledger.complete(packetWith({ id: undefined }))],
  ["completion_packet_mismatch", "conflicting", (w) => w.ledger.complete(packetWith({ purpose: "other" }))],
  [
    "release_not_reserved",
    "invalid",
    (w) => w.ledger.complete(packet).then(() => w.ledger.release(packet, { force: true })),
  ],
  ["release_claim_fresh", "duplicate", (w) => w.ledger.release(packet)],
  [
    "release_effect_unreconciled",
    "unknown",
    (w) => w.fail().then(() => w.ledger.release(packet, { force: true })),
  ],
  ["effect_already_executed", "duplicate", (w) => w.fence().then(() => w.fence())],
  ["effect_outcome_unknown", "unknown", (w) => w.fail().then(() => w.fence())],
  ["effect_outcome_unknown", "unknown", (w) => w.fail().then(() => w.ledger.complete(packet))],
  [
    "effect_not_pending",
    "invalid",
    (w) => w.fence().then(() => w.ledger.reconcile("k-1", "push", "not_executed")),
  ],
];

const COMMAND_CASES = [
  ["ledger_required", ["--complete"]],
  ["ledger_corrupt", ["--ledger", "broken.json"]],
  ["ledger_corrupt", ["--ledger", "broken.db", "--release"]],
];

test.each(COMMAND_CASES)("%s is invalid under %j, and the file stays as it was", async (code, flags) => {
  const cwd = scratch();
  const broken = { "broken.json": "", "broken.db": "This is not a database, and it is somebody's file." };
  const { json, code: exit } = await waybill([...layOut(cwd, broken), ...flags], { cwd });
  expect([exit, json.state, codesOf(json)]).toEqual([2, "invalid", [code]]);
  for (const [name, text] of Object.entries(broken)) expect(readFileSync(join(cwd, name), "utf8")).toBe(text);
});

test("every code of the ledger has a case", () => {
  expect(new Set([...CASES, ...COMMAND_CASES].map(([code]) => code))).toEqual(
    new Set(Object.keys(LEDGER_REASONS)),
  );
});

describe.each([undefined, "ledger.json", "ledger.db"])("in %s", (name) => {
  test.each(CASES)("%s is %s (case %#)", async (code, state, act) => {
    expect(await act(await claimed(name))).toMatchObject({
      decision: "REJECT",
      state,
      reasons: [{ code, state }],
    });
  });

  test("a dry run answers as the real one would, and records nothing", async () => {
    const { ledger, claim } = await claimed(name);
    const dryRun = true;
    const verdict = await claim(other(), undefined, { dryRun });
    expect(verdict).toEqual({
      decision: "ACCEPT",
      handoff_id: "h-2",
      trace_id: "t-1",
      signature: "verified",
    });
    expect(codesOf(await claim(packet, undefined, { dryRun }))).toEqual(["idempotency_key_reserved"]);
    expect((await ledger.complete(packet, { dryRun })).decision).toBe("COMPLETED");
    expect([await ledger.get("k-2"), (await ledger.get("k-1")).state]).toEqual([undefined, "RESERVED"]);
  });

  test("completing ignores the claim's limit, repeats harmlessly, and frees paths and dependants", async () => {
    const { ledger, claim, token, wait } = await claimed(name);
    const next = other({ depends_on: ["k-1"] });
    await wait(48 * HOUR);
    expect(await ledger.complete(packet, { claimToken: token })).not.toHaveProperty("note");
    expect(await ledger.complete(packet)).toMatchObject({ decision: "COMPLETED", note: expect.any(String) });
    expect((await claim(next, { exclusive_paths: true })).decision).toBe("ACCEPT");
    expect((await ledger.complete(next)).decision).toBe("COMPLETED");
  });

  test("a release fences the old holder out, and keeps the record of effects", async () => {
    const { ledger, claim, fence, wait } = await claimed(name, { reserveTtlHours: 1 });
    await fence();
    await wait(2 * HOUR);
    expect(await ledger.release(packet)).toMatchObject({ decision: "RELEASED", epoch: 1 });
    const { epoch, token } = (await claim()).claim;
    const effect = vi.fn();
    expect(codesOf(await fence(effect, { action: "mail" }))).toEqual(["claim_token_invalid"]);
    expect(codesOf(await fence(effect, { claimToken: token }))).toEqual(["effect_already_executed"]);
    expect([epoch, effect.mock.calls]).toEqual([2, []]);
  });

  test("of many calls at once, one runs the effect, and outside the lock", async () => {
    const { claim, fence } = await claimed(name);
    const effect = vi.fn(async () => (await claim(other())).decision);
    const answers = await Promise.all(Array.from({ length: 16 }, () => fence(effect)));
    expect(effect.mock.calls).toEqual([[{ epoch: 1 }]]);
    expect(answers.filter(({ decision }) => decision !== "REJECT")).toEqual([
      { decision: "EXECUTED", idempotency_key: "k-1", action: "push", epoch: 1, result: "ACCEPT" },
    ]);
  });

  test("an effect waits for the claim's dependencies", async () => {
    const { ledger, claim } = await claimed(name);
    const next = other({ depends_on: ["k-1"] });
    const terms = { claimToken: (await claim(next)).claim.token, action: "push" };
    expect(codesOf(await ledger.fenced(next, terms, expect.unreachable))).toEqual(["dependency_incomplete"]);
    await ledger.complete(packet);
    expect((await ledger.fenced(next, terms, vi.fn())).decision).toBe("EXECUTED");
  });

  test.each([
    ["executed", 0],
    ["not_executed", 1],
  ])("after reconciling as %s, a retry runs %i times", async (outcome, times) => {
    const { ledger, fence, fail } = await claimed(name);
    const effect = vi.fn();
    await fail();
    expect((await ledger.reconcile("k-1", "push", outcome)).decision).toBe("RECONCILED");
    await fence(effect);
    expect(effect).toHaveBeenCalledTimes(times);
    expect((await ledger.complete(packet)).decision).toBe("COMPLETED");
  });

  test("an effect that ends after it was written off is still recorded", async () => {
    const { ledger, fence } = await claimed(name);
    await fence(() => ledger.reconcile("k-1", "push", "not_executed"));
    expect(codesOf(await fence())).toEqual(["effect_already_executed"]);
  });

  test.each(["__proto__", "_corrupt", "constructor", "a\0b"])(
    "%j is an ordinary key and action",
    async (id) => {
      const { ledger, claim, open, file } = await claimed(name);
      const odd = other({ idempotency_key: id });
      const terms = { claimToken: (await claim(odd)).claim.token, action: id };
      expect((await ledger.fenced(odd, terms, vi.fn())).decision).toBe("EXECUTED");
      const again = file ? await open() : ledger;
      expect(codesOf(await again.fenced(odd, terms, vi.fn()))).toEqual(["effect_already_executed"]);
    },
  );
});

describe.each(["ledger.json", "ledger.db"])("on disk in %s", (name) => {
  test("the intent is there before the effect starts, and closing waits for its end", async () => {
    const { ledger, open, fence } = await claimed(name);
    const stateOnDisk = async () => (await (await open()).get("k-1")).effects.push.state;
    const running = fence(stateOnDisk);
    await ledger.close();
    expect([(await running).result, await stateOnDisk()]).toEqual(["UNCONFIRMED", "EXECUTED"]);
    await expect(fence()).rejects.toMatchObject({ code: "ledger_closed" });
  });

  test("16 processes claiming one key give exactly one ACCEPT", async () => {
    const cwd = scratch();
    const args = [...layOut(cwd), "--ledger", name];
    const results = await Promise.all(Array.from({ length: 16 }, () => waybill(args, { cwd })));
    const outcomes = results.map(({ code, json, stderr }) => `${code} ${codesOf(json)}${stderr}`);
    expect(outcomes.sort()).toEqual(["0 ", ...Array(15).fill("2 idempotency_key_reserved")]);
  });
});

test("misuse is thrown before anything is recorded", async () => {
  const { ledger, fence } = await claimed(undefined);
  for (const misuse of [
    fence("no function"),
    fence(vi.fn(), { action: "" }),
    ledger.reconcile("k-1", "push", "maybe"),
  ]) {
    await expect(misuse).rejects.toMatchObject({ code: "bad_argument" });
  }
  expect((await ledger.get("k-1")).effects).toBeUndefined();
});

test("a JSON ledger refuses a signing key, since it could not keep the receipts", async () => {
  const opening = openLedger(join(scratch(), "ledger.json"), { signingKey: keyOf("gate") });
  await expect(opening).rejects.toMatchObject({ code: "bad_argument" });
});

test("with a signing key every decision leaves a receipt that verifies and holds no secret", async () => {
  const signingKey = keyOf("gate");
  const { ledger, claim, token, fence, fail, file } = await claimed("ledger.db", { signingKey });
  await claim();
  await claim({ handoff: {} });
  await claim(other(), undefined, { dryRun: true });
  await fail();
  await ledger.reconcile("k-1", "push", "not_executed");
  await fence(() => "a confidential result");
  await ledger.release(packet, { force: true });
  await claim();
  await ledger.complete(packet);
  const lines = [];
  for await (const line of ledger.receipts()) lines.push(line);
  expect(lines.map((line) => JSON.parse(line)).map(({ kind, decision }) => `${kind} ${decision}`)).toEqual([
    ...["claim accepted", "claim denied", "claim denied", "effect intended", "reconcile not_executed"],
    ...["effect intended", "effect executed", "release released", "claim accepted", "complete completed"],
  ]);
  expect(lines.join()).not.toMatch(new RegExp(`${token}|confidential|dropped`));
  writeFileSync(`${file}.ndjson`, lines.join("\n"));
  const trust = readTrust({ broker: "gate", ...publicEntry(signingKey) });
  expect(await verifyReceipts(`${file}.ndjson`, trust)).toMatchObject({ verified: true, signatures: 10 });
});
