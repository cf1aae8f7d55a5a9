import { describeWaitNews } from "../../api/notices.ts";
import { describeSummary, howToWithdraw } from "../../api/wording.ts";
import { waitFor } from "../../client/waiting.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { finishDecided, finishRefused } from "../answers.ts";
import { secondsArgument } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, claimTokenFor, connect } from "../connect.ts";

async function wait(key: string, options: BrokerOptions & { timeout?: number }): Promise<void> {
  const client = connect(options, "agent", "human");
  const timeoutMs = options.timeout === undefined ? undefined : options.timeout * SECOND;
  const answer = await waitFor(client, key, { claimToken: claimTokenFor(client, key), timeoutMs });
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  const { operation } = answer;
  const standing = printable(`${key} is ${operation.state}: ${describeSummary(operation)}.`);
  const withdrawal = operation.staged ? [howToWithdraw(key)] : [];
  finishDecided(options, answer, () => [...describeWaitNews(answer), standing, ...withdrawal].join("\n"));
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "wait for the end of a staged push, a question or a verification",
  examples: ["waybill wait version-flag", "waybill wait version-flag --timeout 10m"],
  define(command) {
    command
      .argument("<key>")
      .option("--timeout <duration>", "then exit 3 if it is still pending", secondsArgument);
    addBrokerOptions(command).action(wait);
  },
};
