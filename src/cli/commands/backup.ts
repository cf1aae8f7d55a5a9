import { resolve } from "node:path";
import { printable } from "../../protocol/printable.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions } from "../output.ts";
import { withProgress } from "../progress.ts";

async function backup(dir: string, options: HomeOptions & OutputOptions): Promise<void> {
  const target = resolve(dir);
  const home = enterHome(options.home);
  const { backUp } = await import("../../broker/home/backup.ts");
  const head = await withProgress((report) => backUp(home, target, (rows) => report(`${rows} rows copied`)));
  finish(
    options,
    { backup: dir, head },
    () =>
      `Backed up to receipt ${head.seq} in ${printable(dir)}. It holds the broker's key and credentials: keep it private.`,
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "back up the ledger, keys and settings; the broker can keep running",
  examples: ["waybill backup backups/monday --home H"],
  define(command) {
    addHomeOption(command.argument("<dir>", "a new folder")).action(backup);
  },
};
