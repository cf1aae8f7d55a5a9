// `waybill grant AGENT --tool NAME`.
import { type Command, InvalidArgumentError, Option } from "commander";
import { describeLimits } from "../api/grant-limits.ts";
import { grantCalls, toolNamed, typedValue } from "../client/calls.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { isObject } from "../protocol/values.ts";
import { finishAnswer } from "./answers.ts";
import { type ConnectionOptions, connect } from "./connect.ts";
import { assertEachOnce, type Param, paramArgument, paramsFrom } from "./param-options.ts";

export interface CallGrantOptions extends ConnectionOptions {
  tool?: string;
  where?: Param[];
  max?: Param[];
  uses: number;
  expires: string;
  review?: boolean;
}

function maximumArgument(text: string, earlier: Param[] = []): Param[] {
  const [, name, value] = /^([^=]+)=(-?\d{1,15}(?:\.\d+)?)$/.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Expected NAME=NUMBER, such as amount=500.");
  return [...earlier, { name, value: Number(value), isJson: true }];
}

/** The options that are only for pushes are those that the command has so far, less the ones that both share. */
export function addCallGrantOptions(command: Command): Command {
  const ofPushes = command.options
    .map((option) => option.attributeName())
    .filter((name) => !["uses", "expires", "review", "ticketless"].includes(name));
  const forCalls = (flags: string, text: string) => new Option(flags, text).conflicts(ofPushes);
  return command
    .addOption(
      forCalls(
        "--tool <name>",
        "allow calls instead of pushes: name a tool, an endpoint, or an MCP server for all its tools",
      ),
    )
    .addOption(
      forCalls(
        "--where <name=value>",
        "with --tool: cover only calls in which this argument has this value (NAME:=JSON for one that is not text); can be repeated",
      ).argParser(paramArgument),
    )
    .addOption(
      forCalls(
        "--max <name=number>",
        "with --tool: cover only calls in which this argument is at most this number; can be repeated",
      ).argParser(maximumArgument),
    );
}

export async function addCallGrant(receiver: string, tool: string, options: CallGrantOptions): Promise<void> {
  const { where, max, uses, expires, review } = options;
  if (review && (where || max))
    throw new WaybillError("bad_option", "--review stages every call, so it takes no --where or --max");
  for (const params of [where, max]) assertEachOnce(params);
  const client = connect(options, "human");
  const { tools } = await client.call("tools", {});
  const equal =
    where && paramsFrom({ param: where }, (name, text) => typedValue(toolNamed(tools, tool), name, text));
  const at_most = max && (paramsFrom({ param: max }) as Record<string, number>);
  const limits = (equal || at_most) && { equal, at_most };
  const answer = await grantCalls(client, { receiver, tool, uses, expires, limits, review });
  const { properties } = tools.find(({ name }) => name === tool)?.input_schema ?? {};
  const free = Object.keys(isObject(properties) ? properties : {}).filter(
    (name) => !Object.hasOwn({ ...equal, ...at_most }, name),
  );
  const others = `the other arguments${free.length > 0 ? ` (${free.join(", ")})` : ""}`;
  finishAnswer(options, answer, () =>
    [
      `Granted as ${answer.id}: ${uses === 1 ? "one call" : `${uses} calls`} of ${tool} by ${receiver}${limits ? `, where ${describeLimits(limits)}` : ""}.`,
      review
        ? "Each is still staged for review."
        : `They go out with no review, with any value for ${limits ? others : "each argument"}.`,
    ]
      .map(printable)
      .join("\n"),
  );
}
