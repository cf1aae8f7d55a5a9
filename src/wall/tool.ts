// The wall that the broker puts round one of the operator's tools. The tool has a folder of its own as its home, its
// own secrets as variables, and the hosts and files that the operator has named.
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join, relative, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { messageOf } from "../protocol/errors.ts";
import { PrivateHome } from "./home.ts";
import type { ToKeeper, WallOutcome } from "./messages.ts";
import { givePackageSettings } from "./packages.ts";
import { isWithin, realOf } from "./paths.ts";
import { CERTIFICATE_VARIABLES, PERSONAL, personsVariables, type WallPlan } from "./plan.ts";
import { exitCodeOf, signalGroup } from "./processes.ts";
import { findPrograms, socketFilter } from "./programs.ts";
import { cannotRaise, newKeepersFolder, startKeeper } from "./raise.ts";
import { credentialFilesIn, showToolchains, withItsPackages } from "./toolchains.ts";

export interface ToolWall {
  /** Its home and working folder. It may lie inside what is hidden. */
  folder: string;
  /** The program's whole path, and its arguments. */
  command: readonly string[];
  searchPath: readonly string[];
  variables: Readonly<Record<string, string>>;
  hosts: readonly string[];
  readable: readonly string[];
  writable: readonly string[];
  /** The broker's home, and every secret that lies elsewhere. */
  hidden: readonly string[];
  /** What it cannot change in its folder. One that is missing is made: a file of this text, or for null a folder. */
  readOnly?: Readonly<Record<string, string | null>>;
  /** Made in its folder before it starts, by their paths in it. */
  files?: Readonly<Record<string, string>> | undefined;
}

export type ToolEnding =
  | { exitCode: number; blockedHosts: string[] }
  /** `mayHaveRun` is false only if the wall is known to have stopped before the program. */
  | { failure: string; mayHaveRun: boolean };

export interface WalledTool {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Never rejects. By then no process of the wall is left. */
  ended: Promise<ToolEnding>;
  kill(): void;
}

/** The person's package registries, for a tool that installs itself. No token comes along. */
export function registrySettings() {
  const home = new PrivateHome([], []);
  const cache = "/cache";
  const { hosts, variables } = givePackageSettings(home, cache);
  const files = Object.entries(home.files).filter(([path]) => isWithin(path, home.path));
  return {
    hosts,
    variables: Object.fromEntries(Object.entries(variables).filter(([, value]) => !isWithin(value, cache))),
    files: Object.fromEntries(files.map(([path, text]) => [relative(home.path, path), text])),
  };
}

function planFor(wall: ToolWall): WallPlan {
  const programs = findPrograms(wall.writable);
  mkdirSync(wall.folder, { recursive: true, mode: 0o700 });
  const folder = realOf(wall.folder);
  const readOnly = Object.entries(wall.readOnly ?? {}).map(([name, text]) => {
    const path = resolve(folder, name);
    if (text === null) mkdirSync(path, { recursive: true });
    else if (!existsSync(path)) writeFileSync(path, text, { flag: "wx" });
    return path;
  });
  const home = new PrivateHome([], wall.hidden);
  showToolchains(home, wall.searchPath, wall.command[0] ?? "");
  const certificates = personsVariables((name) => CERTIFICATE_VARIABLES.includes(name));
  for (const path of [...wall.readable, ...Object.values(certificates)]) {
    home.show(path);
    home.show(withItsPackages(realOf(path)));
  }
  for (const path of wall.writable) home.show(path, "writable");
  const secrets = [...home.secrets, ...credentialFilesIn([...home.readable])].filter(existsSync);
  const personal = [home.path, ...PERSONAL, ...Object.values(home.variables)].filter(existsSync).map(realOf);
  return {
    command: [...wall.command],
    cwd: folder,
    variables: {
      LANG: "C.UTF-8",
      PATH: wall.searchPath.join(delimiter),
      // From Node 22.21 on, this has fetch use the wall's proxy.
      NODE_USE_ENV_PROXY: "1",
      // Python would run what it finds under its home, which the tool can write.
      PYTHONNOUSERSITE: "1",
      ...certificates,
      ...wall.variables,
      HOME: folder,
      TMPDIR: "/tmp",
    },
    hidden: [...personal.filter((path) => path !== "/"), ...secrets],
    readable: [...home.readable].filter((path) => !PERSONAL.includes(path)),
    writable: [folder, ...home.writable],
    readOnly,
    files: Object.fromEntries(
      Object.entries(wall.files ?? {}).map(([name, text]) => [join(folder, name), text]),
    ),
    scripts: {},
    links: home.links,
    hosts: [...wall.hosts],
    programs,
    socketFilter: socketFilter(),
    probes: {
      secrets: secrets.map((path) => ({ path, dev: statSync(path).dev, ino: statSync(path).ino })),
      readOnly,
      decoys: ["process", "port", "socket"],
      forges: [],
    },
  };
}

function endingOf(outcome: WallOutcome): ToolEnding {
  if ("failure" in outcome) return { failure: cannotRaise(outcome.failure).message, mayHaveRun: false };
  const open = outcome.findings.find(({ state }) => state === "open");
  if (!open) return outcome;
  const failure = `its wall does not hold. ${open.detail.replace("The agent", "The tool")}`;
  return { failure, mayHaveRun: false };
}

/** Throws if this machine lacks what a wall needs. The wall comes down by itself if this process dies. */
export function startTool(wall: ToolWall): WalledTool {
  const plan = planFor(wall);
  const folder = newKeepersFolder();
  const keeper = startKeeper(folder, plan.programs, ["pipe", "pipe", "pipe"]);
  let ending: ToolEnding | undefined;
  let isGone = false;
  const kill = () => void (isGone || signalGroup(keeper, "SIGKILL"));
  keeper.once("message", (outcome: WallOutcome) => {
    ending = endingOf(outcome);
    kill();
  });
  keeper.send({ plan } satisfies ToKeeper, () => {});
  const ended = exitCodeOf(keeper)
    .then(() => "it was stopped", messageOf)
    .then((failure) => {
      kill();
      isGone = true;
      rmSync(folder, { recursive: true, force: true });
      return ending ?? { failure, mayHaveRun: true };
    });
  const [stdin, stdout, stderr] = keeper.stdio as [Writable, Readable, Readable, null, null];
  return { stdin: stdin.on("error", () => {}), stdout, stderr, ended, kill };
}
