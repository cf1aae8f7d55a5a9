import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "end work for good, with whatever was passed on from it",
  examples: ["waybill cancel version-flag --reason superseded"],
  define(command) {
    command
      .argument("<key>", "or a branch with one open handoff")
      .option("--reason <text>", "a few words, which go into the chain");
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
