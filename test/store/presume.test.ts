import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/index.ts";
import { ProvisoFailed } from "../../src/store/presume.ts";
import { scratch } from "../support/cli.ts";
import {
  approvalBy,
  approved,
  codesOf,
  packetWith,
  registryWith,
  sha256,
  TASK,
  workspace,
} from "../support/packets.ts";
import { count, decide, expectChain, KEYS, open, place, SQL_STORES, start, times, upTo } from "./support.ts";

const later = (holds) => new Promise((resolve) => setTimeout(resolve, 20, holds));

describe.each(["memory", ...SQL_STORES])("a proviso in %s", (store) => {
  test("one that fails leaves no trace, and the rest of its batch is decided without it", async () => {
    const ledger = await open(await place(store));
    const provisos = [later(true), later(false), undefined, later(false), later(true)];
    const outcomes = await Promise.allSettled(provisos.map((each) => ledger.submit(count, "n", [], each)));
    const failed = expect.any(ProvisoFailed);
    expect(outcomes.map(({ value, reason }) => value ?? reason)).toEqual([1, failed, 2, failed, 3]);
    await expectChain(ledger, 3);
  });

  test("a stream of failing ones undoes a batch only once", async () => {
    const ledger = await open(await place(store));
    let decisions = 0;
    const forge = () => ledger.submit(count, "forged", [], Promise.resolve(false)).catch(() => {});
    function amidForgeries(...given) {
      if (++decisions < 50) forge();
      return count(...given);
    }
    await Promise.all([ledger.submit(amidForgeries, "n", [["claim", "n"]]), forge()]);
    expect(decisions).toBeLessThan(5);
  });

  test("it holds back an answer that writes nothing, too", async () => {
    const ledger = await open(await place(store));
    await expect(ledger.submit(decide, { answer: "yes" }, [], later(false))).rejects.toThrow(ProvisoFailed);
  });
});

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

test("the second check is of the bytes that were given, though their buffer has been used again", async () => {
  const ledger = await openLedger();
  const buffer = Buffer.from(JSON.stringify(mixedPacket(1)));
  const verdict = ledger.claim(buffer, { registry: registryWith(), workspace });
  buffer.write(JSON.stringify(mixedPacket(3)));
  expect(codesOf(await verdict)).toEqual(["signature_invalid"]);
});

test("the built library gives the same verdicts from its second thread, which keeps no process alive", async () => {
  const file = join(scratch(), "packets.json");
  writeFileSync(file, JSON.stringify(upTo(600).map(mixedPacket)));
  const { ended } = start(
    file,
    `
    const { openLedger } = await import(${JSON.stringify(new URL("../../dist/index.js", import.meta.url).href)});
    const packets = JSON.parse((await import("node:fs")).readFileSync(location));
    const options = { registry: ${JSON.stringify(registryWith())}, workspace: { find: () => ({ sha256: "${sha256(TASK)}" }) } };
    const claimAll = async (ledger) => Promise.all(packets.map((packet) => ledger.claim(packet, options)));
    let answers = 0;
    const hasThread = new Promise((resolve) =>
      process.on("worker", (worker) => worker.on("message", () => resolve(++answers))));
    await claimAll(await openLedger());
    if (${availableParallelism() > 1}) await hasThread;
    await new Promise(setImmediate);
    console.log(JSON.stringify(await claimAll(await openLedger())));
    console.log(answers);`,
  );
  const { code, lines } = await ended;
  expect(code).toBe(0);
  expect(JSON.parse(lines[0]).map(codesOf)).toEqual(upTo(600).map(expected));
  expect(Number(lines[1])).toBe(availableParallelism() > 1 ? 1 + 2 * 600 : 0);
});

test.each([
  ["a message of Node's own answers no job", `worker.emit("message", { "watch:import": [] })`, [true, false]],
  ["a thread that ends without an error confirms nothing", "worker.terminate()", [null, null]],
])("%s", async (_, disturb, answers) => {
  const { ended } = start(
    "",
    `
    const { Thread } = await import(${JSON.stringify(new URL("../../dist/node/thread.js", import.meta.url).href)});
    process.on("worker", (worker) => ${disturb});
    const thread = new Thread("signature-worker", {});
    const ask = (text) => thread.ask([signer.publicKey, text, signer.sign("signed")]);
    console.log(JSON.stringify(await Promise.all([ask("signed"), ask("forged")])));`,
  );
  expect(JSON.parse((await ended).lines[0])).toEqual(answers);
});
