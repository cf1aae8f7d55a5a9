import { randomBytes } from "node:crypto";
import type { Callable } from "../api/calls.ts";
import { HTTP_REQUEST, TOOL_CALL } from "../api/effect-types.ts";
import type { GrantTerms } from "../api/effects.ts";
import type { InputOf, OutputOf } from "../api/endpoints.ts";
import type { GrantLimits } from "../api/grant-limits.ts";
import { signGrant } from "../api/grant-terms.ts";
import type { Answer } from "../api/views.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isWild } from "../protocol/glob.ts";
import { parseJson } from "../protocol/json.ts";
import type { PlannedAction } from "../protocol/packet.ts";
import { listed } from "../protocol/reasons.ts";
import { formatTime } from "../protocol/time.ts";
import { isNumber, isObject, own } from "../protocol/values.ts";
import type { Client } from "./client.ts";
import { expiryOf } from "./compose.ts";

export const isOfCalls = ({ type }: { type?: string | undefined }) =>
  type === TOOL_CALL || type === HTTP_REQUEST;

export function toolNamed(tools: readonly Callable[], name: string): Callable {
  const tool = tools.find((each) => each.name === name);
  if (tool) return tool;
  const others = listed(tools.map((each) => each.name)) || "none; an operator adds one with waybill tool add";
  throw new WaybillError("tool_unknown", `there is no tool called ${name}. The tools are: ${others}`);
}

const schemaOf = ({ input_schema: { properties } }: Callable, name: string) =>
  isObject(properties) ? own(properties, name) : undefined;

function typesIn(schema: unknown): unknown[] {
  if (!isObject(schema)) return [];
  const choices = [schema.anyOf, schema.oneOf].filter(Array.isArray).flat();
  return [schema.type ?? [], choices.flatMap(typesIn)].flat();
}

/** A shell has only text. Where the tool's schema takes none, the text is read as JSON. */
export function typedValue(tool: Callable, name: string, text: string): unknown {
  const types = typesIn(schemaOf(tool, name));
  if (types.length === 0 || types.includes("string")) return text;
  try {
    return parseJson(text);
  } catch {
    throw new WaybillError(
      "bad_option",
      `${name} must be of the type ${types.join(" or ")}, written as JSON`,
    );
  }
}

/** The open handoffs whose claim this worker holds, since one of them may plan the call. */
export async function claimsHeld(
  client: { call(name: "status", input: InputOf<"status">): Promise<OutputOf<"status">> },
  tokenFor: (key: string) => string | undefined,
): Promise<InputOf<"call">["claims"]> {
  const { operations } = await client.call("status", { state: ["working", "waiting", "stuck", "uncertain"] });
  return operations.slice(0, 100).flatMap(({ operation_id: key, ticketless }) => {
    const claim_token = ticketless ? undefined : tokenFor(key);
    return claim_token ? { key, claim_token } : [];
  });
}

/** `--action NAME` is written as a request to an endpoint. Those that name a tool become calls of it. */
export async function withToolsPlanned(client: Client, actions: PlannedAction[] | undefined) {
  if (!actions?.some(({ tool }) => isOfCalls({ type: tool }))) return actions;
  const { tools } = await client.call("tools", {});
  return actions.map((action): PlannedAction => {
    const { [action.tool === TOOL_CALL ? "tool" : "endpoint"]: name = action.name, ...fixed } =
      action.params ?? {};
    const tool =
      action.tool === TOOL_CALL ? toolNamed(tools, String(name)) : tools.find((each) => each.name === name);
    if (!tool || !isOfCalls({ type: action.tool })) return action;
    if (tool.is_read)
      throw new WaybillError("bad_option", `${name} only reads, so it does not need to be planned`);
    const typed = Object.fromEntries(
      Object.entries(fixed).map(([each, text]) => [each, typedValue(tool, each, String(text))]),
    );
    const params =
      tool.type === TOOL_CALL ? { ...tool.target, arguments: typed } : { ...typed, ...tool.target };
    return { name: action.name, tool: tool.type, params };
  });
}

export interface CallGrantRequest {
  receiver: string;
  /** A tool or an endpoint, or a server for all of its tools. */
  tool: string;
  uses: number;
  /** A duration such as `7d`, or a time. */
  expires: string;
  limits?: GrantLimits | undefined;
  /** The agent may ask with no ticket, and each call is still staged. */
  review?: boolean | undefined;
}

function scopeOf(tools: readonly Callable[], { tool: name, limits }: CallGrantRequest) {
  const ofServer = tools.filter(({ target }) => target.server === name && target.tool !== name);
  if (ofServer.length > 0 && !limits) return { type: TOOL_CALL, remote: name, branches: "**" };
  if (ofServer.length > 0)
    throw new WaybillError(
      "bad_option",
      `limits are for one tool, such as ${ofServer[0]?.name}, and not for all of ${name}`,
    );
  const tool = toolNamed(tools, name);
  if (tool.is_read) throw new WaybillError("bad_option", `${name} only reads, so it does not need a grant`);
  if (isWild(name))
    throw new WaybillError("bad_option", `a grant would read ${name} as a pattern, and so cover other tools`);
  for (const each of Object.keys({ ...limits?.equal, ...limits?.at_most })) {
    const types = typesIn(schemaOf(tool, each));
    if (!schemaOf(tool, each) && isObject(tool.input_schema.properties))
      throw new WaybillError(
        "bad_option",
        `${name} has no argument ${each}, only ${listed(Object.keys(tool.input_schema.properties))}`,
      );
    if (
      isNumber(own(limits?.at_most, each)) &&
      types.length > 0 &&
      !types.includes("number") &&
      !types.includes("integer")
    )
      throw new WaybillError("bad_option", `${each} is not a number, so it cannot have a maximum`);
  }
  return { type: tool.type, remote: String(tool.target.server ?? name), branches: name };
}

export function callGrantTerms(
  { tools }: OutputOf<"tools">,
  { restored_at }: Pick<OutputOf<"whoami">, "restored_at">,
  request: CallGrantRequest,
): Omit<GrantTerms, "approver" | "kid"> {
  const { receiver, uses, limits, review = false } = request;
  return {
    id: `g-${randomBytes(6).toString("hex")}`,
    ...scopeOf(tools, request),
    ...{ receiver, uses, limits, review, restored_at, paths: ["**"], start: false, ticketless: true },
    signed_at: formatTime(Date.now()),
    expires_at: formatTime(expiryOf(request.expires, Date.now())),
  };
}

/** Signs a grant under which an agent calls a tool with no ticket, and within its limits with no review. */
export async function grantCalls(
  client: Client,
  request: CallGrantRequest,
): Promise<Answer & { id: string }> {
  const terms = callGrantTerms(await client.call("tools", {}), await client.call("whoami", {}), request);
  const grant = signGrant(client.identity.broker, terms, await client.signer());
  return { ...(await client.call("grant", { grant })), id: terms.id };
}

/** Whether a value holds an integer that a JSON parser has had to round. */
export function hasRoundedInteger(value: unknown): boolean {
  if (typeof value === "number")
    return Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(value) < 1e21;
  return typeof value === "object" && value !== null && Object.values(value).some(hasRoundedInteger);
}
