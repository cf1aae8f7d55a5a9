import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

async function resume(
  options: ConnectionOptions & { registryConfirmed?: boolean; dryRun?: boolean },
): Promise<void> {
  const client = connect(options, "human");
  const { hold = null, registry_version, role } = await client.call("whoami", {});
  const going_out = hold === null || role === "agent" ? [] : (await client.call("outgoing", {})).going_out;
  if (options.dryRun) {
    const text =
      going_out.length > 0
        ? "Nothing was done. Once the hold ends:"
        : "Nothing was done, and nothing waits for a hold to end.";
    return finishAnswer(options, { decision: "UNCHANGED", going_out }, () => text);
  }
  const input = { hold, registry_confirmed: options.registryConfirmed === true };
  const answer = await client.callSigned("resume", input, registry_version);
  finishAnswer(options, answer.decision === "RECORDED" ? { ...answer, going_out } : answer, ({ decision }) =>
    decision === "UNCHANGED" ? "The broker was not on hold." : "The broker has resumed.",
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "lift a hold, and list what then goes out",
  examples: ["waybill resume", "waybill resume --registry-confirmed"],
  define(command) {
    command
      .option("--registry-confirmed", "after a restore: you have checked that no revoked key is back")
      .option("--dry-run", "only list what would go out");
    addBrokerOptions(command).action(resume);
  },
};
