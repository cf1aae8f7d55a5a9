import { createPublicKey, hash, verify } from "node:crypto";
import { ED25519_TORSION_SUBGROUP, ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { builtinCrypto, fromBase64url } from "../../src/node/crypto.ts";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import { isSmallOrder } from "../../src/protocol/crypto.ts";
import { browserCrypto } from "../../web/playground/engine/crypto.ts";
import { runs } from "../protocol/runs.ts";
import { keyOf } from "../support/packets.ts";

const { Point } = ed25519;
const [ORDER, PRIME] = [Point.Fn.ORDER, Point.Fp.ORDER];
const spell = (...parts) => Buffer.concat(parts).toString("base64url");
const littleEndian = (number) => numberToBytesLE(number, 32);

const nobleAlone = (publicKey, message, signature) =>
  ed25519.verify(fromBase64url(signature), Buffer.from(message), fromBase64url(publicKey), { zip215: false });

const answers = (...given) =>
  [sodiumCrypto, builtinCrypto, browserCrypto].map((each) => each.verifyEd25519(...given));
const [ALL, NONE] = [Array(3).fill(true), Array(3).fill(false)];

const { scalar, pointBytes } = ed25519.utils.getExtendedPublicKey(
  fromBase64url(keyOf("planner").private_key),
);
const publicKey = spell(pointBytes);

/** A signature by the key's own holder, who chooses the nonce and how its point is spelled. */
function signedWith(nonce, noncePoint, excess = 0n) {
  const challenge = bytesToNumberLE(
    hash("sha512", Buffer.concat([noncePoint, pointBytes, Buffer.from("m")]), "buffer"),
  );
  return spell(noncePoint, littleEndian(((nonce + challenge * scalar) % ORDER) + excess));
}

const torsion = ED25519_TORSION_SUBGROUP.map((hex) => Buffer.from(hex, "hex"));
const SIGN_BIT = 2n ** 255n;
const otherSpellings = [
  PRIME,
  PRIME + 1n,
  PRIME + SIGN_BIT,
  PRIME + 1n + SIGN_BIT,
  1n + SIGN_BIT,
  PRIME - 1n + SIGN_BIT,
].map(littleEndian);
const smallOrder = [...torsion, ...otherSpellings];

test("the three libraries sign alike, and agree on a signature with or without a flipped bit", () => {
  const seed = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const property = fc.property(seed, fc.string({ unit: "binary" }), fc.nat(511), (bytes, message, bit) => {
    const [first, second] = [sodiumCrypto, builtinCrypto].map((suite) =>
      suite.signer({ ...keyOf("a"), private_key: spell(bytes) }),
    );
    const signature = ed25519.sign(Buffer.from(message), bytes);
    expect([first.sign(message), second.sign(message), second.publicKey]).toEqual([
      spell(signature),
      spell(signature),
      first.publicKey,
    ]);
    expect(answers(first.publicKey, message, spell(signature))).toEqual(ALL);
    signature[bit >> 3] ^= 1 << (bit & 7);
    expect(answers(first.publicKey, message, spell(signature))).toEqual(NONE);
  });
  fc.assert(property, runs(20));
});

test("none accepts the forgery under a small-order key, which bare node:crypto does", () => {
  const forged = spell(Point.BASE.toBytes(), littleEndian(1n));
  const identity = createPublicKey({
    format: "jwk",
    key: { kty: "OKP", crv: "Ed25519", x: spell(Point.ZERO.toBytes()) },
  });
  expect(verify(null, Buffer.from("m"), identity, fromBase64url(forged))).toBe(true);
  expect(isSmallOrder(publicKey)).toBe(false);
  for (const key of smallOrder) {
    expect(isSmallOrder(spell(key))).toBe(true);
    for (const message of "abcdefghijklmnop") expect(answers(spell(key), message, forged)).toEqual(NONE);
  }
});

test("none accepts a small-order or mixed-order nonce point, or an unreduced scalar", () => {
  const point = Point.BASE.multiply(7n);
  expect(answers(publicKey, "m", signedWith(7n, point.toBytes()))).toEqual(ALL);
  expect(answers(publicKey, "m", signedWith(7n, point.toBytes(), ORDER))).toEqual(NONE);
  for (const small of smallOrder) expect(answers(publicKey, "m", signedWith(0n, small))).toEqual(NONE);
  for (const small of torsion.map((bytes) => Point.fromBytes(bytes)).filter((each) => !each.is0())) {
    const mixed = signedWith(7n, point.add(small).toBytes());
    expect(nobleAlone(publicKey, "m", mixed)).toBe(true);
    expect(answers(publicKey, "m", mixed)).toEqual(NONE);
  }
});

test("none accepts or throws on a key that is off the curve or not reduced", () => {
  const signature = signedWith(7n, Point.BASE.multiply(7n).toBytes());
  for (const y of [2n, PRIME + 3n, PRIME + 18n])
    expect(answers(spell(littleEndian(y)), "m", signature)).toEqual(NONE);
});
