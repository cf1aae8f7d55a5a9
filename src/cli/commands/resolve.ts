import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "clear a conflict in the work's records, and retry what could not be reached",
  examples: ['waybill resolve summary --reason "the second worker was stopped"'],
  define(command) {
    command
      .argument("<key>")
      .option("--reason <text>", "a short reason, which is kept for good in the receipts");
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { reason?: string }) => {
        const answer = await connect(options, "human").call("report", {
          key,
          event: "resolved",
          reason: options.reason,
        });
        finishAnswer(options, answer, ({ status }) => `Resolved ${printable(key)}, which is now ${status}.`);
      },
    );
  },
};
