import type { CommandSpec } from "../command.ts";
import { defineVerify } from "../receipts-verify.ts";

export const spec: CommandSpec = {
  group: "offline",
  summary: "verify a chain of receipts",
  examples: ["waybill receipts verify receipts.ndjson --key broker.pub.json"],
  define(command) {
    defineVerify(command.command("verify"));
  },
};
