import { existsSync, realpathSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { Argument } from "commander";
import type { WaybillCommand } from "../../integrations/connect-files.ts";
import { findIdentityFile } from "../../node/identity.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect, urlOf } from "../connect.ts";
import { finish } from "../output.ts";

interface ConnectFlags extends ConnectionOptions {
  dir: string;
  undo?: boolean;
}

const RUNTIMES = {
  "claude-code": {
    name: "Claude Code",
    where: "here",
    load: async () => (await import("../../integrations/claude-code/settings.ts")).connectClaudeCode,
  },
  codex: {
    name: "Codex",
    where: "in any project",
    load: async () => (await import("../../integrations/codex.ts")).connectCodex,
  },
  opencode: {
    name: "opencode",
    where: "in any project",
    load: async () => (await import("../../integrations/opencode.ts")).connectOpencode,
  },
};

/** The plain name outlasts an upgrade of Node, but only a lasting installation has it on the path. */
function thisProgram(): WaybillCommand["program"] {
  const script = realpathSync(process.argv[1] ?? "");
  const found = (process.env.PATH ?? "")
    .split(delimiter)
    .map((dir) => join(dir, "waybill"))
    .find(existsSync);
  const isInstalled =
    found !== undefined && realpathSync(found) === script && !found.includes("node_modules");
  return isInstalled ? ["waybill"] : [process.execPath, script];
}

async function launchFor(options: ConnectFlags): Promise<WaybillCommand> {
  const { requireAgent } = await import("../../mcp/local-tools.ts");
  requireAgent(connect(options, "agent"));
  const url = urlOf(options);
  const identity = resolve(findIdentityFile(options.as, ["agent"]));
  return {
    program: thisProgram(),
    options: ["--as", identity, ...(url === undefined ? [] : ["--url", url])],
  };
}

async function connectRuntime(runtime: keyof typeof RUNTIMES, options: ConnectFlags): Promise<void> {
  if (!existsSync(options.dir)) throw new WaybillError("bad_option", `there is no folder ${options.dir}`);
  const { name, where, load } = RUNTIMES[runtime];
  const changed = await (await load())(
    options.undo ? undefined : await launchFor(options),
    realpathSync(options.dir),
  );
  const next = options.undo
    ? `Waybill is out of ${name}'s settings.`
    : `${name} has Waybill's tools ${where}, from its next start. Take them out again with --undo.`;
  finish(options, { changed }, () =>
    [...changed.map((file) => `Changed ${printable(file)}`), next].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "add Waybill's tools and hooks to an agent's settings",
  examples: ["waybill connect claude-code --as builder.json", "waybill connect codex --undo"],
  define(command) {
    command
      .addArgument(new Argument("<runtime>").choices(Object.keys(RUNTIMES)))
      .option("--dir <dir>", "for Claude Code: the project's folder", ".")
      .option("--undo", "remove Waybill's tools and hooks, and leave the other settings as they are");
    addBrokerOptions(command).action(connectRuntime);
  },
};
