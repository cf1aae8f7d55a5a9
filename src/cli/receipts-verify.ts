import { type Command, Option } from "commander";
import { type Checkpoint, readCheckpoint } from "../ledger/checkpoint.ts";
import { readTrust } from "../ledger/trust.ts";
import type { ChainProblem, Verification } from "../ledger/verify.ts";
import { readJson } from "../node/files.ts";
import { verifyReceipts } from "../node/verify.ts";
import { verifyExtract } from "../node/verify-extract.ts";
import { printable } from "../protocol/printable.ts";
import { EXIT } from "./command.ts";
import { describeExtract } from "./extract-text.ts";
import { finish, type OutputOptions, paint } from "./output.ts";
import { withProgress } from "./progress.ts";

interface VerifyReceiptsOptions extends OutputOptions {
  key: string;
  broker?: string;
  checkpoint?: string;
  since?: string;
  operation?: string;
}

const EXAMPLES = `
Examples:
  waybill receipts verify receipts.ndjson --key broker.pub.json
  waybill receipts verify extract.ndjson --key broker.pub.json --operation fix-login`;

export function defineVerify(command: Command): void {
  command
    .description(
      "check every link and signature of an exported chain, or one operation's extract, with no broker",
    )
    .argument("<file>", "the receipts, one a line; - is standard input")
    .requiredOption("--key <file>", "the broker's first public key, or a registry that lists it")
    .option("--broker <name>", "when --key is a registry: the name of the entry that signs the receipts")
    .option(
      "--checkpoint <file>",
      "a checkpoint that the chain must contain, which shows whether its end was cut off or replaced",
    )
    .option(
      "--since <file>",
      "a checkpoint that you have verified before; the signatures up to it are not checked again",
    )
    .addOption(
      new Option(
        "--operation <key>",
        "the file is an extract of this operation, and not a whole chain",
      ).conflicts(["checkpoint", "since"]),
    )
    .addHelpText("after", EXAMPLES)
    .action(verify);
}

async function verify(file: string, options: VerifyReceiptsOptions): Promise<void> {
  const trust = readTrust(readJson(options.key, "the trust file"), options.broker);
  if (options.operation !== undefined) {
    const extract = await verifyExtract(file, trust, options.operation);
    return finish(
      options,
      extract,
      () => describeExtract(extract),
      extract.verified ? EXIT.done : EXIT.refused,
    );
  }
  const checkpoints = { checkpoint: checkpointAt(options.checkpoint), since: checkpointAt(options.since) };
  const result = await withProgress((report) =>
    verifyReceipts(file, trust, {
      ...checkpoints,
      onProgress: (count) => report(`Verifying receipt ${count}`),
    }),
  );
  finish(options, result, () => describe(result), result.verified ? EXIT.done : EXIT.refused);
}

function checkpointAt(path: string | undefined): Checkpoint | undefined {
  return path === undefined
    ? undefined
    : readCheckpoint(readJson(path, "the checkpoint"), `the checkpoint ${path}`);
}

function describe(result: Verification): string {
  const details = [
    ...result.rotations.map(({ seq, kid }) => `Receipt ${seq} hands the chain over to key ${kid}.`),
    ...result.checkpoints.map((seq) => `The chain holds the checkpoint at receipt ${seq}.`),
    ...result.unchecked.map(({ message }) => `Not checked: ${message}.`),
  ];
  const headline = result.problem ? describeProblem(result.problem) : describeSuccess(result);
  return [headline, ...details.map((detail) => `  ${printable(detail)}`)].join("\n");
}

function describeProblem({ code, seq, line, message }: ChainProblem): string {
  const place = line === null ? `receipt ${seq}` : `receipt ${seq}, line ${line}`;
  return `${paint("red", "Broken")} at ${place}: ${printable(message)} (${code})`;
}

function describeSuccess({ broker, head, signatures }: Verification): string {
  const receipts = `${head.seq} ${head.seq === 1 ? "receipt" : "receipts"} from ${printable(broker)}`;
  const signed = signatures === head.seq ? "every signature" : `${signatures} of the signatures`;
  return `${paint("green", "Verified")} ${receipts}: every link and ${signed}.\n  Head: ${head.digest}`;
}
