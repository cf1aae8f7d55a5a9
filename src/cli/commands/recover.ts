import type { RecoveryStep } from "../../api/views.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { confirmed } from "../confirm.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish, say } from "../output.ts";

const STEPS: Record<RecoveryStep, string> = {
  redeliver: "offer it to its receiver again, as a new attempt",
  fence_and_redeliver: "take it from its holder, and offer it again as a new attempt",
  verify: "check its outcome again",
  request_artifact: "ask its receiver for the result, without doing the work again",
};

async function recover(
  key: string,
  options: ConnectionOptions & { yes?: boolean; dryRun?: boolean },
): Promise<void> {
  const client = connect(options, "human");
  const preview = await client.call("previewRecovery", { key });
  const { operation, step, steps_taken, obstacle = "" } = preview;
  if (step === undefined)
    return finishRefused(options, { ...refusal([reason("recovery_not_applicable", obstacle)]), key });
  if (!options.json)
    say(
      `${printable(`${key} is ${operation.state}: ${operation.summary}.`)}\nThe one step that fits: ${STEPS[step]}.`,
    );
  if (options.dryRun || !(await confirmed("Run it?", options)))
    return finish(options, preview, () => "Nothing was done.");
  finishAnswer(
    options,
    await client.call("recover", { key, step, steps_taken }),
    ({ status }) => `Done. ${printable(key)} is ${status}.`,
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "show the step that would get stuck or failed work going, and run it",
  examples: ["waybill recover version-flag", "waybill recover version-flag --yes"],
  define(command) {
    command
      .argument("<key>")
      .option("--dry-run", "show the step without running it")
      .option("--yes", "go ahead without asking");
    addBrokerOptions(command).action(recover);
  },
};
