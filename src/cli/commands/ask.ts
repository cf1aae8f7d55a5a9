import { isUnderWorker, WORKER_WAITS } from "../../mcp/under-worker.ts";
import { finishAnswer, pasteable } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "agent",
  summary: "ask a person a question; the work then waits for their answer",
  examples: ['waybill ask version-flag "May I change README.md too?"'],
  define(command) {
    command
      .argument("<key>")
      .argument("<text>", "your words, which are not written into the receipts")
      .option("--to <name>", "whom to ask (default: the sender)");
    addBrokerOptions(command).action(
      async (key: string, text: string, options: ConnectionOptions & { to?: string }) => {
        const client = connect(options, "agent");
        const answer = await client.call("ask", {
          key,
          text,
          to: options.to,
          claim_token: claimTokenFor(client, key),
        });
        const next = isUnderWorker() ? WORKER_WAITS : `The reply comes with: waybill wait ${pasteable(key)}`;
        finishAnswer(options, answer, () => `Asked. ${next}`);
      },
    );
  },
};
