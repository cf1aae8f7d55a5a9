import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "lift a hold",
  examples: ["waybill resume", "waybill resume --registry-confirmed"],
  define(command) {
    command.option("--registry-confirmed", "after a restore: you have checked that no revoked key is back");
    addBrokerOptions(command).action(async (options: BrokerOptions & { registryConfirmed?: boolean }) => {
      const client = connect(options, "human");
      const { hold = null, registry_version } = await client.call("whoami", {});
      const input = { hold, registry_confirmed: options.registryConfirmed === true };
      const answer = await client.callSigned("resume", input, registry_version);
      finishAnswer(options, answer, ({ decision }) =>
        decision === "UNCHANGED" ? "The broker was not on hold." : "The broker has resumed.",
      );
    });
  },
};
