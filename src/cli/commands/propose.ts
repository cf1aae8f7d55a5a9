import { InvalidArgumentError } from "commander";
import { describeEffectAnswer } from "../../api/wording.ts";
import { readJson } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { isObject } from "../../protocol/values.ts";
import { finishDecided } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";

type Param = [name: string, value: unknown];

function paramArgument(text: string, earlier: Param[] = []): Param[] {
  const [, name, isJson, value = ""] = /^([^:=]+)(:?)=(.*)$/s.exec(text) ?? [];
  if (name === undefined)
    throw new InvalidArgumentError("Expected NAME=TEXT, or NAME:=JSON for a number, list or object.");
  try {
    return [...earlier, [name, isJson ? parseJson(value) : value]];
  } catch (error) {
    throw new InvalidArgumentError(`After := comes JSON, and ${messageOf(error)}.`);
  }
}

async function propose(
  key: string,
  action: string,
  options: ConnectionOptions & { param?: Param[]; params?: string },
): Promise<void> {
  const fromFile = options.params === undefined ? {} : readJson(options.params, "the params");
  if (!isObject(fromFile)) throw new WaybillError("bad_option", `${options.params} must hold a JSON object`);
  const client = connect(options, "agent");
  const params = { ...fromFile, ...Object.fromEntries(options.param ?? []) };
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
  summary: "propose a planned effect that is not a push",
  examples: ["waybill propose order-17 refund --param charge=ch_17 --param amount:=500"],
  define(command) {
    command
      .argument("<key>")
      .argument("<action>", "its name in the plan")
      .option("--param <name=text>", "a parameter, or NAME:=JSON; repeats", paramArgument)
      .option("--params <file>", "the parameters, as a JSON object");
    addBrokerOptions(command).action(propose);
  },
};
