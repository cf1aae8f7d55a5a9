import { GIT_PUSH } from "../../api/effect-types.ts";
import { describeWaitNews } from "../../api/notices.ts";
import { nameOfWork } from "../../api/ticketless-text.ts";
import { describeSummary, howToWithdraw } from "../../api/wording.ts";
import { tryGit } from "../../client/git.ts";
import { relinkSubmodules } from "../../client/submodules.ts";
import { trackLanding } from "../../client/tracking-ref.ts";
import { waitFor } from "../../client/waiting.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { finishDecided, finishRefused } from "../answers.ts";
import { secondsArgument } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";

async function checkedOutBranch(): Promise<string> {
  const branch = (await tryGit(process.cwd(), ["branch", "--show-current"])).stdout.trim();
  if (branch) return branch;
  throw new WaybillError("bad_option", "no branch is checked out here, so name a key or a branch");
}

async function wait(
  name: string | undefined,
  options: ConnectionOptions & { timeout?: number },
): Promise<void> {
  const client = connect(options, "agent", "human");
  // A branch may get another handoff during the wait, which is for the one that it has now.
  const { operation_id: key } = await client.call("show", { key: name ?? (await checkedOutBranch()) });
  const timeoutMs = options.timeout === undefined ? undefined : options.timeout * SECOND;
  const claimToken = claimTokenFor(client, key);
  const answer = await waitFor(client, key, { claimToken, timeoutMs });
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  const { operation } = answer;
  const { brief } = await client.call("show", { key });
  const effects = answer.result === "done" ? brief?.effects : [];
  // It fails where git's config is read-only, and the answer stands.
  if (brief && claimToken)
    await relinkSubmodules(client.url, process.cwd(), brief, claimToken).catch(() => {});
  const landed = effects?.findLast(({ type, state }) => type === GIT_PUSH && state === "executed");
  if (landed?.pins) await trackLanding(process.cwd(), key, landed.pins);
  const standing = printable(
    `${nameOfWork(operation)} is ${operation.state}: ${describeSummary(operation)}.`,
  );
  // What has been sent cannot be withdrawn.
  const withdrawal = operation.staged && operation.cause !== "effect_unknown" ? [howToWithdraw(key)] : [];
  finishDecided(options, answer, () => [...describeWaitNews(answer), standing, ...withdrawal].join("\n"));
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "wait until a staged push, a question or a check of the result is settled",
  examples: ["waybill wait", "waybill wait version-flag --timeout 10m"],
  define(command) {
    command
      .argument("[key]", "the work's key, or its branch (default: the branch that is checked out)")
      .option("--timeout <duration>", "stop waiting after this long, and exit with 3", secondsArgument);
    addBrokerOptions(command).action(wait);
  },
};
