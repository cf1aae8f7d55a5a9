// The operator's tools, as the agent's own. They are listed afresh each time, since the operator adds and removes them.
import { hash } from "node:crypto";
import type { Callable } from "../api/calls.ts";
import { resultOf } from "../api/result.ts";
import { describeEffectAnswer } from "../api/wording.ts";
import { claimsHeld, hasRoundedInteger } from "../client/calls.ts";
import { formatJson } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { JsonObject } from "../protocol/values.ts";
import { type Desk, failed, type Reply, refusalReply } from "./tool.ts";

/** Agents' programs put a prefix of their own before it, and models take 64 characters. */
const LONGEST_NAME = 50;
const GATED =
  "This goes through Waybill, and may need a person's approval. If the answer is that it is staged, do not call it again: call wait with its key, which gives the result.";

/** Its own name, if every model takes that and it is not that of one of Waybill's tools. */
function mcpNameOf({ name }: Callable, taken: readonly string[]): string {
  const plain = name.replace(/[^\w-]/g, "_").slice(0, LONGEST_NAME);
  if (plain === name) return taken.includes(name) ? `tool__${name}` : name;
  return `${plain.slice(0, LONGEST_NAME - 7)}_${hash("sha256", name).slice(0, 6)}`;
}

export class GatedTools {
  readonly #desk: Desk;
  readonly #taken: readonly string[];
  #known = new Map<string, Callable>();

  constructor(desk: Desk, taken: readonly string[]) {
    this.#desk = desk;
    this.#taken = taken;
  }

  async #refresh(): Promise<void> {
    const { tools } = await this.#desk.call("tools", {});
    this.#known = new Map(tools.toReversed().map((tool) => [mcpNameOf(tool, this.#taken), tool]));
  }

  /** While the broker is away, those that were last known. */
  async list() {
    await this.#refresh().catch(() => {});
    return [...this.#known]
      .toReversed()
      .filter(([, { is_suspended }]) => !is_suspended)
      .map(([name, { description, input_schema, is_read }]) => ({
        name,
        description: is_read ? description : `${description}\n\n${GATED}`.trim(),
        // The library cannot write a limit that is a long integer.
        inputSchema: JSON.parse(formatJson(input_schema)),
        annotations: { readOnlyHint: is_read },
      }));
  }

  /** A read gives the tool's own result. Undefined if there is no such tool. */
  async call(name: string, params: JsonObject = {}): Promise<Reply | { read: JsonObject } | undefined> {
    const desk = this.#desk;
    try {
      if (!this.#known.has(name)) await this.#refresh();
      const tool = this.#known.get(name);
      if (!tool) return undefined;
      assertExact(params);
      const claims = tool.is_read ? undefined : await claimsHeld(desk, (key) => desk.tokenFor({ key }));
      const answer = await desk.call("call", { name: tool.name, params, claims });
      if (answer.decision === "READ") return { read: answer.output };
      if (answer.decision === "REJECT")
        return { ...refusalReply(answer, { tool: tool.name }), key: answer.key };
      const { decision, key } = answer;
      return { decision, key, result: resultOf(answer), text: describeEffectAnswer(answer, key) };
    } catch (error) {
      return failed(error);
    }
  }
}

/** MCP's libraries read every number as a double, so the last digits of a long one are gone before it gets here. */
export function assertExact(params: unknown): void {
  if (hasRoundedInteger(params))
    throw new WaybillError(
      "bad_option",
      "an integer of over 15 digits loses its last ones on the way through MCP; give it as text, or run the command in a shell",
    );
}
