import { describeEffectAnswer } from "../../api/wording.ts";
import { finishDecided } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { addParamOptions, type ParamOptions, paramsFrom } from "../param-options.ts";

async function propose(
  key: string,
  action: string,
  options: ConnectionOptions & ParamOptions,
): Promise<void> {
  const params = paramsFrom(options);
  const client = connect(options, "agent");
  const answer = await client.call("propose", {
    key,
    action,
    params,
    claim_token: claimTokenFor(client, key),
  });
  finishDecided(options, answer, () => describeEffectAnswer(answer, key));
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "ask the broker to perform a planned action other than a push",
  examples: ["waybill propose order-17 refund --param charge=ch_17 --param amount:=500"],
  define(command) {
    command.argument("<key>").argument("<action>", "the action's name in the plan, which waybill show gives");
    addBrokerOptions(addParamOptions(command)).action(propose);
  },
};
