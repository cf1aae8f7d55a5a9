import { Home } from "../../broker/home/home.ts";
import { addRemote, pushFault, removeRemote } from "../../broker/home/remote-setup.ts";
import { printable } from "../../protocol/printable.ts";
import { collect } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions, paint, table } from "../output.ts";
import { addRemoteOptions, type RemoteOptions, readRemotes, splitRemote } from "../remote-options.ts";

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
    const lines = warnings.map((warning) => paint("yellow", `Warning: ${printable(warning)}`));
    finish(options, { added: remote.name, warnings }, () =>
      [`Added ${remote.name}. A running broker uses it at once.`, ...lines].join("\n"),
    );
  }
}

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

async function check(options: RemoteFlags): Promise<void> {
  const home = enterHome(options.home);
  const remotes: { name: string; fault: string | null }[] = [];
  for (const [name, remote] of Object.entries(home.settings.remotes))
    remotes.push({ name, fault: (await pushFault(home, remote)) ?? null });
  const rows = remotes.map(({ name, fault }) => [name, fault ?? "takes the broker's pushes"].map(printable));
  const exitCode = remotes.some(({ fault }) => fault) ? EXIT.refused : EXIT.done;
  finish(options, { remotes }, () => table(rows) || "There are no remotes.", exitCode);
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "add, remove, list and check the repositories that the broker pushes to",
  examples: [
    "waybill remote add docs URL --credential-file F --branches 'agent/docs/**' --approver reviewer --home H",
    "waybill remote remove docs --home H",
  ],
  define(command) {
    const adding = command
      .command("add <name> [url]")
      .description("keep a remote and its credential in the home, and try them");
    addRemoteOptions(addHomeOption(adding))
      .option("--branches <glob>", "narrow the branches that policy allows; repeats", collect)
      .option("--approver <name>", "narrow who approves pushes to it; repeats", collect)
      .action(add);
    addHomeOption(command.command("remove <name>").description("forget a remote and its credential")).action(
      remove,
    );
    addHomeOption(command.command("list").description("list the remotes")).action(list);
    addHomeOption(command.command("check").description("ask each remote if the broker may push")).action(
      check,
    );
  },
};
