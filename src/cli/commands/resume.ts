import { resumeCommand } from "../../api/wording.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

async function resume(
  options: ConnectionOptions & { agent?: string; registryConfirmed?: boolean; dryRun?: boolean },
): Promise<void> {
  const client = connect(options, "human");
  const { agent } = options;
  const { hold: whole, pauses = [], registry_version, role } = await client.call("whoami", {});
  const hold = (agent === undefined ? whole : pauses.find((each) => each.agent === agent)?.id) ?? null;
  const going_out =
    hold === null || role === "agent" ? [] : (await client.call("outgoing", { agent })).going_out;
  const noun = agent === undefined ? "hold" : "pause";
  if (options.dryRun) {
    const text =
      going_out.length > 0
        ? `Nothing was done. Once the ${noun} ends:`
        : `Nothing was done, and nothing waits for a ${noun} to end.`;
    return finishAnswer(options, { decision: "UNCHANGED", going_out }, () => text);
  }
  const input = { agent, hold, registry_confirmed: options.registryConfirmed === true };
  const answer = await client.callSigned("resume", input, registry_version);
  const [unchanged, done] =
    agent === undefined
      ? ["The broker was not on hold.", "The broker has resumed."]
      : [`${agent} was not paused.`, `${agent} is no longer paused.`];
  const stillStopped =
    agent === undefined
      ? pauses.map((each) => `${each.agent} is still paused. Let it go on with: ${resumeCommand(each)}`)
      : whole === undefined
        ? []
        : ["The whole broker is still on hold. Lift that with: waybill resume"];
  finishAnswer(options, answer.decision === "RECORDED" ? { ...answer, going_out } : answer, ({ decision }) =>
    [decision === "UNCHANGED" ? unchanged : done, ...stillStopped].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "lift a hold or resume a paused agent, and list what then goes out",
  examples: ["waybill resume", "waybill resume --agent builder", "waybill resume --registry-confirmed"],
  define(command) {
    command
      .option("--agent <name>", "end the pause of this agent")
      .option(
        "--registry-confirmed",
        "after a restore: confirm that you have checked that no revoked key has come back",
      )
      .option("--dry-run", "list what would be sent, and keep the hold");
    addBrokerOptions(command).action(resume);
  },
};
