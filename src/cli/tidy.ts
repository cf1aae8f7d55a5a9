import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Client } from "../client/client.ts";

/** Found without git, since every command asks. */
function configAbove(folder: string): string {
  const own = join(folder, ".git");
  if (!existsSync(own)) return dirname(folder) === folder ? "" : configAbove(dirname(folder));
  const read = (file: string) =>
    statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : "";
  const git = resolve(folder, read(own).replace(/^gitdir: |\n$/g, "") || own);
  return read(resolve(git, read(join(git, "commondir")).trim(), "config"));
}

/** Work ends at the broker, which cannot reach a checkout. So the next command that is run there takes its remote out. */
export async function tidyHere(client: Client): Promise<void> {
  try {
    if (/^\[remote "waybill/m.test(configAbove(process.cwd())))
      await (await import("../client/tidy.ts")).tidyCheckout(client, process.cwd());
  } catch {
    // The command's own answer stands, and the next one tries again.
  }
}
