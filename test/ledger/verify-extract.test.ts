import { createHash, createPublicKey, verify } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { EMPTY_SUM, signExtract, withReceipt } from "../../src/ledger/extract.ts";
import { ExtractVerifier } from "../../src/ledger/verify-extract.ts";
import { builtinCrypto as crypto } from "../../src/node/crypto.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { makeWorld } from "../support/world.ts";
import {
  checkpointOf,
  edit,
  extend,
  first,
  handOver,
  headOf,
  second,
  signerOf,
  trust,
} from "./verify-chains.ts";

const of = (key, members = {}) => ({ handoff: { idempotency_key: key }, ...members });
const third = signerOf("broker-3");

// Receipts 2, 3, 6 and 9 are the operation's, and 5 and 8 hand the chain over.
const start = extend(extend(extend([], 1), 2, first, of("mine")), 1, first, of("theirs"));
const rotated = handOver(start, first, second);
const middle = extend(extend(rotated, 1, second, of("mine")), 1, second, of("theirs"));
const chain = extend(extend(handOver(middle, second, third), 1, third, of("mine")), 1, third, of("theirs"));

function extractOf(lines, signer = third, members = {}) {
  const own = lines.filter((line) => JSON.parse(line).handoff?.idempotency_key === "mine");
  const sum = own.reduce((sum, line) => withReceipt(sum, crypto.sha256(line), crypto), EMPTY_SUM);
  const handovers = lines.map((line) => JSON.parse(line)).filter(({ next_key }) => next_key);
  const content = { ...sum, key: "mine", time: "2027-01-01T00:00:00Z", head: headOf(lines), handovers };
  return [signExtract({ ...content, ...members }, signer), ...own];
}

function verified(lines, key = "mine") {
  const verifier = new ExtractVerifier(key, trust, crypto);
  lines.every((line, index) => verifier.add(line, index + 1));
  return verifier.finish();
}

describe("an extract", () => {
  const good = extractOf(chain);
  const { handovers } = JSON.parse(good[0]);
  const forger = signerOf("broker-3", { seed: "forged" });
  const forked = extend(rotated, 1, second, of("mine", { decision: "executed" })).at(-1);

  test("verifies with the first key alone, across two rotations", () => {
    expect(verified(good)).toMatchObject({
      verified: true,
      scope: "operation",
      receipts: 4,
      as_of: headOf(chain),
      rotations: [{ seq: 5 }, { seq: 8 }],
      unchecked: [{ code: "chain" }, { code: "tail" }, { code: "approvals" }],
    });
  });

  // biome-ignore format: a table
  test.each([
    ["an edited receipt", edit(good, 4), "signature_invalid", 4],
    ["no first receipt", good.toSpliced(1, 1), "extract_altered", null],
    ["a receipt dropped from the middle", good.toSpliced(3, 1), "extract_altered", null],
    ["no last receipt", good.slice(0, -1), "extract_altered", null],
    ["a head that is not its last receipt", extractOf(chain.slice(0, -1), third, { head: { seq: 9, digest: "0".repeat(64) } }), "extract_altered", 5],
    ["no receipt at all", good.slice(0, 1), "extract_altered", null],
    ["a receipt twice", [...good, good[4]], "seq_unexpected", 6],
    ["two receipts swapped", good.with(3, good[4]).with(4, good[3]), "seq_unexpected", 5],
    ["a true receipt of other work", [...good, chain[9]], "extract_of_other_work", 6],
    ["a true receipt from after its head", [...good, extend(chain, 1, third, of("mine"))[10]], "seq_unexpected", 6],
    ["a signed receipt from a fork", good.with(3, forked), "extract_altered", null],
    ["a receipt by a retired key", good.with(3, extend(rotated, 1, first, of("mine"))[5]), "key_retired", 4],
    ["a lowered count", edit(good.slice(0, -1), 1, { count: 3 }), "extract_unsigned", 1],
    ["a statement by a stranger", extractOf(chain, forger), "extract_unsigned", 1],
    ["a statement by a retired key", extractOf(chain, second), "extract_unsigned", 1],
    ["a checkpoint's signature", edit(good, 1, { sig: checkpointOf(chain, third).sig }), "extract_unsigned", 1],
    ["a forged handover", extractOf(handOver(middle, signerOf("broker-2", { seed: "x" }), forger), forger, { head: headOf(chain) }), "signature_invalid", 1],
    ["a missing handover", extractOf(chain, third, { handovers: handovers.slice(1) }), "key_untrusted", 1],
    ["a handover twice", extractOf(chain, third, { handovers: [handovers[0], ...handovers] }), "extract_malformed", 1],
    ["another broker's name", extractOf(chain, signerOf("broker-3", { agent: "other" })), "broker_untrusted", 1],
    ["an unknown member", extractOf(chain, third, { except: [6] }), "extract_malformed", 1],
    ["no statement", good.slice(1), "extract_malformed", 1],
    ["a second statement", [...good, good[0]], "seq_unexpected", 6],
    ["a line that is cut short", good.with(2, good[2].slice(0, 40)), "receipt_unreadable", 3],
    ["nothing", [], "extract_malformed", null],
  ])("is refused with %s", (_, lines, code, line) => {
    expect(verified(lines)).toMatchObject({ verified: false, problem: { code, line } });
  });

  test("is refused if it is of other work than was asked for", () => {
    expect(verified(good, "theirs").problem).toMatchObject({ code: "extract_of_other_work", line: 1 });
  });
});

test("a broker's extract shows no other work, verifies across a rotation, and never passes as a chain", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  const owner = world.client("owner");
  const delegate = (key) => owner.call("report", { key, event: "delegated", to: "builder" });
  await delegate("audited");
  await delegate("confidential");
  const { kid } = await owner.call("checkpoint", {});
  await world.must("owner", "rotate", "broker-key");
  await world.client("builder").call("report", { key: "audited", event: "accepted" });

  const { stdout: extract } = await world.run("owner", ["receipts", "export", "--key", "audited"]);
  expect(extract).not.toContain("confidential");
  writeFileSync(join(world.dir, "extract.ndjson"), extract);
  const trusted = join(world.home, "broker.pub.json");
  const check = (...flags) =>
    world.run("owner", ["receipts", "verify", "extract.ndjson", "--key", trusted, ...flags]);
  const [asExtract, asChain] = await Promise.all([check("--operation", "audited"), check()]);
  expect(asExtract.code).toBe(0);
  expect(asExtract.stdout).toContain("an extract, which is not the whole chain: 2 receipts of audited");
  expect(asExtract.stdout).toContain("Not checked: the rest of the chain");
  expect(asChain.code).toBe(2);
  expect(asChain.stdout).toMatch(/add --operation.*extract_not_chain/);

  // The format as it is documented, checked with Node's own cryptography.
  const [head, ...lines] = extract.trim().split("\n");
  const { sig, ...statement } = JSON.parse(head);
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  expect(statement.receipts_sha256).toBe(lines.reduce((sum, line) => sha256(sum + sha256(line)), ""));
  expect(statement.handovers).toMatchObject([{ kid }]);
  const x = statement.handovers[0].next_key.public_key;
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  const signed = Buffer.from(`waybill/extract/v1\n${canonical(statement)}`);
  expect(verify(null, signed, key, Buffer.from(sig, "base64url"))).toBe(true);

  expect((await (await owner.receipts({ key: "audited" })).toArray()).join("")).toBe(`${lines.join("\n")}\n`);
  await expect(owner.receipts({ extract: true })).rejects.toMatchObject({ code: "request_malformed" });
  await expect(world.client("tester").receipts({ key: "audited", extract: true })).rejects.toMatchObject({
    code: "operation_unknown",
  });
});
