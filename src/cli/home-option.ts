import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { Home } from "../broker/home/home.ts";
import { DEFAULT_NAME, serviceHomeOf } from "./service/layout.ts";

export interface HomeOptions {
  home: string;
}

export function addHomeOption(command: Command): Command {
  const [own, ofService] = [join(homedir(), ".waybill"), serviceHomeOf(DEFAULT_NAME)];
  const option = new Option(
    "--home <dir>",
    "the broker's home folder, which holds its settings, keys and ledger",
  ).env("WAYBILL_HOME");
  return command.addOption(
    option.default(
      !existsSync(own) && existsSync(ofService) ? ofService : own,
      "~/.waybill, or the service's",
    ),
  );
}

/** Under sudo it goes on as the home's owner, since root's own files in a service's home would lock the broker out. */
export function enterHome(dir: string): Home {
  const home = new Home(dir);
  const { uid, gid } = statSync(home.dir);
  if (process.getuid?.() === 0 && uid !== 0) {
    process.setgroups?.([gid]);
    process.setgid?.(gid);
    process.setuid?.(uid);
    process.chdir(home.dir);
  }
  return home;
}
