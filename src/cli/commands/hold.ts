import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "stop the broker from admitting claims and performing effects",
  examples: ["waybill hold"],
  define(command) {
    addBrokerOptions(command).action(async (options: ConnectionOptions) => {
      const client = connect(options, "human");
      const answer = await client.call("hold", {});
      if (answer.decision === "REJECT") return finishRefused(options, answer);
      const { in_flight } = await client.call("outgoing", {});
      finishAnswer(
        options,
        { ...answer, in_flight },
        () => "The broker is on hold: no new effect starts. Lift it with: waybill resume",
      );
    });
  },
};
