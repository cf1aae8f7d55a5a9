import { describeNotice } from "../../api/notices.ts";
import type { Notice, OperationView } from "../../api/views.ts";
import { TROUBLED_STATES } from "../../api/vocabulary.ts";
import { describeSummary } from "../../api/wording.ts";
import { waitFor } from "../../client/following.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { finishRefused } from "../answers.ts";
import { secondsArgument } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, claimTokenFor, connect } from "../connect.ts";
import { finish } from "../output.ts";

const GOOD_NEWS: Notice["kind"][] = ["executed", "verified", "answered", "amended"];

/** Exit 0 is for something that was seen to go well, never for there being nothing to wait for. */
function wentWell({ notice, state }: OperationView): boolean {
  if (TROUBLED_STATES.includes(state) || state === "closed") return false;
  if (state === "verified") return true;
  return (
    notice !== undefined && [notice, ...(notice.earlier ?? [])].every(({ kind }) => GOOD_NEWS.includes(kind))
  );
}

async function wait(key: string, options: BrokerOptions & { timeout?: number }): Promise<void> {
  const client = connect(options, "agent", "human");
  const timeoutMs = options.timeout === undefined ? undefined : options.timeout * SECOND;
  const answer = await waitFor(client, key, { claimToken: claimTokenFor(client, key), timeoutMs });
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  const { operation } = answer;
  const standing = printable(`${key} is ${operation.state}: ${describeSummary(operation)}.`);
  const news = operation.notice && describeNotice(operation.notice, key);
  if (answer.decision === "PENDING")
    return finish(options, answer, () => (news ? `${news}\n${standing}` : standing), EXIT.staged);
  finish(
    options,
    answer,
    () => `${news ?? "Nothing is pending."}\n${standing}`,
    wentWell(operation) ? EXIT.done : EXIT.refused,
  );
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
