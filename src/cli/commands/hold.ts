import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "stop the broker from admitting claims and performing effects",
  examples: ["waybill hold"],
  define(command) {
    addBrokerOptions(command).action(async (options: BrokerOptions) => {
      const answer = await connect(options, "human").call("hold", {});
      finishAnswer(
        options,
        answer,
        () => "The broker is on hold: no new effect starts. Lift it with: waybill resume",
      );
    });
  },
};
