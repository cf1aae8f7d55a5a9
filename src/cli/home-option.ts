import { homedir } from "node:os";
import { join } from "node:path";
import { type Command, Option } from "commander";

export interface HomeOptions {
  home: string;
}

export function addHomeOption(command: Command): Command {
  const option = new Option("--home <dir>", "the broker's folder").env("WAYBILL_HOME");
  return command.addOption(option.default(join(homedir(), ".waybill"), "~/.waybill"));
}
