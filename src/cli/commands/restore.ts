import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { SETTINGS_FILE } from "../../broker/home/home.ts";
import { printable } from "../../protocol/printable.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions } from "../output.ts";
import { withProgress } from "../progress.ts";

const REGISTRY_NOTES = {
  ledger: "The registry and the tokens are the latest, from the ledger that this one replaces.",
  saved:
    "The registry is the latest that was kept outside the home. Each token is renewed by its owner's next command.",
  backup:
    "The registry is the backup's, and the broker has a new key. Each token is renewed by its owner's next command: an operator's at once, and the others after the resume.",
};

async function restoreHome(
  backup: string,
  options: HomeOptions & OutputOptions & { database?: string },
): Promise<void> {
  const [from, home, { database }] = [resolve(backup), resolve(options.home), options];
  if (existsSync(join(home, SETTINGS_FILE))) enterHome(home);
  const { restore } = await import("../../broker/home/backup.ts");
  const { head, registry } = await withProgress((report) =>
    restore(from, home, { database, onProgress: (rows) => report(`${rows} rows copied`) }),
  );
  finish(options, { home, head, registry }, () =>
    [
      `Restored ${printable(home)} to receipt ${head.seq}. It starts on hold, with every claim token and approval void.`,
      REGISTRY_NOTES[registry],
      "Start it, and then:",
      "  waybill status --state uncertain       lists what may have happened since the backup",
      "  waybill reconcile KEY                  settles each",
      ...(registry === "ledger"
        ? ["  waybill resume"]
        : [
            "  waybill registry export                shows who has which key; repeat any change that it lacks",
            "  waybill resume --registry-confirmed",
          ]),
    ].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "restore a backup; the broker stays on hold until you have checked it",
  examples: ["waybill restore backups/monday --home H"],
  define(command) {
    addHomeOption(command.argument("<backup>", "a folder that waybill backup made"))
      .option(
        "--database <url>",
        "restore into this empty PostgreSQL database (default: SQLite, in the home)",
      )
      .action(restoreHome);
  },
};
