import { Option } from "commander";
import { STATES } from "../../api/vocabulary.ts";
import type { CommandSpec } from "../command.ts";
import { addFileOptions, statusOfFiles } from "../status-files.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "show who is working, waiting or stuck",
  examples: ["waybill status events.ndjson", "waybill status host-*.ndjson --ack-limit 5m --json"],
  define(command) {
    command
      .argument("<files...>", "event files or exported receipts; - is standard input")
      .addOption(new Option("--state <states...>", "list only these states").choices(STATES));
    addFileOptions(command);
    command.action((files, options) => statusOfFiles(files, options));
  },
};
