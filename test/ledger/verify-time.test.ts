import { expect, test } from "vitest";
import { seal } from "../../src/ledger/chain.ts";
import { CLOCK_STEP } from "../../src/ledger/receipt.ts";
import { ChainVerifier } from "../../src/ledger/verify.ts";
import { readReceipt } from "../../src/ledger/verify-link.ts";
import { verifySpan } from "../../src/ledger/verify-span.ts";
import { builtinCrypto as crypto } from "../../src/node/crypto.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { signedText } from "../../src/protocol/signatures.ts";
import { edit, extend, first, headOf, trust } from "./verify-chains.ts";

const before = extend([], 2);
const earlier = (body) => [...before, seal(body, headOf(before), Date.UTC(2026, 0, 1), first, crypto).line];
const undeclared = earlier({ kind: "effect", decision: "denied" });

function verifierOf(lines) {
  const verifier = new ChainVerifier(trust, crypto);
  for (const line of lines) verifier.add(line);
  return verifier;
}

test.each([
  ["a signed receipt declares it", extend(earlier(CLOCK_STEP), 1), undefined],
  ["nothing declares it", undeclared, "time_stepped_back"],
  ["the declaration is forged", edit(undeclared, 3, CLOCK_STEP), "signature_invalid"],
])("time steps back, and %s", (_, lines, code) => {
  expect(verifierOf(lines).finish().problem?.code).toBe(code);
});

test("a step cannot hide between two runs that were verified apart", () => {
  const verifier = verifierOf(before);
  const span = verifySpan([[3, readReceipt(undeclared[2], crypto)]], verifier.terms);
  expect([span.head.seq, verifier.addSpan(span)]).toEqual([3, false]);
});

test.each([
  ["2026-01-01T05:30:00+05:30", "time_stepped_back"],
  ["2026-01-01T00:00:00", undefined],
  ["Jan 1 2026", undefined],
])("the time %s is compared only if it means the same everywhere", (time, code) => {
  const { sig: _, ...unsigned } = { ...JSON.parse(undeclared.at(-1)), time };
  const line = canonical({ ...unsigned, sig: first.sign(signedText("receipt", canonical(unsigned))) });
  expect(verifierOf([...before, line]).finish().problem?.code).toBe(code);
});
