import { expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/index.ts";
import { approvalBy, approved, codesOf, packetWith, registryWith, workspace } from "../support/packets.ts";
import { KEYS, place, times } from "./support.ts";

/** Of every three packets one is good, one has another's signature, and one another's approval. */
function mixedPacket(index) {
  const key = { idempotency_key: `k-${index}`, id: `h-${index}` };
  const subject = {
    from: "planner",
    to: "builder",
    idempotency_key: index % 3 === 2 ? "other" : `k-${index}`,
  };
  const packet = packetWith({ ...key, ...approved(approvalBy("owner", {}, subject)) });
  return index % 3 === 1 ? { ...packet, signature: packetWith().signature } : packet;
}
const expected = (index) => [[], ["signature_invalid"], ["approval_signature_invalid"]][index % 3];

test("a forged packet among good ones is refused with one receipt, and holds nothing", async () => {
  const ledger = await openLedger(await place("sqlite"), { signingKey: KEYS.k1 });
  onTestFinished(() => ledger.close());
  const verdicts = await times(30, (index) =>
    ledger.claim(mixedPacket(index), { registry: registryWith(), workspace }),
  );
  expect(verdicts.map(codesOf)).toEqual(await times(30, expected));
  expect(await times(3, async (index) => (await ledger.get(`k-${index}`))?.state)).toEqual([
    "RESERVED",
    undefined,
    undefined,
  ]);
  const decisions = [];
  for await (const line of ledger.receipts()) decisions.push(JSON.parse(line).decision);
  expect(decisions.sort()).toEqual([...Array(10).fill("accepted"), ...Array(20).fill("denied")]);
});

test("the check is of the bytes that were given, though their buffer has been used again", async () => {
  const ledger = await openLedger();
  const buffer = Buffer.from(JSON.stringify(mixedPacket(1)));
  const verdict = ledger.claim(buffer, { registry: registryWith(), workspace });
  buffer.write(JSON.stringify(mixedPacket(3)));
  expect(codesOf(await verdict)).toEqual(["signature_invalid"]);
});
