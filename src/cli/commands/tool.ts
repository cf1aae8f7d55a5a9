import { Home } from "../../broker/home/home.ts";
import { secretsOf, suspendedOf } from "../../broker/home/tools.ts";
import { fullNameOf, type ServerSettings } from "../../connectors/tool/settings.ts";
import { approversFor } from "../../decide/commit/approvals.ts";
import { printable } from "../../protocol/printable.ts";
import { distinct } from "../../protocol/values.ts";
import { collect } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions, table } from "../output.ts";
import { homeFlagFor } from "../run/notices.ts";
import { refuseInsideWall } from "../run/places.ts";
import { acceptTools } from "../tool/accept.ts";
import { addServerOptions, readSecrets, settingsFrom, type ToolServerOptions } from "../tool/options.ts";

type ToolFlags = HomeOptions & OutputOptions;

const setUp = () => import("../../broker/home/tool-setup.ts");

function viewOf(home: Home, server: string, settings: ServerSettings) {
  const { kind, command, url, hosts = [], readable = [], writable = [], agents, approvers } = settings;
  const suspended = suspendedOf(home, server);
  const tools = settings.tools.map((tool) => ({
    name: fullNameOf(server, settings, tool),
    is_read: tool.is_read,
    is_suspended: suspended.includes(tool.name),
  }));
  return { name: server, kind, command, url, hosts, readable, writable, agents, approvers, tools };
}

function describeServer(
  view: ReturnType<typeof viewOf>,
  home: string,
  hinted: readonly string[] = [],
  usualApprovers: readonly string[] = [],
): string {
  const { name, command, url, hosts, readable, writable, agents, approvers, tools } = view;
  const stateOf = (tool: (typeof tools)[number]) => {
    if (tool.is_suspended)
      return `suspended, since it has changed; run: waybill tool update ${name}${homeFlagFor(home)}`;
    if (tool.is_read) return "a read";
    return `needs approval${hinted.includes(tool.name) ? " (the server says that it only reads)" : ""}`;
  };
  const sandbox = [
    ["runs in", `a sandbox; to allow it more: waybill tool update ${name}${homeFlagFor(home)} OPTION`],
    ["reaches", `${hosts.join(" ") || "no host"} (--allow-host)`],
    [
      "reads",
      `${readable.length > 0 ? `${readable.join(" ")}, and ` : ""}its programs and the system's files, but no ${readable.length + writable.length > 0 ? "other " : ""}personal files (--allow-read)`,
    ],
    [
      "changes",
      `${writable.length > 0 ? `${writable.join(" ")}, and` : "only"} its own folder (--allow-write)`,
    ],
  ];
  const rows = [
    ...tools.map((tool) => [tool.name, stateOf(tool)]),
    ["called by", agents?.join(" ") ?? "every agent"],
    [
      "approved by",
      (approvers ?? usualApprovers).join(" ") || "whoever may approve the calling agent's work",
    ],
    ...(command ? sandbox : []),
  ];
  const lines = table(rows.filter(([, value]) => value).map((row) => row.map(printable)));
  return `${printable(`${name}: ${url ?? command?.join(" ")}`)}\n${lines.replace(/^/gm, "  ")}`;
}

async function keep(
  name: string,
  words: string[],
  options: ToolFlags & ToolServerOptions,
  isNew: boolean,
): Promise<void> {
  refuseInsideWall("tool");
  const { assertNameFree, forgetFolder, keepServer, requireServer, tryServer } = await setUp();
  const { admitAgents, checkNames, inLedger } = await import("../tool/admit.ts");
  const { endOutgrownGrants, refuseStaleCalls } = await import("../tool/lapse.ts");
  // The operator's own files and folder come first, since under sudo the rest is done as the broker's user.
  const seen = new Home(options.home);
  if (isNew) assertNameFree(seen, name);
  const before = isNew ? undefined : requireServer(seen, name);
  const given = readSecrets(options);
  const secrets = given?.secrets ?? (before ? secretsOf(seen, before) : {});
  const wanted = settingsFrom(words, options, secrets, before);
  if (given) wanted.secret_sources = distinct([...(wanted.secret_sources ?? []), ...given.sources]);
  const home = enterHome(seen.dir);
  await inLedger(home, async (broker) => {
    const agents = await checkNames(broker, wanted);
    const isCommand = wanted.kind === "command";
    const notes: string[] = [];
    const accept = async () => {
      const { settings, listed } = await tryServer(home, name, wanted, secrets);
      const kept =
        words.length === 0 || !before?.tools[0]?.description.startsWith("Runs ")
          ? before?.tools[0]?.description
          : undefined;
      for (const tool of isCommand ? listed : [])
        tool.description = options.description ?? kept ?? tool.description;
      const tools = await acceptTools(name, listed, before?.tools, { ...options, isCommand });
      if (before) notes.push(...(await endOutgrownGrants(broker, name, before, { ...settings, tools })));
      keepServer(home, name, { ...settings, tools }, given?.secrets);
      return listed.filter(({ hintsRead }) => hintsRead).map((tool) => fullNameOf(name, settings, tool));
    };
    const hinted = await accept().catch((error) => {
      if (isNew && !home.settings.tools?.[name]) forgetFolder(home, name);
      throw error;
    });
    const view = viewOf(home, name, requireServer(home, name));
    if (before) notes.push(...(await refuseStaleCalls(broker, name)));
    if (view.tools.some(({ is_read }) => !is_read)) notes.push(...(await admitAgents(broker, name, agents)));
    const copied =
      given?.sources.map(
        (file) => `The broker has its own copy of the secrets now. You can delete ${file}.`,
      ) ?? [];
    const { registry } = await broker.membership.current();
    const approvers = distinct(
      agents.flatMap((agent) => approversFor(registry, agent, [registry.policyFor(agent)])),
    );
    finish(options, { [isNew ? "added" : "updated"]: name, ...view, notes }, () =>
      [
        describeServer(view, options.home, hinted, approvers),
        ...[...notes, ...copied].map(printable),
        `${isNew ? "Added" : "Updated"} ${name}. The broker needs no restart.`,
      ].join("\n"),
    );
  });
}

async function remove(name: string, options: ToolFlags): Promise<void> {
  refuseInsideWall("tool");
  const home = enterHome(options.home);
  (await setUp()).removeServer(home, name);
  const [{ inLedger }, { refuseStaleCalls }] = [
    await import("../tool/admit.ts"),
    await import("../tool/lapse.ts"),
  ];
  const notes = await inLedger(home, (broker) => refuseStaleCalls(broker, name));
  finish(options, { removed: name, notes }, () =>
    [`Removed ${name}, its secrets and its folder. No more calls go to it.`, ...notes]
      .map(printable)
      .join("\n"),
  );
}

function list(options: ToolFlags): void {
  const home = new Home(options.home);
  const servers = Object.entries(home.settings.tools ?? {}).map(([name, settings]) =>
    viewOf(home, name, settings),
  );
  finish(
    options,
    { servers },
    () => servers.map((view) => describeServer(view, options.home)).join("\n") || "There are no tools.",
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "let agents use an MCP server or a command through the broker",
  examples: [
    "waybill tool add mail --env-file ~/mail.env --allow-host mail.example.com -- npx some-mail-server@1.2.3",
    "waybill tool add tickets --url https://example.com/mcp --credential-file F --read search",
    "waybill tool add deploy --env-file ~/prod.env --command -- /opt/ops/deploy --env '{target:staging|production}'",
    "waybill tool update mail",
  ],
  define(command) {
    const adding = command
      .command("add <name> [program...]")
      .description("add an MCP server or a command; the broker tests it, and keeps its secrets");
    addServerOptions(addHomeOption(adding)).action((name, words, options) =>
      keep(name, words, options, true),
    );
    const updating = command
      .command("update <name> [program...]")
      .description("review and accept changes to a tool; an option that you give replaces its earlier value");
    addServerOptions(addHomeOption(updating))
      .option(
        "--write <tool>",
        "a tool that was marked with --read, and is to need approval after all; can be repeated",
        collect,
      )
      .action((name, words, options) => keep(name, words, options, false));
    addHomeOption(
      command.command("remove <name>").description("remove a tool, and delete its secrets and its folder"),
    )
      .option("--yes", "has no effect, since this command asks no questions")
      .action(remove);
    addHomeOption(command.command("list").description("list the tools, and any that are suspended")).action(
      list,
    );
  },
};
