import { readFileSync } from "node:fs";
import { Argument } from "commander";
import { answerHook, type HookInput } from "../../integrations/claude-code/hook.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { CommandSpec } from "../command.ts";
import type { ConnectionOptions } from "../connect.ts";
import { say } from "../output.ts";

function readInput(): HookInput {
  try {
    const input = JSON.parse(readFileSync(0, "utf8"));
    if (typeof input?.hook_event_name === "string" && typeof input.cwd === "string") return input;
    throw new Error("it lacks hook_event_name or cwd");
  } catch (cause) {
    const message = `standard input is not a hook's event: ${messageOf(cause)}`;
    throw new WaybillError("request_malformed", message, { cause });
  }
}

async function hook(_runtime: string, options: ConnectionOptions): Promise<void> {
  const connect = async () => (await import("../connect.ts")).connect(options, "agent");
  const answer = await answerHook(readInput(), connect);
  if (answer) say(JSON.stringify(answer));
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "handle an event from an agent's hook; waybill connect sets this up",
  examples: ["waybill hook claude-code < event.json"],
  define(command) {
    // Declared here, since the module of the usual options loads the client.
    command
      .addArgument(new Argument("<runtime>").choices(["claude-code"]))
      .option("--as <file>", "the agent's identity")
      .option("--url <url>", "the broker's address")
      .action(hook);
  },
};
