import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import {
  builtinCrypto,
  canonical,
  check,
  formatJson,
  openLedger,
  parseJson,
  sodiumCrypto,
} from "../../src/index.ts";
import { baseCode } from "../../src/protocol/reasons.ts";
import { scratch } from "../support/cli.ts";
import { lacks } from "../support/needs.ts";
import { codesOf, packetWith, registryWith, workspace } from "../support/packets.ts";

const root = process.env.WAYBILL_CONFORMANCE;
const now = Date.parse("2026-10-05T21:00:00Z");
const at = (...path) => join(root, ...path);
const bytesAt = (...path) => readFileSync(at(...path));
const jsonAt = (...path) => parseJson(bytesAt(...path));
const filesIn = (folder) => readdirSync(at(folder)).filter((name) => name.endsWith(".json"));

function part(name, define) {
  if (root && existsSync(at(name))) return describe(name, define);
  const notice = `WAYBILL_CONFORMANCE names no folder that holds ${name}`;
  const need = "the conformance data, which is kept elsewhere: set WAYBILL_CONFORMANCE to its folder";
  return test.skipIf(lacks(need, false))(name, () => expect.fail(notice));
}

function ledgerIn(text) {
  const file = join(scratch(), "ledger.json");
  if (text !== undefined) writeFileSync(file, text);
  return file;
}

part("vectors", () => {
  const entries = {
    validate: (ledger, { packet, registry, verify_evidence }) =>
      ledger.claim(packet, {
        registry: registry ?? undefined,
        workspace: at("vectors/workspace"),
        verifyEvidence: verify_evidence,
      }),
    complete: (ledger, { packet }) => ledger.complete(packet.packet, { claimToken: packet.claim_token }),
    release: (ledger, { packet }) => ledger.release(packet.packet),
    fenced_effect: (ledger, { packet }) =>
      ledger.fenced(packet.packet, { claimToken: packet.claim_token, action: packet.action }, vi.fn()),
  };

  describe.each([
    ["sodium", sodiumCrypto],
    ["node:crypto", builtinCrypto],
  ])("with %s", (_name, crypto) => {
    test.each(filesIn("vectors"))("%s", async (name) => {
      const vector = jsonAt("vectors", name);
      const file = ledgerIn(vector.ledger_raw ?? formatJson(vector.ledger ?? {}));
      const ledger = await openLedger(file, { clock: () => now, crypto });
      const verdict = await entries[vector.entry](ledger, vector).finally(() => ledger.close());
      const { decision, state, codes } = vector.expected;
      expect(verdict).toMatchObject(state === null ? { decision } : { decision, state });
      expect(codesOf(verdict).map(baseCode)).toEqual(expect.arrayContaining(codes.map(baseCode)));
    });
  });
});

part("examples", () => {
  const expected = {
    "valid.json": [],
    "bad-alias-sender.json": ["alias_not_canonical:from"],
    "bad-expired.json": ["handoff_expired"],
    "bad-forbidden-email.json": ["tool_not_allowed", "forbidden_action", "approval_missing"],
    "bad-missing-evidence.json": ["evidence_missing"],
    "bad-paraphrase-evidence.json": ["evidence_not_verbatim"],
  };

  test.each(filesIn("examples").filter((name) => name !== "registry.json"))("%s", (name) => {
    const verdict = check(bytesAt("examples", name), {
      registry: bytesAt("examples/registry.json"),
      workspace: root,
      now,
    });
    expect(codesOf(verdict)).toEqual(expected[name]);
  });

  test("the signed packet is claimed once", async () => {
    const ledger = await openLedger(undefined, { clock: () => now });
    const options = {
      registry: bytesAt("examples/v03/registry.json"),
      workspace: at("examples/v03/workspace"),
    };
    const claim = () => ledger.claim(bytesAt("examples/v03/packets/valid-signed.json"), options);
    expect(await claim()).toMatchObject({ decision: "ACCEPT", signature: "verified" });
    expect(codesOf(await claim())).toEqual(["idempotency_key_reserved"]);
  });
});

part("canonical.json", () => {
  test.each(jsonAt("canonical.json"))("$json_text", (pair) => {
    expect(canonical(parseJson(pair.json_text))).toBe(pair.canonical);
  });
});

part("awkward", () => {
  test.each(filesIn("awkward/packets"))("%s, as it is and written again", (name) => {
    const options = { registry: bytesAt("awkward/registry.json"), workspace: at("awkward/workspace"), now };
    const bytes = bytesAt("awkward/packets", name);
    for (const packet of [bytes, parseJson(bytes), formatJson(parseJson(bytes))]) {
      expect(check(packet, options)).toMatchObject({ decision: "ACCEPT", signature: "verified" });
    }
  });
});

part("verdicts", () => {
  /** Members in order, with the type of each value; words that callers switch on stay as they are. */
  function shapeOf(value, name?) {
    if (Array.isArray(value)) return value.map((item) => shapeOf(item));
    if (typeof value === "object") return Object.keys(value).map((key) => [key, shapeOf(value[key], key)]);
    if (name?.endsWith("_at")) return value.replace(/\d/g, "0");
    return ["decision", "state", "code", "signature", "epoch"].includes(name) ? value : typeof value;
  }

  test("each verdict and the JSON ledger have the reference's shape", async () => {
    const file = ledgerIn(undefined);
    const ledger = await openLedger(file);
    const options = { registry: registryWith(), workspace };
    const [first, second, third] = ["k-1", "k-2", "k-3"].map((key) => packetWith({ idempotency_key: key }));
    const several = packetWith({
      idempotency_key: "k-4",
      "acceptance.expires_at": "2020-01-01T00:00:00Z",
      "authority.approval_required_for": ["push"],
      "planned_actions.1": { name: "wipe", tool: "shell", est_tokens: 5000, est_usd: 5 },
      "scope.forbidden": ["wipe"],
      "inputs.artifact_refs.0.sha256": "0".repeat(64),
      "acceptance.required_evidence": ["log"],
    });
    await Promise.all([ledger.claim(second, options), ledger.claim(third, options)]);
    const { unchecked, ...withoutLedger } = check(first, options);
    const ours = {
      "accept-no-ledger.json": withoutLedger,
      "accept-claim.json": await ledger.claim(first, options),
      "duplicate-claim.json": await ledger.claim(first, options),
      "completed.json": await ledger.complete(first),
      "duplicate-after-completed.json": await ledger.claim(first, options),
      "released.json": await ledger.release(second, { force: true }),
      "reject-several.json": await ledger.claim(several, options),
      "ledger.json": JSON.parse(readFileSync(file, "utf8")),
    };
    await ledger.close();
    for (const name of filesIn("verdicts"))
      expect(shapeOf(ours[name]), name).toEqual(shapeOf(jsonAt("verdicts", name)));
  });

  test("a ledger that the reference wrote is honoured, and its other entries are kept", async () => {
    const file = ledgerIn(bytesAt("verdicts/ledger.json"));
    const before = jsonAt("verdicts/ledger.json");
    const ledger = await openLedger(file, { clock: () => Date.parse(before["k-3"].reserved_at) });
    const claim = (key) =>
      ledger.claim(packetWith({ idempotency_key: key }), { registry: registryWith(), workspace });
    expect(codesOf(await claim("k-1"))).toEqual(["duplicate_idempotency_key"]);
    expect((await claim("k-2")).claim.epoch).toBe(2);
    expect(codesOf(await claim("k-3"))).toEqual(["idempotency_key_reserved"]);
    await ledger.close();
    expect(parseJson(readFileSync(file))).toEqual({
      ...before,
      "k-2": expect.objectContaining({ epoch: 2 }),
    });
  });
});
