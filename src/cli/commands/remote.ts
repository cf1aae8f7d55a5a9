import { checkForge, forgeFault } from "../../broker/home/forge-check.ts";
import { Home } from "../../broker/home/home.ts";
import { changeRemotes, requireRemoteSettings, sharersOf } from "../../broker/home/remote-change.ts";
import { addRemote, pushFault, removeRemote } from "../../broker/home/remote-setup.ts";
import type { RemoteSettings } from "../../broker/home/settings.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { collect } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions, paint, table } from "../output.ts";
import { addRemoteOptions, type RemoteOptions, readRemotes, splitRemote } from "../remote-options.ts";
import { homeFlagFor } from "../run/notices.ts";

type RemoteFlags = HomeOptions & OutputOptions;

async function add(
  name: string,
  url: string | undefined,
  options: RemoteFlags & RemoteOptions & { branches?: string[]; approver?: string[] },
): Promise<void> {
  const remotes = readRemotes([url === undefined ? splitRemote(name) : { name, url }], options);
  const home = enterHome(options.home);
  for (const remote of remotes) {
    const warnings = await addRemote(home, {
      ...remote,
      branches: options.branches,
      approvers: options.approver,
    });
    finish(options, { added: remote.name, warnings }, () =>
      [`Added ${remote.name}. The broker needs no restart.`, ...warnings.map(warningLine)].join("\n"),
    );
  }
}

interface SetFlags extends RemoteFlags, RemoteOptions {
  branches?: string[] | false;
  approver?: string[] | false;
  shared?: boolean;
}

async function set(named: string[], options: SetFlags): Promise<void> {
  const { credentialFile, knownHostsFile, caFile, githubApp, githubApi, forgeApi, branches, approver } =
    options;
  const given = [credentialFile, knownHostsFile, caFile, githubApp, githubApi, forgeApi, branches, approver];
  if (given.every((value) => value === undefined))
    throw new WaybillError(
      "bad_option",
      "say what to change, such as --credential-file FILE or --approver NAME",
    );
  const outside = new Home(options.home);
  const sharers = sharersOf(outside, named);
  const names = [...new Set(named), ...(options.shared ? sharers : [])];
  const places = names.map((name) => ({ name, url: requireRemoteSettings(outside, name).url }));
  const changes = readRemotes(places, options).map((remote) => ({
    ...remote,
    branches: branches === false ? null : branches,
    approvers: approver === false ? null : approver,
  }));
  const warnings = await changeRemotes(enterHome(options.home), changes);
  const left = credentialFile ? sharers.filter((name) => !names.includes(name)) : [];
  if (left.length > 0) {
    const command = `waybill remote set ${left.join(" ")} --credential-file FILE${homeFlagFor(options.home)}`;
    warnings.push(
      `the old credential is still used by ${left.join(", ")}. To replace it there too: ${command}`,
    );
  }
  finish(options, { changed: names, warnings }, () =>
    [
      `Changed ${names.join(", ")}. A running broker goes by that at once.`,
      ...warnings.map(warningLine),
    ].join("\n"),
  );
}

const warningLine = (warning: string) => paint("yellow", `Warning: ${printable(warning)}`);

function remove(name: string, options: RemoteFlags): void {
  removeRemote(enterHome(options.home), name);
  finish(
    options,
    { removed: name },
    () => `Removed ${printable(name)} and its credential. Nothing more is pushed there.`,
  );
}

function list(options: RemoteFlags): void {
  const remotes = Object.entries(new Home(options.home).settings.remotes).map(
    ([name, { url, branches, approvers }]) => ({ name, url, branches, approvers }),
  );
  const rows = remotes.map(({ name, url, branches, approvers }) =>
    [name, url, branches?.join(" ") ?? "by policy", approvers?.join(" ") ?? "by policy"].map(printable),
  );
  finish(options, { remotes }, () => table([["NAME", "URL", "BRANCHES", "APPROVERS"], ...rows]));
}

async function checkOne(home: Home, name: string, remote: RemoteSettings) {
  const fault = await pushFault(home, remote);
  const atForge = await checkForge(home, remote);
  const { forge = null, missing, untried } = atForge;
  const forgesFault = forgeFault(remote, atForge);
  const lines = [
    fault ?? "takes the broker's pushes",
    forgesFault ??
      (forge
        ? `takes its pull requests, at ${forge}`
        : "has no pull requests: that takes a token for GitHub or Gitea"),
    ...untried.map(
      (permission) => `needs "${permission}" for a push that changes CI, which alone can try that`,
    ),
  ];
  return { name, fault: fault ?? forgesFault ?? null, forge, missing, untried, lines };
}

async function check(options: RemoteFlags): Promise<void> {
  const home = enterHome(options.home);
  const checked: Awaited<ReturnType<typeof checkOne>>[] = [];
  for (const [name, remote] of Object.entries(home.settings.remotes))
    checked.push(await checkOne(home, name, remote));
  const rows = checked.flatMap(({ name, lines }) =>
    lines.map((line, index) => [index ? "" : name, line].map(printable)),
  );
  const remotes = checked.map(({ lines: _, ...found }) => found);
  const exitCode = remotes.some(({ fault }) => fault) ? EXIT.refused : EXIT.done;
  finish(options, { remotes }, () => table(rows) || "There are no remotes.", exitCode);
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "add, change, remove, list and check the repositories that the broker pushes to",
  examples: [
    "waybill remote add docs URL --credential-file F --branches 'agent/docs/**' --approver reviewer --home H",
    "waybill remote set docs --shared --credential-file F --home H",
    "waybill remote remove docs --home H",
  ],
  define(command) {
    const adding = command
      .command("add <name> [url]")
      .description("add a repository and its credential, and check that the broker can push to it");
    addRemoteOptions(addHomeOption(adding))
      .option(
        "--branches <glob>",
        "allow pushes only to matching branches, among those that the policy allows; can be repeated",
        collect,
      )
      .option(
        "--approver <name>",
        "let only this person, among the policy's approvers, approve pushes to it; can be repeated",
        collect,
      )
      .action(add);
    const setting = command
      .command("set <names...>")
      .description(
        "change remotes' credentials, API address, branches or approvers; nothing changes unless all of it works",
      );
    const replacing = (value: string, earlier: string[] | false | undefined) => collect(value, earlier || []);
    addRemoteOptions(addHomeOption(setting))
      .option("--shared", "also change every remote that has the same credential as these")
      .option(
        "--branches <glob>",
        "replace the patterns for the branches that may be pushed to; can be repeated",
        replacing,
      )
      .option("--no-branches", "allow every branch that the policy allows")
      .option(
        "--approver <name>",
        "replace the list of people who approve pushes to it; can be repeated",
        replacing,
      )
      .option("--no-approver", "let anybody approve whom the policy allows to")
      .action(set);
    addHomeOption(
      command
        .command("remove <name>")
        .description("remove a remote, and delete the broker's copy of its credential"),
    ).action(remove);
    addHomeOption(command.command("list").description("list the remotes")).action(list);
    addHomeOption(
      command.command("check").description("try every permission that the broker needs at each remote"),
    ).action(check);
  },
};
