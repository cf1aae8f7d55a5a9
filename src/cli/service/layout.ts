import { join } from "node:path";
import { WaybillError } from "../../protocol/errors.ts";

export type Platform = "linux" | "darwin";

export const DEFAULT_NAME = "waybill";

/** The users and places of one installed broker, which all follow from its name. */
export interface Layout {
  platform: Platform;
  name: string;
  brokerUser: string;
  agentUser: string;
  agentHome: string;
  /** Root's own copy of the program, which no agent can change. */
  programDir: string;
  launcher: string;
  home: string;
  unitFile: string;
  sudoersFile: string;
}

export const agentUserOf = (name: string) => `${name}-agent`;

export const serviceHomeOf = (name: string, platform: string = process.platform) =>
  join(platform === "darwin" ? "/Library/Application Support" : "/var/lib", name);

export function layoutOf(
  platform: string,
  { name, programDir = `/opt/${name}`, stateDir }: { name: string; programDir?: string; stateDir?: string },
): Layout {
  if (platform !== "linux" && platform !== "darwin")
    throw new WaybillError("bad_option", "a service needs Linux or macOS; here, use waybill serve");
  if (!/^[a-z][a-z0-9-]{0,23}$/.test(name))
    throw new WaybillError("bad_option", "--name takes up to 24 small letters, digits and -, a letter first");
  const home = stateDir ?? serviceHomeOf(name, platform);
  // Systemd refuses some of these in a program's path, however they are quoted.
  if (/[\p{Cc}\\"'$]/u.test(programDir) || /\p{Cc}/u.test(home))
    throw new WaybillError("bad_option", "a folder's name holds a character that a service cannot take");
  if (isWithin(home, programDir) || isWithin(programDir, home))
    throw new WaybillError("bad_option", "--program-dir and --state-dir must not lie in one another");
  const isMac = platform === "darwin";
  return {
    platform,
    name,
    brokerUser: name,
    agentUser: agentUserOf(name),
    agentHome: join(isMac ? "/Users" : "/home", agentUserOf(name)),
    programDir,
    launcher: join(programDir, "bin", "waybill"),
    home,
    unitFile: isMac ? `/Library/LaunchDaemons/${name}.plist` : `/etc/systemd/system/${name}.service`,
    sudoersFile: `/etc/sudoers.d/${name}`,
  };
}

export const isWithin = (path: string, folder: string) => `${path}/`.startsWith(join(folder, "/"));
