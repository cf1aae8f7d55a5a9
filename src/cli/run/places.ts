// What `waybill run` keeps in a home, beside the broker's own files.
import { createHash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Home, SETTINGS_FILE } from "../../broker/home/home.ts";
import { loginFile } from "../../node/identity.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { backgroundFolder } from "./background.ts";

export const allowedHostsIn = (home: string) => join(home, "allowed-hosts");

/** Marks a home whose port was chosen for being free, and so can be chosen again. */
export const anyPortMarkIn = (home: string) => join(home, "any-port");

/** Holds the origin that the person last confirmed for a checkout. `common` is that checkout's git folder. */
export const originNoteIn = (home: string, common: string) =>
  join(home, "checkouts", createHash("sha256").update(common).digest("hex").slice(0, 16));

/** The logins and the home's identities, where a newer token or key is likelier first. */
export function identityFilesFor(home: string): string[] {
  const folder = join(home, "identities");
  const inHome = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  return [process.env.WAYBILL_IDENTITY ?? "", loginFile("human"), loginFile("agent")]
    .concat(inHome.map((name) => join(folder, name)))
    .filter(existsSync);
}

/** The files that the home's tools got their secrets from, which the person may have kept. */
function toolSecretsFor(home: string): string[] {
  const servers = existsSync(join(home, SETTINGS_FILE)) ? new Home(home).settings.tools : undefined;
  return Object.values(servers ?? {}).flatMap(({ secret_sources = [] }) => secret_sources);
}

/** The part of a wall's options that needs no broker. */
export const wallSiteFor = (home: string, checkout: string) => ({
  checkout,
  hidden: [
    home,
    backgroundFolder(),
    ...[process.env.WAYBILL_IDENTITY ?? "", ...toolSecretsFor(home)].filter(existsSync),
  ],
  allowedHostsFile: allowedHostsIn(home),
});

export function refuseInsideWall(command: string): void {
  if (process.env.WAYBILL_WALL)
    throw new WaybillError(
      "bad_option",
      `waybill ${command} is for the person, in a terminal outside the wall`,
    );
}
