import { accessSync, constants, existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { WaybillError } from "../protocol/errors.ts";
import { isWithinAny, realOf } from "./paths.ts";

/** The package that has each program, under the same name in every distribution below. */
const PACKAGES = {
  bwrap: "bubblewrap",
  socat: "socat",
  git: "git",
  bash: "bash",
  setsid: "util-linux",
  stty: "coreutils",
  which: "which",
};
const INSTALLERS = {
  "apt-get": "apt-get install",
  dnf: "dnf install",
  pacman: "pacman -S",
  zypper: "zypper install",
  apk: "apk add",
};

export type Programs = Record<keyof typeof PACKAGES, string> & { searchPath: string[] };

const personsPath = () => (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export const findProgram = (name: string, searchPath: readonly string[]) =>
  searchPath.map((folder) => join(folder, name)).find(isProgram);

/** The one command that installs what the wall needs, or undefined if nothing is missing. */
export function missingPrograms(searchPath: readonly string[] = personsPath()): string | undefined {
  const missing = Object.entries(PACKAGES).filter(([name]) => !findProgram(name, searchPath));
  if (missing.length === 0) return undefined;
  const installer = Object.entries(INSTALLERS).find(([name]) => findProgram(name, searchPath));
  return `sudo ${installer?.[1] ?? INSTALLERS["apt-get"]} ${missing.map(([, name]) => name).join(" ")}`;
}

/** Whether the agent could choose what a path leads to, by a file or by a link on the way. */
export const leadsThrough = (path: string, agentsFolders: readonly string[]): boolean =>
  path !== "/" && (isWithinAny(realOf(path), agentsFolders) || leadsThrough(dirname(path), agentsFolders));

/** The programs that run outside the wall. None is taken from a folder that the agent can write. */
export function findPrograms(agentsFolders: readonly string[]): Programs {
  if (process.platform !== "linux") {
    const remedy = "give the agent a user of its own with waybill service install";
    throw new WaybillError("wall_unavailable", `the wall needs Linux; here, ${remedy}`);
  }
  const searchPath = personsPath().filter((folder) => !leadsThrough(folder, agentsFolders));
  const install = missingPrograms(searchPath);
  if (install)
    throw new WaybillError(
      "wall_unavailable",
      `the wall needs a program that is not installed; run: ${install}`,
    );
  const found = Object.keys(PACKAGES).map((name) => [name, findProgram(name, searchPath)]);
  return { ...Object.fromEntries(found), searchPath };
}

const require = createRequire(import.meta.url);

export const waybillFolder = () => dirname(require.resolve("waybill/package.json"));

/** The library's program that forbids Unix sockets. Without it the library would leave them open. */
export function socketFilter(): string {
  const library = dirname(require.resolve("@anthropic-ai/sandbox-runtime/package.json"));
  const filter = join(library, "vendor", "seccomp", process.arch, "apply-seccomp");
  if (existsSync(filter)) return filter;
  const message = `the wall cannot close Unix sockets on ${process.arch}; use waybill service install instead`;
  throw new WaybillError("wall_unavailable", message);
}
