import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { EMPTY_HEAD, type Head, seal } from "../../src/ledger/chain.ts";
import { type Bench, counted } from "../support/bench.ts";
import { fill } from "../support/fill.ts";
import { makeHome, openInProcess } from "../support/home.ts";
import { durationOf, interleave, timeOnce, timingOf, yardstickV } from "../support/measure.ts";
import { waybillWithPeak } from "../support/processes.ts";

const SAMPLE_OPERATIONS = 500;

/** A real broker's receipts, signed again and again into one long chain. */
async function writeChain(bench: Bench, length: number) {
  const made = await makeHome(bench);
  await fill(bench, made, SAMPLE_OPERATIONS);
  const { broker, close } = await openInProcess(made);
  const receipts = await broker.ledger.receipts({ limit: 10 * SAMPLE_OPERATIONS });
  const signer = broker.keyring.signerFor(broker.keyring.firstKid);
  await close();

  const bodies = receipts.map(({ line }) => ({ ...JSON.parse(line), sig: undefined }));
  const file = join(bench.folder("chain"), "receipts.ndjson");
  let head: Head = EMPTY_HEAD;
  while (head.seq < length) {
    const lines = bodies.slice(0, length - head.seq).map((body) => {
      const sealed = seal(body, head, Date.now(), signer, broker.crypto);
      head = sealed;
      return `${sealed.line}\n`;
    });
    appendFileSync(file, lines.join(""));
  }
  return { file, key: made.home.path("broker.pub.json") };
}

export async function verification(bench: Bench): Promise<void> {
  const length = bench.upTo(1_000_000);
  const { file, key } = await writeChain(bench, length);
  let peakMb = Number.NaN;
  async function verify(): Promise<void> {
    const done = await waybillWithPeak(["receipts", "verify", file, "--key", key, "--json"]);
    const { head, signatures } = JSON.parse(done.stdout);
    if (head.seq !== length || signatures < length)
      throw new Error(`too little was verified: ${done.stdout}`);
    peakMb = done.peakMb;
  }
  // It is too long to repeat, so V is timed on both sides of one run.
  const timeV = async () => (await interleave({ v: yardstickV(bench.seeded) }, 5)).v.rate;
  const before = await timeV();
  const command = timingOf([await timeOnce(verify, length)]);
  const v = (before + (await timeV())) / 2;
  bench.report({
    name: `Verify ${counted(length)} receipts`,
    measured: durationOf(command),
    result: { value: command.rate / v, unit: "V", atLeast: 3 },
    peakMb,
  });
}
