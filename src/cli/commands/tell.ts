import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

async function tell(key: string, text: string, options: ConnectionOptions): Promise<void> {
  const answer = await connect(options, "human", "agent").call("tell", { key, text });
  finishAnswer(
    options,
    answer,
    () =>
      `Left for the agent of ${printable(key)}. A worker runs it again, and any other agent reads it at its next wait.`,
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "send a message to the agent that has the work; a worker runs it again",
  examples: ['waybill tell version-flag "Also mention it in the README"'],
  define(command) {
    addBrokerOptions(
      command.argument("<key>").argument("<text>", "your words, which are not written into the receipts"),
    ).action(tell);
  },
};
