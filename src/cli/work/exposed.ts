// What a command that runs as this user could read, and must not: a broker's home, or a person's identity.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { SETTINGS_FILE } from "../../broker/home/home.ts";
import { loginFile } from "../../node/identity.ts";
import { distinct } from "../../protocol/values.ts";
import { realOf } from "../../wall/paths.ts";
import { entriesOf, mayRead, textOf } from "../doctor/probes.ts";
import { backgroundFolder } from "../run/background.ts";
import { DEFAULT_NAME, serviceHomeOf } from "../service/layout.ts";

function memberOf(file: string, name: string): string | undefined {
  try {
    const value = JSON.parse(textOf(file))[name];
    return typeof value === "string" ? value : undefined;
  } catch {
    return undefined;
  }
}

export const brokerOf = (home: string) => memberOf(join(home, SETTINGS_FILE), "broker");

/** The homes that `waybill serve` was started with, where the system says. */
function servedHomes(): string[] {
  const processes = mayRead("/proc/self/cmdline")
    ? readdirSync("/proc").filter((name) => /^\d+$/.test(name))
    : [];
  return processes.flatMap((pid) => {
    try {
      const home = /\0serve\0(?:.*\0)?--home[\0=]([^\0]+)/s.exec(
        readFileSync(`/proc/${pid}/cmdline`, "utf8"),
      )?.[1];
      return home ? [home.startsWith("/") ? home : resolve(readlinkSync(`/proc/${pid}/cwd`), home)] : [];
    } catch {
      // It has ended, or is another user's.
      return [];
    }
  });
}

export interface Exposed {
  homes: string[];
  identities: string[];
}

export function findExposed(home: string, identityFile: string, broker: string): Exposed {
  const homes = [
    home,
    join(homedir(), ".waybill"),
    serviceHomeOf(DEFAULT_NAME),
    dirname(dirname(identityFile)),
    ...entriesOf(backgroundFolder()).flatMap((note) => memberOf(note, "home") ?? []),
    ...servedHomes().filter((served) => brokerOf(served) === broker),
  ].filter((dir) => brokerOf(dir) !== undefined);
  const identities = [
    process.env.WAYBILL_IDENTITY ?? "",
    ...[dirname(loginFile("human")), dirname(identityFile)]
      .flatMap(entriesOf)
      .filter((file) => file.endsWith(".json")),
  ].filter((file) => memberOf(file, "token") && (memberOf(file, "role") ?? "agent") !== "agent");
  return { homes: distinct(homes.map(realOf)), identities: distinct(identities.map(realOf)) };
}
