import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "cancel work for good, with any work that was passed on from it",
  examples: ["waybill cancel version-flag --reason superseded"],
  define(command) {
    command
      .argument("<key>", "the work's key, or its branch if that has only one open handoff")
      .option("--reason <text>", "a short reason, which is kept for good in the receipts");
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { reason?: string }) => {
        const answer = await connect(options, "human", "agent").call("cancel", {
          key,
          reason: options.reason,
        });
        finishAnswer(options, answer, ({ decision, status }) =>
          status === "verified"
            ? `${printable(key)} is verified and stays so; ${decision === "RECORDED" ? "the work passed on from it is cancelled" : "nothing of it was left to stop"}.`
            : `${printable(key)} is cancelled.`,
        );
      },
    );
  },
};
