import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { Home } from "../../broker/home/home.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { answered, confirmed, hasTerminal } from "../confirm.ts";
import { addHomeOption, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions, paint } from "../output.ts";
import { logFileOf } from "../service/files.ts";
import { handOverToSudo } from "../service/foreground.ts";
import { DEFAULT_NAME, type Layout, layoutOf } from "../service/layout.ts";
import { planInstall, planUninstall } from "../service/plan.ts";
import { runningScript } from "../service/program.ts";
import { carryOut, commandLine, describeSteps, type InstallStep, runAction } from "../service/steps.ts";
import {
  addressOf,
  assertReady,
  hasServiceManager,
  installedFiles,
  isListening,
  surveyMachine,
  type Wishes,
} from "../service/survey.ts";

interface ServiceFlags extends OutputOptions {
  name: string;
  programDir?: string;
  stateDir?: string;
  dryRun?: boolean;
  yes?: boolean;
}

const START_MS = 30_000;

const needsRoot = ({ dryRun }: ServiceFlags) => !dryRun && process.getuid?.() !== 0;

/** The same command again. Sudo changes PATH and HOME, so Node and the home are named in full. */
const againAsRoot = (...more: string[]) =>
  handOverToSudo(["--", process.execPath, runningScript(), ...process.argv.slice(2), ...more], process.env);

/** False when the steps were only to be shown. */
async function agreeTo(steps: InstallStep[], options: ServiceFlags): Promise<boolean> {
  if (options.dryRun) {
    finish(options, { steps }, () => `${describeSteps(steps, { inFull: true })}\n\nNothing was changed.`);
    return false;
  }
  process.stderr.write(`${describeSteps(steps, { inFull: false })}\n`);
  if (await confirmed("Go ahead?", options)) return true;
  throw new WaybillError("cancelled", "cancelled; nothing was changed");
}

async function wantsAgentUser({ agentUser }: Layout): Promise<boolean> {
  const { confirm } = await import("@clack/prompts");
  const message = `Make the user ${agentUser} too? An agent that runs as you has your keys.`;
  return answered(await confirm({ message, output: process.stderr }));
}

async function awaitBroker(layout: Layout): Promise<void> {
  const address = addressOf(new Home(layout.home));
  for (const deadline = Date.now() + START_MS; !(await isListening(address)); await sleep(100)) {
    if (Date.now() < deadline) continue;
    const log = layout.platform === "linux" ? `journalctl -u ${layout.name}` : logFileOf(layout);
    throw new WaybillError(
      "service_failed",
      `the broker does not listen on port ${address.port}; see ${log}`,
    );
  }
}

/** A remote may have relied on its owner's ssh settings or folders, which the broker's user lacks. */
function remoteWarnings({ launcher, home, brokerUser }: Layout): string[] {
  const { status, stdout, stderr } = runAction({
    run: [launcher, "remote", "check", "--home", home, "--json"],
    as: brokerUser,
  });
  if (status !== EXIT.done && status !== EXIT.refused)
    throw new WaybillError("service_failed", `${brokerUser} cannot use the home: ${stderr.trim()}`);
  const remotes: { name: string; fault: string | null }[] = JSON.parse(stdout).remotes;
  return remotes.flatMap(({ name, fault }) => (fault ? [`${name}: ${fault}`] : []));
}

function agentAdvice({ name, agentUser, home }: Layout, { stateDir }: ServiceFlags): string[] {
  const run = ["waybill", "run", ...(name === DEFAULT_NAME ? [] : ["--user", agentUser]), "--"];
  const doctor = [
    ...["waybill", "doctor", ...(name === DEFAULT_NAME && !stateDir ? [] : ["--home", home])],
    ...Object.values(new Home(home).settings.remotes).flatMap(({ url }) => ["--remote", url]),
  ];
  return [
    `Check the barrier: ${commandLine([...run, ...doctor])}`,
    `Start an agent:    ${commandLine(run)} COMMAND`,
  ];
}

async function install(options: ServiceFlags & HomeOptions & Wishes): Promise<void> {
  const layout = layoutOf(process.platform, options);
  if (needsRoot(options)) return againAsRoot("--home", resolve(options.home));
  const survey = surveyMachine(layout, options);
  if (!options.dryRun) {
    const isOpen = survey.agent && options.agent === undefined && !options.yes && hasTerminal();
    if (isOpen && !(await wantsAgentUser(layout))) survey.agent = undefined;
    await assertReady(survey);
  }
  const steps = planInstall(survey);
  if (!(await agreeTo(steps, options))) return;
  carryOut(steps);
  const warnings = remoteWarnings(layout);
  if (options.start) await awaitBroker(layout);
  const { home, launcher, brokerUser } = layout;
  const agentUser = survey.agent ? layout.agentUser : null;
  const serve = commandLine(["sudo", "-u", brokerUser, launcher, "serve", "--home", home]);
  finish(
    options,
    { home, launcher, broker_user: brokerUser, agent_user: agentUser, started: options.start, warnings },
    () =>
      [
        options.start
          ? `The broker runs as ${brokerUser}.`
          : `Installed, and not started. Start it with: ${serve}`,
        `Its home is ${printable(home)}.`,
        ...warnings.map((warning) => paint("yellow", `Warning: ${printable(warning)}`)),
        ...(agentUser
          ? agentAdvice(layout, options)
          : ["An agent that runs as you can still use your keys."]),
      ].join("\n"),
  );
}

async function uninstall(options: ServiceFlags): Promise<void> {
  const layout = layoutOf(process.platform, options);
  if (needsRoot(options)) return againAsRoot();
  const removed = installedFiles(layout);
  if (removed.length === 0)
    throw new WaybillError("name_unknown", `no service called ${layout.name} is installed`);
  const steps = planUninstall(layout, removed, hasServiceManager(layout));
  if (!(await agreeTo(steps, options))) return;
  carryOut(steps);
  const { home, brokerUser, agentUser } = layout;
  finish(options, { removed, home }, () =>
    printable(
      `Removed the service. Its home, ${home}, stays; so do the users ${brokerUser} and ${agentUser}.`,
    ),
  );
}

function addSharedOptions(command: Command): Command {
  const absolute = (path: string) => resolve(path);
  return command
    .option(
      "--name <name>",
      "the name of the service, from which its users and folders are named",
      DEFAULT_NAME,
    )
    .option(
      "--program-dir <dir>",
      "where to put a copy of the program that only root can change (default: /opt/NAME)",
      absolute,
    )
    .option("--state-dir <dir>", "where the home is moved to (default: /var/lib/NAME on Linux)", absolute)
    .option("--dry-run", "show every command and file, and change nothing")
    .option("--yes", "ask no questions");
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "run the broker at boot as a user of its own, and make another for the agent",
  examples: ["waybill service install --dry-run", "waybill service install", "waybill service uninstall"],
  define(command) {
    const installing = command
      .command("install")
      .description("install or upgrade the broker as a systemd or launchd service");
    addSharedOptions(addHomeOption(installing))
      .option("--agent <name>", "whose identity the agent's user gets (default: the home's one agent)")
      .option("--no-agent", "make no user for an agent")
      .option("--person <user>", "the OS user who may start the agent (default: you)")
      .option("--no-start", "install the files, and do not tell systemd or launchd to start the service")
      .action(install);
    addSharedOptions(
      command.command("uninstall").description("remove the service, and keep its home"),
    ).action(uninstall);
  },
};
