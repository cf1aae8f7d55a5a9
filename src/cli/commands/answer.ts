import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "reply to an agent's question",
  examples: ['waybill answer version-flag "Use the short form"'],
  define(command) {
    addBrokerOptions(command.argument("<key>").argument("<text>", "it stays out of the chain")).action(
      async (key: string, text: string, options: BrokerOptions) => {
        const answer = await connect(options, "human", "agent").call("answer", { key, text });
        finishAnswer(options, answer, () => `Answered ${printable(key)}.`);
      },
    );
  },
};
