import { resumeCommand } from "../../api/wording.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "stop the broker from admitting claims and performing effects, or pause one agent",
  examples: ["waybill hold", "waybill hold --agent builder"],
  define(command) {
    command.option("--agent <name>", "pause only this agent, and the work that it passes on");
    addBrokerOptions(command).action(async (options: ConnectionOptions & { agent?: string }) => {
      const { agent } = options;
      const client = connect(options, "human");
      const answer = await client.call("hold", { agent });
      if (answer.decision === "REJECT") return finishRefused(options, answer);
      const { in_flight } = await client.call("outgoing", { agent });
      finishAnswer(options, { ...answer, in_flight }, () =>
        agent === undefined
          ? "The broker is on hold: no new effect starts. Lift it with: waybill resume"
          : `${agent} is paused: nothing new of its work is claimed or sent. Let it go on with: ${resumeCommand({ agent })}`,
      );
    });
  },
};
