import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "take a claim from its holder, and deliver the work again",
  examples: ["waybill release version-flag --force"],
  define(command) {
    command.argument("<key>").option("--force", "release it even if the claim is less than a day old");
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { force?: boolean }) => {
        const answer = await connect(options, "human").call("release", { key, force: options.force });
        finishAnswer(
          options,
          answer,
          () =>
            `Released ${printable(key)}. Its holder's token no longer works, and it can be claimed again.`,
        );
      },
    );
  },
};
