import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Home } from "../../broker/home/home.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isJsonLedger } from "../../store/location.ts";
import type { CommandSpec } from "../command.ts";
import { enterHome } from "../home-option.ts";
import { finish, type OutputOptions } from "../output.ts";
import { withProgress } from "../progress.ts";

/** A home is named by its folder, or by the ledger in it. */
function homeAt(path: string): Home {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return enterHome(path);
  const ledger = resolve(path);
  const home = enterHome(dirname(path));
  if (home.ledgerLocation === ledger) return home;
  throw new WaybillError("bad_option", `${path} is not the ledger that its home uses`);
}

async function copy(from: string, to: string, options: OutputOptions): Promise<void> {
  const { importJsonLedger, moveLedger } = await import("../../broker/home/ledger-copy.ts");
  if (isJsonLedger(from)) {
    const result = await importJsonLedger(resolve(from), homeAt(to));
    return finish(
      options,
      result,
      () =>
        `Took in ${result.imported} claims. Check against the broker from now on, and not against that file.`,
    );
  }
  const head = await withProgress((report) =>
    moveLedger(homeAt(from), to, (rows) => report(`${rows} rows copied`)),
  );
  finish(
    options,
    { head },
    () =>
      `Moved ${head.seq} receipts, all verified. The old ledger takes no more writes: restart the broker.`,
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "move a home's ledger to PostgreSQL, or bring a JSON ledger's claims into it",
  examples: [
    "waybill ledger copy H postgres://waybill@db.example.com/waybill",
    "waybill ledger copy claims.json H",
  ],
  define(command) {
    command
      .command("copy <from> <to>")
      .description("copy a home's ledger to a postgres:// URL, or a *.json ledger's claims into a home")
      .action(copy);
  },
};
