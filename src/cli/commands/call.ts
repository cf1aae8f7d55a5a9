import { toolOutputText } from "../../api/call-text.ts";
import type { Callable } from "../../api/calls.ts";
import { describeEffectAnswer, quoted } from "../../api/wording.ts";
import { claimsHeld, typedValue } from "../../client/calls.ts";
import { formatJson } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable, printableLines } from "../../protocol/printable.ts";
import { finishDecided, pasteable } from "../answers.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { finish, table } from "../output.ts";
import { addParamOptions, assertEachOnce, type ParamOptions, paramsFrom } from "../param-options.ts";

const kindOf = ({ is_read, is_suspended }: Callable) =>
  is_suspended ? "suspended" : is_read ? "a read" : "needs approval";

function describeTools(tools: Callable[], isWhole: boolean): string {
  if (isWhole)
    return tools
      .map(
        (tool) =>
          `${printable(tool.name)} (${kindOf(tool)})\n${quoted(tool.description)}\n${quoted(formatJson(tool.input_schema))}`,
      )
      .join("\n");
  const summaryOf = ({ description }: Callable) => /^.{0,80}/u.exec(description.trim())?.[0] ?? "";
  const rows = tools.map((tool) => [tool.name, kindOf(tool), summaryOf(tool)].map(printable));
  if (rows.length === 0) return "There are no tools. An operator adds one with: waybill tool add";
  return `${table(rows)}\nTo see a tool's parameters: waybill call TOOL --describe`;
}

async function call(
  name: string | undefined,
  options: ConnectionOptions & ParamOptions & { key?: string; describe?: boolean },
): Promise<void> {
  const onlyLooks = name === undefined || options.describe;
  const client = onlyLooks ? connect(options, "agent", "human") : connect(options, "agent");
  const { tools } = await client.call("tools", {});
  if (name === undefined || options.describe) {
    const shown = tools.filter((tool) => (name ?? tool.name) === tool.name);
    if (name !== undefined && shown.length === 0)
      throw new WaybillError("tool_unknown", `there is no tool called ${name}; waybill call lists them`);
    return finish(options, { tools: shown }, () => describeTools(shown, options.describe === true));
  }
  // The broker refuses a name that it does not know.
  const tool = tools.find((each) => each.name === name);
  assertEachOnce(options.param);
  const params = paramsFrom(options, tool && ((each, text) => typedValue(tool, each, text)));
  const { key } = options;
  const claim_token = key === undefined ? undefined : claimTokenFor(client, key);
  if (key !== undefined && !claim_token)
    throw new WaybillError(
      "claim_token_required",
      `this folder holds no claim of ${key}; first run: waybill claim ${pasteable(key)}`,
    );
  const named = key !== undefined && claim_token ? [{ key, claim_token }] : undefined;
  const claims = tool?.is_read
    ? undefined
    : (named ?? (await claimsHeld(client, (each) => claimTokenFor(client, each))));
  const answer = await client.call("call", { name, params, claims, only_planned: named && true });
  if (answer.decision !== "READ")
    return finishDecided(options, answer, () => describeEffectAnswer(answer, { tool: name }));
  const text = () => printableLines(toolOutputText(answer.output) ?? "");
  finish(options, answer, text, answer.output.isError ? EXIT.refused : EXIT.done);
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "call a tool that the operator has added, or list those tools",
  examples: [
    "waybill call",
    "waybill call mail__send --describe",
    "waybill call mail__send --param to=pat@example.com --param subject=Hello",
  ],
  define(command) {
    addParamOptions(command.argument("[tool]"))
      .option("--describe", "show the tool's description and parameters, without calling it")
      .option(
        "--key <key>",
        "the handoff that plans this call (default: any that was claimed from this folder)",
      );
    addBrokerOptions(command).action(call);
  },
};
