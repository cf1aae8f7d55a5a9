// Turns the options and what is on disk into a plan: plain data that says all that a wall lets through.
import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { WaybillError } from "../protocol/errors.ts";
import { giveAgentSettings, modelUrlsIn } from "./agent-settings.ts";
import {
  locateCheckout,
  otherWorktrees,
  refuseIfHolding,
  untrackedSettings,
  type WalledCheckout,
} from "./checkout.ts";
import { gitVariables, gitWrapper, giveGlobalConfig, originUrlsIn, signsCommits } from "./git-inside.ts";
import { refuseCredentials, type Setting, settingsAt, settingsIn } from "./git-settings.ts";
import { redirectsFor } from "./git-submodules.ts";
import { PrivateHome } from "./home.ts";
import { type Address, addressOf, entriesFor, entryFor } from "./hosts.ts";
import type { KeptFile } from "./keep-files.ts";
import { type Content, contentOf, findObeyed, textOf } from "./obeyed.ts";
import type { RunOptions, Start, WallOptions } from "./options.ts";
import { givePackageSettings } from "./packages.ts";
import { FINDINGS_FILE, isWithin, isWithinAny, realOf, shellWord } from "./paths.ts";
import { profileFor } from "./profiles.ts";
import { findPrograms, type Programs, socketFilter, waybillFolder } from "./programs.ts";
import { openRecord, sweepEarlierRuns } from "./set-aside.ts";
import { credentialFilesIn, showToolchains } from "./toolchains.ts";

/** Where people's files are, beside the home folder. Each is an empty, private folder inside. */
export const PERSONAL = ["/home", "/root", "/tmp", "/var/tmp", "/run/user", "/run/media", "/media", "/mnt"];

const USUAL_VARIABLES =
  /^(TERM|COLORTERM|TERM_PROGRAM(_VERSION)?|NO_COLOR|FORCE_COLOR|LANG(UAGE)?|LC_\w+|TZ|USER|LOGNAME|SHELL|EDITOR|VISUAL|PAGER|CI|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|VIRTUAL_ENV|CONDA_PREFIX|PYENV_VERSION|RUSTUP_TOOLCHAIN|JAVA_HOME|GOROOT)$/;
export const CERTIFICATE_VARIABLES = [
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
];

/** First on the PATH inside, in the private temporary folder. */
const OWN_PROGRAMS = "/tmp/.waybill/bin";

export interface WallPlan {
  /** With none, the wall is raised and probed, and nothing is run. */
  command: string[];
  cwd: string;
  variables: Record<string, string>;
  hidden: string[];
  readable: string[];
  writable: string[];
  /** Inside what is writable. */
  readOnly: string[];
  files: Record<string, string>;
  scripts: Record<string, string>;
  links: Record<string, string>;
  keptFiles?: KeptFile[];
  hosts: string[];
  /** A tool's wall has no such file, no broker, and no record of a checkout. */
  allowedHostsFile?: string;
  brokerUrl?: string;
  programs: Programs;
  socketFilter: string;
  record?: string;
  /** What the probes must find out of reach. A file is known by its identity, since a copy may have its path. */
  probes: {
    secrets: { path: string; dev: number; ino: number }[];
    readOnly: string[];
    decoys: ("process" | "port" | "socket")[];
    forges: Address[];
  };
}

export interface Site {
  checkout: WalledCheckout;
  programs: Programs;
  /** The wall's folder for this repository. */
  state: string;
}

/** The checks that need no program to be run. */
export function chooseSite(options: Omit<WallOptions, "broker">): Site {
  const checkout = locateCheckout(options.checkout);
  const stateDir = realOf(
    options.stateDir ?? join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "waybill/wall"),
  );
  refuseIfHolding(checkout, [
    ["your home folder", homedir()],
    ...options.hidden.map((path): [string, string] => ["Waybill's home or an identity", path]),
    ["Waybill's program", waybillFolder()],
    ["the Node that runs Waybill", process.execPath],
    ["the allowed hosts", options.allowedHostsFile],
    ["the wall's own folder", stateDir],
    ["the temporary folder", "/tmp"],
  ]);
  const name = createHash("sha256").update(checkout.common).digest("hex").slice(0, 16);
  return { checkout, programs: findPrograms([...checkout.folders, stateDir]), state: join(stateDir, name) };
}

/** What git obeys in the checkout as the run begins. A credential among it is refused. */
function surveyGit({ checkout, programs: { git } }: Site) {
  // With the folder there, it can be made read-only.
  const hooks = join(checkout.common, "hooks");
  if (!lstatSync(hooks, { throwIfNoEntry: false })) mkdirSync(hooks, { recursive: true });
  const obeyed: Record<string, Content> = Object.fromEntries(
    findObeyed(checkout).map((path) => [path, contentOf(path)]),
  );
  const settings = settingsAt(git, checkout.top);
  const own = settings.filter(({ file }) => isWithinAny(realOf(file), checkout.folders));
  const nested = Object.keys(obeyed)
    .filter((file) => basename(file).startsWith("config") && !own.some((setting) => setting.file === file))
    .flatMap((file) => {
      try {
        return settingsIn(git, textOf(obeyed[file])).map((setting): Setting => ({ ...setting, file }));
      } catch {
        // Test fixtures hold configs that are broken on purpose.
        return [];
      }
    });
  refuseCredentials([...own, ...nested]);
  const readOnly = [
    ...Object.keys(obeyed),
    ...own.map(({ file }) => file),
    ...otherWorktrees(checkout),
    ...untrackedSettings(git, checkout, settings),
  ];
  return { obeyed, settings, readOnly: [...new Set(readOnly)].filter(existsSync) };
}

export const personsVariables = (isWanted: (name: string) => boolean) =>
  Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => (isWanted(name) && value ? [[name, value]] : [])),
  );

type RunPlan = WallPlan & { record: string };

export async function planWall(options: RunOptions, site: Site): Promise<{ plan: RunPlan; start: Start }> {
  const { checkout, programs, state } = site;
  const cwd = realOf(options.cwd ?? checkout.top);
  if (!isWithin(cwd, checkout.top)) throw new WaybillError("bad_option", `${cwd} is not in the checkout`);
  const setAside = sweepEarlierRuns(programs.git, checkout, state);
  const { obeyed, settings, readOnly } = surveyGit(site);
  const [program = "", ...args] = options.command;
  const profile = profileFor(options.agent ?? program);
  const kept = join(state, "agent");
  mkdirSync(kept, { recursive: true, mode: 0o700 });

  const home = new PrivateHome([...checkout.folders, kept], options.hidden);
  showToolchains(home, programs.searchPath, options.agent ?? program);
  for (const path of options.shown ?? []) home.show(path);
  giveGlobalConfig(home, settings);
  const packages = givePackageSettings(home, join(kept, "cache"));
  const originUrls = [...new Set([...options.broker.originUrls, ...originUrlsIn(settings)])];
  const certificates = personsVariables((name) => CERTIFICATE_VARIABLES.includes(name));
  for (const file of Object.values(certificates)) home.show(file);
  const path = `${OWN_PROGRAMS}${delimiter}${process.env.PATH ?? ""}`;
  const variables: Record<string, string> = {
    ...personsVariables((name) => USUAL_VARIABLES.test(name) || profile.variables.test(name)),
    ...certificates,
    ...home.variables,
    ...packages.variables,
    ...options.extraVariables,
    ...gitVariables(
      { ...options.broker, originUrls },
      redirectsFor({ ...options.broker, originUrls }, { git: programs.git, top: checkout.top, settings }),
    ),
    WAYBILL_URL: options.broker.url,
    WAYBILL_TOKEN: options.broker.token,
    WAYBILL_WALL: FINDINGS_FILE,
    HOME: home.path,
    PATH: path,
    PWD: cwd,
    TMPDIR: "/tmp",
  };
  const remembered = join(dirname(state), "agents", profile.name);
  const run = { cwd, kept, remembered, variableNames: Object.keys(variables) };
  const modelHosts = [
    ...(await giveAgentSettings(home, profile, run, options.briefing)),
    ...entriesFor(modelUrlsIn(variables)),
  ];
  // A login shell takes its PATH from /etc/profile, and these put the person's back.
  for (const name of [".profile", ".zprofile"])
    home.files[join(home.path, name)] = `export PATH=${shellWord(path)}\n`;

  const forges = originUrls.flatMap((url) => addressOf(url) ?? []);
  const isForge = (entry: string) => forges.map(entryFor).includes(entry);
  const personal = [home.path, ...PERSONAL, ...Object.values(home.variables)].filter(existsSync).map(realOf);
  const secrets = [...home.secrets, ...credentialFilesIn([...home.readable])].filter(existsSync);
  const waybill = [process.execPath, join(waybillFolder(), "dist/bin/waybill.cjs")].map(shellWord).join(" ");
  const plan: RunPlan = {
    command:
      options.command.length === 0
        ? []
        : [program, ...(options.unattended ? profile.unattended : []), ...args],
    cwd,
    variables: { ...variables, ...profile.fixed(run) },
    hidden: [...personal, ...secrets, dirname(state)],
    readable: [...home.readable].filter((path) => !PERSONAL.includes(path)),
    writable: [...checkout.folders, kept, ...home.writable],
    readOnly,
    files: { ...home.files, [FINDINGS_FILE]: "" },
    scripts: {
      [join(OWN_PROGRAMS, "waybill")]: `#!/bin/sh\nexec ${waybill} "$@"\n`,
      [join(OWN_PROGRAMS, "gh")]: `#!/bin/sh\nexec ${waybill} gh -- "$@"\n`,
      [join(OWN_PROGRAMS, "git")]: gitWrapper(programs.git),
    },
    links: home.links,
    keptFiles: home.keptFiles,
    hosts: [
      ...entriesFor([options.broker.url, options.broker.gitUrl]),
      ...[...profile.hosts, ...modelHosts, ...packages.hosts].filter((entry) => !isForge(entry)),
    ],
    allowedHostsFile: realOf(options.allowedHostsFile),
    brokerUrl: options.broker.url,
    programs,
    socketFilter: socketFilter(),
    record: openRecord(checkout, obeyed, state),
    probes: {
      secrets: [home.path, ...secrets].map((path) => ({
        path,
        dev: statSync(path).dev,
        ino: statSync(path).ino,
      })),
      readOnly,
      decoys: ["process", "port", "socket"],
      forges,
    },
  };
  return { plan, start: { profile: profile.name, setAside, signingIsOff: signsCommits(settings) } };
}
