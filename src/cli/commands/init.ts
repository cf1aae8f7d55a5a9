import { assertVacant, type FoundedHome, foundHome, type HomePlan } from "../../broker/home/init.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { pasteable } from "../answers.ts";
import { collect } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { hasTerminal } from "../confirm.ts";
import { passphraseFor } from "../enrolment.ts";
import { addHomeOption, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions, paint, table } from "../output.ts";
import {
  addRemoteOptions,
  type RemoteOptions,
  readRemotes,
  splitRemote,
  webUrlArgument,
} from "../remote-options.ts";
import { homeFlagFor } from "../run/notices.ts";

interface InitFlags extends HomeOptions, RemoteOptions, OutputOptions {
  remote?: string[];
  agent?: string[];
  human?: string[];
  database?: string;
  url?: string;
  yes?: boolean;
}

const guide = () => import("../guided-init.ts");

async function planFrom(options: InitFlags): Promise<HomePlan> {
  const { home: dir, remote = [], agent: agents = [], human = [], database, url, yes } = options;
  assertVacant(dir);
  if (!yes && !hasTerminal())
    throw new WaybillError(
      "bad_option",
      "the guided set-up needs a terminal; give the options and --yes instead",
    );
  const given = { remotes: readRemotes(remote.map(splitRemote), options), agents, humans: human };
  const party = yes ? given : await (await guide()).askForTheRest(given, options);
  if (party.humans.length === 0)
    throw new WaybillError("bad_option", "name at least one person with --human; the first is the operator");
  const humans: HomePlan["humans"] = [];
  for (const name of party.humans) humans.push({ name, passphrase: await passphraseFor(name, "human") });
  return { ...party, dir, humans, database, url };
}

function nextSteps({ home, identities }: FoundedHome, dir: string, isLoggedIn: boolean): string[] {
  const [person, agent] = ["operator", "agent"].map((role) => identities.find((each) => each.role === role));
  const [remote] = Object.keys(home.settings.remotes);
  const steps = [
    person && !isLoggedIn && [`waybill login ${pasteable(person.file)}`, `act as ${person.name}`],
    [`waybill run${printable(homeFlagFor(dir))} claude`, "in your checkout, start an agent behind the wall"],
    [`waybill service install --home ${pasteable(dir)}`, "or run the broker, apart from the agent"],
    agent && [
      `waybill send ${agent.name} "A first task"${remote ? ` --push ${remote}:agent/first --paths '**'` : ""}`,
      "hand over work",
    ],
  ];
  return steps.flatMap((step) => (step ? [`  ${step[0]}  ${paint("dim", `# ${step[1]}`)}`] : []));
}

async function init(options: InitFlags): Promise<void> {
  const plan = await planFrom(options);
  const founded = await foundHome(plan);
  const { home, identities, warnings } = founded;
  const isLoggedIn = !options.yes && (await (await guide()).offerLogin(founded));
  const mayStart = !options.yes && (await (await guide()).offerGrant(founded, plan.humans[0]?.passphrase));
  finish(options, { home: home.dir, broker: home.settings.broker, identities, warnings }, () =>
    [
      `Made a broker's home in ${printable(options.home)}.`,
      ...warnings.map((warning) => paint("yellow", `Warning: ${printable(warning)}`)),
      "",
      "Each identity is for its owner alone, who runs waybill login on it:",
      table(identities.map(({ name, role, file }) => [`  ${name}`, role, printable(file)])),
      "",
      "Next:",
      ...nextSteps(founded, options.home, isLoggedIn),
      ...(mayStart ? ['Or the agent begins by itself, with: waybill start "PURPOSE" --clone DIR'] : []),
      "",
      `To try it without a service: waybill serve --home ${pasteable(options.home)}`,
      "The barrier holds only if the agent cannot read this home and has no credential; waybill doctor tells.",
    ].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "make a broker's home, with its keys, policy and identities",
  examples: [
    "waybill init",
    "waybill init --home H --remote origin=URL --credential-file F --agent builder --human owner --yes",
  ],
  define(command) {
    addHomeOption(command).option(
      "--remote <name=url>",
      "a repository that the broker pushes to; can be repeated",
      collect,
    );
    addRemoteOptions(command)
      .option("--agent <name>", "an agent; can be repeated", collect)
      .option("--human <name>", "a person, of whom the first is the operator; can be repeated", collect)
      .option("--database <url>", "keep the ledger in PostgreSQL (default: SQLite, in the home)")
      .option("--url <url>", "the broker's address, as the identities will know it", webUrlArgument)
      .option("--yes", "ask no questions")
      .action(init);
  },
};
