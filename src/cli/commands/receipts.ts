import { pipeline } from "node:stream/promises";
import { printableJsonStream } from "../../node/printable-stream.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { output, say } from "../output.ts";
import { defineVerify } from "../receipts-verify.ts";

async function exportReceipts(options: ConnectionOptions & { key?: string; after?: number }): Promise<void> {
  const client = connect(options, "human", "agent");
  const { key, after } = options;
  const extract = (key !== undefined && after === undefined) || undefined;
  const receipts = await client.receipts({ key, after, extract });
  // A file or a pipe gets the signed bytes. A terminal gets the same values, which verify too.
  const escaping = output().isTTY ? [printableJsonStream()] : [];
  await pipeline([receipts, ...escaping, output()], { end: false }).catch((error) =>
    Promise.reject(client.transport.unreachable(error)),
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "export the signed chain of receipts, or verify one with no broker",
  examples: [
    "waybill receipts export > receipts.ndjson",
    "waybill receipts export --key fix-login > extract.ndjson",
    "waybill receipts checkpoint > checkpoint.json",
    "waybill receipts verify receipts.ndjson --key broker.pub.json",
  ],
  define(command) {
    const exporting = command
      .command("export")
      .description("print the chain of receipts, one on each line")
      .option(
        "--key <key>",
        "an extract: one operation's receipts, after a line in which the broker signs for them",
      )
      .option(
        "--after <seq>",
        "only later receipts, to append to an earlier export; with --key they cannot be verified",
        wholeNumber(0, Number.MAX_SAFE_INTEGER),
      );
    addBrokerOptions(exporting).action(exportReceipts);
    addBrokerOptions(
      command
        .command("checkpoint")
        .description(
          "print a signed checkpoint of the latest receipt, which later shows whether any were cut off",
        ),
    ).action(async (options: ConnectionOptions) =>
      say(JSON.stringify(await connect(options, "human").call("checkpoint", {}), null, 2)),
    );
    defineVerify(command.command("verify"));
  },
};
