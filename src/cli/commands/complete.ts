import { encodeFiles } from "../../client/send.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer, pasteable } from "../answers.ts";
import { collect, readAttachment } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "agent",
  summary: "report that the work is done, so that the broker checks its result",
  examples: ["waybill complete summary --attach summary.md", "waybill complete version-flag --no-change"],
  define(command) {
    command
      .argument("<key>")
      .option("--attach <file>", "hand in a file; can be repeated", collect)
      .option("--no-change", "report that nothing needed doing, which the sender then confirms");
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { attach?: string[]; change: boolean }) => {
        const client = connect(options, "agent");
        const files = encodeFiles(options.attach?.map(readAttachment) ?? []);
        const answer = await client.call("complete", {
          key,
          files,
          no_change: !options.change,
          claim_token: claimTokenFor(client, key),
        });
        finishAnswer(options, answer, ({ status }) =>
          status === "verified"
            ? `${printable(key)} is verified.`
            : `Reported complete, and not verified yet. The verdict comes with: waybill wait ${pasteable(key)}`,
        );
      },
    );
  },
};
