import { Option } from "commander";
import { STATES } from "../../api/vocabulary.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions } from "../connect.ts";
import { type BoardOptions, statusAtBroker } from "../status-broker.ts";
import { addFileOptions, type FileOptions, statusOfFiles } from "../status-files.ts";

type StatusFlags = FileOptions & BoardOptions;

const FOR_FILES = ["now", "ackLimit", "evidenceWindow", "verifyLimit", "registry"] as const;
const FOR_A_BROKER = ["agent", "watch", "limit", "all"] as const;

function status(files: string[], options: StatusFlags): Promise<void> {
  const misplaced = (files.length > 0 ? FOR_A_BROKER : FOR_FILES).find((name) => options[name] !== undefined);
  if (misplaced !== undefined) {
    const flag = `--${misplaced.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    throw new WaybillError(
      "bad_option",
      `${flag} ${files.length > 0 ? "does not apply to files" : "applies only to files"}`,
    );
  }
  return files.length > 0 ? statusOfFiles(files, options) : statusAtBroker(options);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "show who is working, waiting or stuck, with what needs a person first",
  examples: [
    "waybill status",
    "waybill status --state waiting --watch",
    "waybill status host-*.ndjson --ack-limit 5m --json",
  ],
  define(command) {
    command
      .argument(
        "[files...]",
        "event files or exported receipts, to classify with no broker; - is standard input",
      )
      .addOption(new Option("--state <states...>", "list only these states").choices(STATES))
      .option("--agent <name>", "list only this agent's work")
      .option("--limit <n>", "list at most this many (default: 50)", wholeNumber(1, 1000))
      .option("--all", "list every operation")
      .option("--watch", "keep the list up to date");
    addFileOptions(command);
    addBrokerOptions(command).action(status);
  },
};
