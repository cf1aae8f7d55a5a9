import { describeFeedback } from "../../api/feedback-text.ts";
import { finishRefused } from "../answers.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

async function feedback(key: string, options: ConnectionOptions): Promise<void> {
  const answer = await connect(options, "agent", "human").call("feedback", { key });
  if (answer.decision === "REJECT") finishRefused(options, answer);
  else finish(options, answer, () => describeFeedback(answer), answer.failing ? EXIT.refused : EXIT.done);
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "read the checks, failing logs and comments of the handoff's pull request",
  examples: ["waybill feedback version-flag"],
  define(command) {
    addBrokerOptions(command.argument("<key>")).action(feedback);
  },
};
