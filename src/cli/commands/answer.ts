import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "reply to an agent's question",
  examples: ['waybill answer version-flag "Use the short form"'],
  define(command) {
    command
      .argument("<key>")
      .argument("<text>", "your words, which are not written into the receipts")
      .option(
        "--question <id>",
        "the number of the question that you are answering, which waybill show gives",
        wholeNumber(0, Number.MAX_SAFE_INTEGER),
      );
    addBrokerOptions(command).action(
      async (key: string, text: string, options: ConnectionOptions & { question?: number }) => {
        const { question } = options;
        const answer = await connect(options, "human", "agent").call("answer", { key, text, question });
        finishAnswer(options, answer, () => `Answered ${printable(key)}.`);
      },
    );
  },
};
