import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Option } from "commander";
import { Home, SETTINGS_FILE } from "../../broker/home/home.ts";
import { printable } from "../../protocol/printable.ts";
import { collect } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions } from "../connect.ts";
import { checkCredentials } from "../doctor/credentials.ts";
import { findingsOn, type ProbeResult, type ProbeVerdict, verdictOf } from "../doctor/findings.ts";
import { checkHome } from "../doctor/home.ts";
import { checkIdentity, checkPeople, otherHomeFolders } from "../doctor/person.ts";
import { barrierTo, mayRead } from "../doctor/probes.ts";
import { checkRoot, engineSockets } from "../doctor/root.ts";
import { checkUpstreams } from "../doctor/upstream.ts";
import { checkWall } from "../doctor/wall.ts";
import { finish, paint, table } from "../output.ts";
import { DEFAULT_NAME, serviceHomeOf } from "../service/layout.ts";

interface DoctorFlags extends ConnectionOptions {
  home?: string;
  brokerElsewhere?: boolean;
  remote?: string[];
  personHome?: string[];
  engineSocket?: string[];
  wall: boolean;
}

const LABELS = {
  closed: () => paint("green", "ok"),
  open: () => paint("red", "OPEN"),
  unchecked: () => paint("yellow", "unchecked"),
};

const VERDICTS: Record<ProbeVerdict, (whom: string) => string> = {
  enforced: (whom) => `Enforced: none of these ways around the broker is open to ${whom}.`,
  not_enforced: (whom) => `Not enforced: ${whom} can go around the broker, or holds what it would take.`,
  unknown: () => "Not known: nothing was found open, but not everything could be checked.",
};

function describe(findings: ProbeResult[], verdict: ProbeVerdict, whom: string): string {
  const rows = findings.flatMap(({ state, topic, detail, fix }) => [
    [LABELS[state](), topic, printable(detail)],
    ...(fix ? [["", "", `Fix: ${printable(fix)}`]] : []),
  ]);
  return `${table(rows)}\n\n${paint("bold", VERDICTS[verdict](whom))}`;
}

function homeOf({ home }: DoctorFlags): string {
  const personal = join(homedir(), ".waybill");
  return resolve(home ?? (barrierTo(personal) ? serviceHomeOf(DEFAULT_NAME) : personal));
}

function remotesIn(home: string): string[] {
  if (!mayRead(join(home, SETTINGS_FILE))) return [];
  return Object.values(new Home(home).settings.remotes).map(({ url }) => url);
}

async function checkThisUser(home: string, options: DoctorFlags): Promise<ProbeResult[]> {
  const upstreams = options.remote ?? remotesIn(home);
  const isAway = options.brokerElsewhere && barrierTo(home) === "ENOENT";
  return [
    ...(isAway ? [findingsOn("home").closed("on another machine, by your word")] : checkHome(home)),
    ...checkPeople(options.personHome ?? otherHomeFolders()),
    ...checkRoot(options.engineSocket ?? engineSockets()),
    ...(await checkCredentials(upstreams)),
    ...(await checkUpstreams(upstreams)),
    ...(await checkIdentity(options)),
  ];
}

async function doctor(options: DoctorFlags): Promise<void> {
  const home = homeOf(options);
  const ofWall = options.wall ? await checkWall(home) : undefined;
  const findings = ofWall ?? (await checkThisUser(home, options));
  const verdict = verdictOf(findings);
  const exitCode = verdict === "enforced" ? EXIT.done : EXIT.refused;
  finish(
    options,
    { verdict, findings },
    () => describe(findings, verdict, ofWall ? "an agent that waybill run starts here" : "this user"),
    exitCode,
  );
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "check whether an agent could get around the broker",
  examples: [
    "waybill doctor",
    "waybill run -- waybill doctor --remote URL",
    "waybill doctor --broker-elsewhere --remote URL",
  ],
  define(command) {
    command
      .option(
        "--remote <url>",
        "a repository to test, by asking whether it would take a direct push; can be repeated",
        collect,
      )
      .addOption(
        new Option("--home <dir>", "the broker's folder (default: ~/.waybill, else the service's)").env(
          "WAYBILL_HOME",
        ),
      )
      .option(
        "--no-wall",
        "check what this OS user can do, and not the sandbox, even in a checkout that waybill run has set up",
      )
      .option("--broker-elsewhere", "declare that the broker's home is on another machine or container")
      .option(
        "--person-home <dir>",
        "a person's home folder; can be repeated (default: every other user's)",
        collect,
      )
      .option(
        "--engine-socket <path>",
        "a container engine's socket; can be repeated (default: the usual ones)",
        collect,
      );
    addBrokerOptions(command).action(doctor);
  },
};
