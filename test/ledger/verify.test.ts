import { describe, expect, test } from "vitest";
import { readCheckpoint } from "../../src/ledger/checkpoint.ts";
import { readTrust } from "../../src/ledger/trust.ts";
import { ChainVerifier } from "../../src/ledger/verify.ts";
import { readReceipt } from "../../src/ledger/verify-link.ts";
import { verifySpan } from "../../src/ledger/verify-span.ts";
import { builtinCrypto as crypto } from "../../src/node/crypto.ts";
import {
  checkpointOf,
  edit,
  extend,
  first,
  handOver,
  headOf,
  keyFileOf,
  publicOf,
  relink,
  second,
  signerOf,
  trust,
} from "./verify-chains.ts";

const chain = extend([], 5);
const handedOver = handOver(chain, first, second);
const rotated = extend(handedOver, 2, second);
const impostor = signerOf("broker-1", { seed: "another" });
const SMALL_ORDER_KEY = `AQ${"A".repeat(41)}`;

function verify(lines, checkpoints = {}, trusted = trust) {
  const verifier = new ChainVerifier(trusted, crypto, checkpoints);
  for (const line of lines) verifier.add(line);
  return verifier.finish();
}

const respell = (seq, from, to) => chain.with(seq - 1, chain[seq - 1].replace(from, to));

describe("a chain", () => {
  test("verifies, and says that a cut tail would not show", () => {
    expect(verify(chain)).toMatchObject({
      verified: true,
      head: headOf(chain),
      signatures: 5,
      problem: null,
      unchecked: [{ code: "tail" }],
    });
  });

  test("verifies with members in any order and numbers in any spelling", () => {
    const signed = `{"big":9007199254740993,"broker":"broker","kid":"broker-1","prev":null,"seq":1,"small":1e-05,"x":{"seq":5}}`;
    const sig = first.sign(`synthe/effect-receipt/v1\n${signed}`);
    const line = `{"sig": "${sig}", "x": {"seq": 5.0}, "small": 0.00001, "seq": 1, "prev": null, "kid": "broker-1", "broker": "\\u0062roker", "big": 9007199254740993}`;
    const digest = crypto.sha256(signed.replace(`"small"`, `"sig":"${sig}","small"`));
    expect(verify([line])).toMatchObject({ verified: true, head: { seq: 1, digest } });
  });

  test.each([
    ["an edited receipt", edit(chain, 3), 3, "signature_invalid"],
    ["an edited last receipt", edit(chain, 5), 5, "signature_invalid"],
    ["an edit, relinked, under an honest receipt", extend(relink(edit(chain, 2)), 1), 2, "signature_invalid"],
    ["a deleted receipt", chain.toSpliced(2, 1), 3, "seq_unexpected"],
    ["a deleted first receipt", chain.slice(1), 1, "seq_unexpected"],
    ["a deletion, relinked", relink(chain.toSpliced(2, 1)), 3, "signature_invalid"],
    ["a repeated receipt", chain.toSpliced(2, 0, chain[1]), 3, "seq_unexpected"],
    [
      "an inserted receipt",
      relink([...extend(chain.slice(0, 2), 1, impostor), ...chain.slice(2)]),
      3,
      "signature_invalid",
    ],
    ["two receipts swapped", chain.with(1, chain[2]).with(2, chain[1]), 2, "seq_unexpected"],
    [
      "an honest receipt of another fork",
      chain.with(2, extend([], 3, first, { fork: 1 })[2]),
      3,
      "link_broken",
    ],
    ["a first receipt with no prev", edit(chain, 1, { prev: undefined }), 1, "link_broken"],
    ["another key under the trusted kid", extend([], 2, impostor), 1, "signature_invalid"],
    ["an unknown key", extend(chain, 1, second), 6, "key_untrusted"],
    ["another broker", extend(chain, 1, signerOf("broker-1", { agent: "other" })), 6, "broker_untrusted"],
    ["no signature", edit(chain, 2, { sig: undefined }), 2, "signature_invalid"],
    ["a padded signature", edit(chain, 5, { sig: `${JSON.parse(chain[4]).sig}==` }), 5, "signature_invalid"],
    ["a seq of 2.0", respell(2, `"seq":2`, `"seq":2.0`), 2, "receipt_unreadable"],
    ["a seq in quotes", respell(2, `"seq":2`, `"seq":"2"`), 2, "seq_unexpected"],
    [
      "a repeated member",
      respell(4, `"decision"`, `"decision":"executed","decision"`),
      4,
      "receipt_unreadable",
    ],
    ["a number that is not finite", respell(4, `"v":1`, `"v":1e999`), 4, "receipt_unreadable"],
    ["a line that is no object", [...chain, "null"], 6, "receipt_unreadable"],
    ["a retired key", extend(rotated, 1, first), 9, "key_retired"],
    ["a handover back to a retired key", handOver(rotated, second, first), 9, "next_key_invalid"],
    [
      "a handover to a small-order key",
      handOver(chain, first, { kid: "k", publicKey: SMALL_ORDER_KEY }),
      6,
      "next_key_invalid",
    ],
    ["a handover signed by the new key", handOver(chain, second, second), 6, "key_untrusted"],
  ])("with %s is broken there", (_name, lines, seq, code) => {
    expect(verify(lines)).toMatchObject({
      verified: false,
      head: { seq: seq - 1 },
      problem: { seq, line: seq, code },
    });
  });

  test("counts blank lines in the place that it names", () => {
    expect(verify(edit(chain, 3).flatMap((line) => ["", line])).problem).toMatchObject({ seq: 3, line: 6 });
  });

  test("fails when it is empty", () => {
    expect(verify(["", " "]).problem).toMatchObject({ code: "chain_empty", seq: 1, line: null });
  });

  test("verifies from its first key across handovers", () => {
    const third = signerOf("broker-3");
    expect(verify(extend(handOver(rotated, second, third), 1, third))).toMatchObject({
      verified: true,
      rotations: [
        { seq: 6, kid: "broker-2" },
        { seq: 9, kid: "broker-3" },
      ],
    });
  });

  test("is not judged on a runtime with no Ed25519", () => {
    expect(() => new ChainVerifier(trust, { sha256: crypto.sha256 })).toThrow("cannot verify Ed25519");
  });
});

describe.each(["checkpoint", "since"])("%s", (option) => {
  test.each([
    ["at the head", chain, checkpointOf(chain)],
    ["before a handover", rotated, checkpointOf(chain)],
    ["of a handover, by the old key", rotated, checkpointOf(handedOver, first)],
    ["of a handover, by the new key", rotated, checkpointOf(handedOver, second)],
    ["after a handover", rotated, checkpointOf(rotated, second)],
  ])("holds %s", (_name, lines, checkpoint) => {
    expect(verify(lines, { [option]: checkpoint })).toMatchObject({
      verified: true,
      checkpoints: [checkpoint.seq],
    });
  });

  test.each([
    ["a cut tail", chain.slice(0, 3), checkpointOf(chain), 4, "chain_cut"],
    ["a tail cut before its handover", chain, checkpointOf(rotated, second), 6, "chain_cut"],
    [
      "a forked tail",
      extend(chain.slice(0, 3), 4, first, { fork: 1 }),
      checkpointOf(chain),
      5,
      "chain_forked",
    ],
    ["a checkpoint by another key", chain, checkpointOf(chain, impostor), 5, "checkpoint_invalid"],
    ["a checkpoint by a retired key", rotated, checkpointOf(rotated, first), 8, "checkpoint_invalid"],
    ["a checkpoint by a later key", rotated, checkpointOf(chain, second), 5, "checkpoint_invalid"],
    [
      "another broker's checkpoint",
      chain,
      checkpointOf(chain, { ...first, agent: "other" }),
      5,
      "checkpoint_invalid",
    ],
    [
      "an edited checkpoint",
      chain,
      { ...checkpointOf(chain), ...headOf(chain.slice(0, 3)) },
      3,
      "checkpoint_invalid",
    ],
  ])("shows %s", (_name, lines, checkpoint, seq, code) => {
    expect(verify(lines, { [option]: checkpoint })).toMatchObject({
      verified: false,
      problem: { seq, code },
    });
  });

  test("cannot be vouched for by a forged handover", () => {
    const forged = extend(handOver(extend([], 2, impostor), impostor, second), 2, second);
    expect(verify(forged, { [option]: checkpointOf(forged, second) }).problem).toMatchObject({
      code: "signature_invalid",
      seq: option === "since" ? 3 : 1,
    });
  });
});

describe("since", () => {
  const since = checkpointOf(rotated.slice(0, 7), second);

  test("checks only handovers and later signatures, and says so", () => {
    expect(verify(rotated, { since, checkpoint: checkpointOf(chain) })).toMatchObject({
      verified: true,
      signatures: 2,
      checkpoints: [5, 7],
      unchecked: [{ code: "signatures" }, { code: "tail" }],
    });
  });

  test.each([
    ["an edit before it", edit(chain, 2), 3, "link_broken"],
    ["a relinked edit before it", relink(edit(chain, 2)), 4, "chain_forked"],
    ["an edit just after it", edit(chain, 5), 5, "signature_invalid"],
  ])("still catches %s", (_name, lines, seq, code) => {
    expect(verify(lines, { since: checkpointOf(chain.slice(0, 4)) }).problem).toMatchObject({ seq, code });
  });
});

describe("a span", () => {
  function offer(before, lines, checkpoints = {}) {
    const verifier = new ChainVerifier(trust, crypto, checkpoints);
    const span = verifySpan(
      lines.map((text, index) => [index + 1, readReceipt(text, crypto)]),
      verifier.terms,
    );
    for (const line of before) verifier.add(line);
    return span !== undefined && verifier.addSpan(span);
  }

  test("is taken where it fits", () => {
    expect(offer(chain.slice(0, 2), chain.slice(2))).toBe(true);
  });

  test.each([
    ["after a gap", chain.slice(0, 1), chain.slice(2), {}],
    ["after another fork", extend([], 2, first, { fork: 1 }), chain.slice(2), {}],
    ["with a bad signature", chain.slice(0, 2), edit(chain, 5).slice(2), {}],
    ["with a handover", chain.slice(0, 2), handedOver.slice(2), {}],
    ["under a key that has retired since", handedOver, extend(handedOver, 2, first).slice(6), {}],
    ["across a checkpoint", chain.slice(0, 2), chain.slice(2), { since: checkpointOf(chain) }],
  ])("is not taken %s", (_name, before, lines, checkpoints) => {
    expect(offer(before, lines, checkpoints)).toBe(false);
  });
});

describe("a trust file", () => {
  const registry = (keys, name = "broker") => ({ agents: { [name]: { keys } } });

  test("may be a registry, any of whose keys signs until a handover", () => {
    const both = readTrust(registry([first, second].map(publicOf)), "broker");
    expect(verify(extend(extend(chain, 1, second), 1, first), {}, both).verified).toBe(true);
    expect(verify(extend(rotated, 1, first), {}, both).problem).toMatchObject({
      seq: 9,
      code: "key_retired",
    });
  });

  test("means the format's default broker if it names none", () => {
    expect(readTrust(registry([publicOf(first)], "synthe-broker")).broker).toBe("synthe-broker");
    expect(readTrust(publicOf(first)).broker).toBe("synthe-broker");
  });

  test.each([
    [[], "not a JSON object"],
    [{ ...keyFileOf(first), private_key: "x" }, "holds a private key"],
    [{ ...keyFileOf(first), public_key: "short" }, "public_key: expected 32 bytes"],
    [{ ...keyFileOf(first), public_key: SMALL_ORDER_KEY }, "small-order"],
    [{ ...keyFileOf(first), alg: "ES256" }, "alg: "],
    [{ ...keyFileOf(first), broker: "other" }, "the key of other, not of broker"],
    [registry([publicOf(first)], "other"), "lists no broker"],
    [registry([]), "agents.broker: keys: "],
    [registry([publicOf(first), { kid: "k" }]), "keys.1.public_key: "],
    [registry([first, impostor].map(publicOf)), "the same kid"],
  ])("is refused with its cause (%#)", (document, cause) => {
    expect(() => readTrust(document, "broker")).toThrow(cause);
  });
});

test.each([
  [{ v: 2 }, "v: "],
  [{ seq: 0 }, "seq: "],
  [{ digest: "abc" }, "digest: expected 64"],
  [{ sig: undefined }, "sig: "],
  [{ note: "unsigned" }, `"note"`],
])("a checkpoint with %j is malformed", (members, cause) => {
  expect(() => readCheckpoint({ ...checkpointOf(chain), ...members })).toThrow(cause);
});
