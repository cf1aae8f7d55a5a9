import { appendFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { EMPTY_HEAD, type Head, seal } from "../../src/ledger/chain.ts";
import { type Bench, counted, figure } from "../support/bench.ts";
import { fill } from "../support/fill.ts";
import { makeHome, openInProcess } from "../support/home.ts";
import {
  durationOf,
  interleave,
  rateOf,
  speedRatio,
  timeOnce,
  times,
  timingOf,
  yardstickV,
} from "../support/measure.ts";
import { startHelper, waybillWithPeak } from "../support/processes.ts";

const SAMPLE_OPERATIONS = 500;

/** A real broker's receipts, signed again and again into one long chain. */
async function writeChain(bench: Bench, length: number, spell: (line: string) => string) {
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
      return `${spell(sealed.line)}\n`;
    });
    appendFileSync(file, lines.join(""));
  }
  return { file, key: made.home.path("broker.pub.json") };
}

/** As Python's `json.dumps` writes it with sorted keys: a space after each comma and colon. */
const spaced = (line: string) =>
  line.replace(/"(?:[^"\\]|\\.)*"|[,:]/g, (token) => (token.length > 1 ? token : `${token} `));

/** The most that verifying can reach here: nothing but signature checks, on as many cores as the command uses. */
async function sodiumAlone(bench: Bench): Promise<void> {
  const cores = Math.min(availableParallelism(), 4);
  const helpers = await Promise.all(times(cores, () => startHelper(bench, "sodium-alone")));
  const count = bench.upTo(10_000);
  const { v, sodium } = await interleave(
    {
      v: yardstickV(bench.seeded),
      sodium: () => timeOnce(() => Promise.all(helpers.map((ask) => ask({ count }))), count * cores),
    },
    5,
  );
  bench.report({
    name: `The signature checks alone, on ${cores} cores`,
    measured: `${rateOf(sodium)}, which is ${figure(speedRatio(sodium, v))} V`,
  });
}

export async function verification(bench: Bench): Promise<void> {
  await sodiumAlone(bench);
  await verifyChain(bench, bench.upTo(200_000), " in another program's spelling", spaced);
  await verifyChain(bench, bench.upTo(1_000_000), "", (line) => line);
}

async function verifyChain(bench: Bench, length: number, what: string, spell: (line: string) => string) {
  const { file, key } = await writeChain(bench, length, spell);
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
    name: `Verify ${counted(length)} receipts${what}`,
    measured: durationOf(command),
    result: { value: command.rate / v, unit: "V", atLeast: 3 },
    peakMb,
  });
}
