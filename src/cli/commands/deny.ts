import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "send work back to its agent, who keeps the claim; what was approved is withdrawn",
  examples: ['waybill deny version-flag --reason "Print the version from package.json"'],
  define(command) {
    command
      .argument("<key>", "or a branch with one open handoff")
      .requiredOption("--reason <text>", "for the agent; the chain gets only its digest")
      .option("--commit <sha>", "only if this is the commit that is staged");
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { reason: string; commit?: string }) => {
        const answer = await connect(options, "human", "agent").call("deny", {
          key,
          text: options.reason,
          commit: options.commit,
        });
        finishAnswer(options, answer, ({ decision, status }) =>
          decision === "UNCHANGED"
            ? `${printable(key)} is ${status}, and nothing of it was left to stop.`
            : status === "verified"
              ? `${printable(key)} is verified already. If it is amended and goes on, each effect needs a new approval.`
              : `Sent ${printable(key)} back. Its agent keeps the claim, and hears why. Nothing more is sent without a new approval.`,
        );
      },
    );
  },
};
