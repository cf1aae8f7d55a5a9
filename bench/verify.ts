import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TRUST_FILE } from "../src/broker/home/home.ts";
import { readTrust, verifyReceipts } from "../src/index.ts";
import { EMPTY_HEAD, type Head, seal } from "../src/ledger/chain.ts";
import { signCheckpoint } from "../src/ledger/checkpoint.ts";
import { readJson } from "../src/node/files.ts";
import { fill } from "./fill.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, openInProcess } from "./home.ts";
import { interleave, speedRatio, timeOnce, yardstickV } from "./measure.ts";
import { memoryOf, waybillWithPeak } from "./processes.ts";

const SAMPLE_OPERATIONS = 500;

/** A real broker's receipts, signed again and again into one long chain, with a checkpoint at its head. */
async function writeChain(bench: Bench, length: number) {
  const made = await makeHome(bench);
  await fill(bench, made, SAMPLE_OPERATIONS);
  const { broker, close } = await openInProcess(made);
  const receipts = await broker.ledger.receipts({ limit: 10 * SAMPLE_OPERATIONS });
  const signer = broker.keyring.signerFor(broker.keyring.firstKid);
  await close();

  const bodies = receipts.map(({ line }) => ({ ...JSON.parse(line), sig: undefined }));
  const folder = bench.folder("chain");
  const [file, checkpoint] = [join(folder, "receipts.ndjson"), join(folder, "checkpoint.json")];
  let head: Head = EMPTY_HEAD;
  while (head.seq < length) {
    const lines = bodies.slice(0, length - head.seq).map((body) => {
      const sealed = seal(body, head, Date.now(), signer, broker.crypto);
      head = sealed;
      return `${sealed.line}\n`;
    });
    appendFileSync(file, lines.join(""));
  }
  writeFileSync(
    checkpoint,
    JSON.stringify(signCheckpoint({ seq: length, digest: String(head.digest) }, Date.now(), signer)),
  );
  return { file, checkpoint, key: made.home.path(TRUST_FILE) };
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    const length = bench.scaled(100_000);
    const { file, checkpoint, key } = await writeChain(bench, length);
    const cases = [
      { what: "every signature", flags: [], leastSignatures: length, atLeast: 3 },
      { what: "with --since: links only", flags: ["--since", checkpoint], leastSignatures: 0, atLeast: 10 },
    ];
    for (const { what, flags, leastSignatures, atLeast } of cases) {
      const peaks: number[] = [];
      async function verify(): Promise<void> {
        const { stdout, peakMb } = await waybillWithPeak([
          "receipts",
          "verify",
          file,
          "--key",
          key,
          "--json",
          ...flags,
        ]);
        const { head, signatures } = JSON.parse(stdout);
        if (head.seq !== length || signatures < leastSignatures)
          throw new Error(`too little was verified: ${stdout}`);
        peaks.push(peakMb ?? Number.NaN);
      }
      const { v, command } = await interleave(
        { v: yardstickV(bench.seeded), command: () => timeOnce(verify, length) },
        3,
        0,
      );
      bench.report({
        name: `verify ${counted(length)} receipts, ${what}`,
        timing: command,
        value: speedRatio(command, v),
        unit: "V",
        atLeast,
        peakMb: Math.max(...peaks),
        peakLimitMb: MEMORY_LIMIT_MB,
      });
    }

    async function inLibrary(): Promise<void> {
      const verified = await verifyReceipts(file, readTrust(readJson(key, "the key")));
      if (verified.signatures < length)
        throw new Error(`too little was verified: ${JSON.stringify(verified)}`);
    }
    const { v, library } = await interleave(
      { v: yardstickV(bench.seeded), library: () => timeOnce(inLibrary, length) },
      3,
      0,
    );
    bench.report({
      name: `verify ${counted(length)} receipts, every signature, library`,
      timing: library,
      value: speedRatio(library, v),
      unit: "V",
      atLeast: 3,
      peakMb: memoryOf().peakMb,
    });
  },
};
