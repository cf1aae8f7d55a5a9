import type * as z from "zod/mini";
import type { ENROLMENT } from "../api/admin.ts";
import type { EndpointName, InputOf, OutputOf } from "../api/endpoints.ts";
import type { Situation } from "../api/next-steps.ts";
import { type JsonSchema, jsonSchemaOf } from "../api/openapi.ts";
import { type Result, resultOf } from "../api/result.ts";
import type { Answer, OperationDetail, Recorded, RefusalAnswer } from "../api/views.ts";
import type { OperationState } from "../api/vocabulary.ts";
import { describeEffectAnswer } from "../api/wording.ts";
import type { CallOptions } from "../client/client.ts";
import { messageOf, OutcomeUnknown, WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import type { Reason } from "../protocol/reasons.ts";
import { parseWith } from "../protocol/schema.ts";
import { withToolArguments } from "./as-tool-calls.ts";
import { withoutOptionalNulls } from "./nulls.ts";
import { describeState, describeTerms, linesOf, nextStep } from "./plan.ts";

/** Where tools are run from: beside the agent, over the client, or inside the broker. */
export interface Desk {
  call<N extends Exclude<EndpointName, keyof typeof ENROLMENT>>(
    name: N,
    input: InputOf<N>,
    options?: CallOptions,
  ): Promise<OutputOf<N>>;
  /** The token with which the agent holds a key. */
  tokenFor(holder: { key: string; claim_token?: string | undefined }): string | undefined;
}

/** A tool's result. `text` says all of it, for a model; the other members are for a program. */
export interface Reply {
  /** As in the HTTP API, with `OK` for a reading and `ERROR` for a call that could not run. */
  decision: string;
  /** What it promises, unless it is a reading or could not run. */
  result?: Result | undefined;
  text: string;
  key?: string | undefined;
  state?: OperationState | undefined;
  codes?: string[] | undefined;
  folder?: string | undefined;
  claim_token?: string | undefined;
}

export const isFailure = ({ decision }: Reply) => decision === "REJECT" || decision === "ERROR";

export interface Tool<D extends Desk = Desk> {
  name: string;
  description: string;
  isReadOnly: boolean;
  inputSchema: JsonSchema;
  /** Never throws: bad input and failures are replies too. */
  run(desk: D, input: unknown, signal?: AbortSignal): Promise<Reply>;
}

interface McpToolDefinition<D, Input> {
  name: string;
  description: string;
  isReadOnly?: boolean;
  input: z.ZodMiniType<Input>;
  run(desk: D, input: Input, signal: AbortSignal | undefined): Promise<Reply>;
}

export function tool<D extends Desk, Input>(definition: McpToolDefinition<D, Input>): Tool<D> {
  const { name, description, isReadOnly = false, input } = definition;
  const malformed = (fault: string) => new WaybillError("request_malformed", fault);
  const inputSchema = jsonSchemaOf(input);
  return {
    name,
    description,
    isReadOnly,
    inputSchema,
    async run(desk, given, signal) {
      try {
        const parsed = parseWith(input, withoutOptionalNulls(given ?? {}, inputSchema), malformed);
        return await definition.run(desk, parsed, signal);
      } catch (error) {
        return failed(error);
      }
    },
  };
}

const REMEDIES = new Map([
  ["request_malformed", "Correct the arguments, and call it again."],
  ["bad_option", "Correct that, and call it again."],
  ["operation_unknown", "Find the key with inbox or status."],
]);

export function failed(error: unknown): Reply {
  const code = error instanceof WaybillError ? error.code : "error";
  const next = REMEDIES.get(code) ?? "See where the work stands with status. If this lasts, tell a person.";
  const isUnknown = error instanceof OutcomeUnknown;
  return {
    decision: "ERROR",
    result: isUnknown ? "unknown" : undefined,
    codes: [code],
    text: `${isUnknown ? "" : "Could not run: "}${printable(withToolArguments(messageOf(error)))}\nNext: ${next}`,
  };
}

export const codesOf = (reasons: readonly Reason[] | undefined) => reasons?.map(({ code }) => code);

/** An agent's context is short, so every answer ends with where the work stands, its plan and what remains. */
export function withStanding(operation: OperationDetail, reply: Reply): Reply {
  // A refusal's hints say what comes next, and the usual step could contradict them.
  const next = isFailure(reply) ? undefined : `Next: ${nextStep(operation)}`;
  const { brief } = operation;
  const text = linesOf(reply.text, describeState(operation), brief && describeTerms(brief), next);
  return { ...reply, key: operation.operation_id, state: operation.state, text };
}

/** The plan is read unless the answer brought it. The reply stands even when it cannot be. */
export async function restated(desk: Desk, key: string, reply: Reply, answer: object = {}): Promise<Reply> {
  const { detail }: { detail?: OperationDetail } = answer;
  if (detail?.operation_id === key) return withStanding(detail, reply);
  return desk.call("show", { key }).then(
    (operation) => withStanding(operation, reply),
    () => ({ ...reply, key }),
  );
}

export function refusalReply(refusal: RefusalAnswer, situation?: Situation): Reply {
  const text = describeEffectAnswer(refusal, situation);
  return { decision: "REJECT", result: resultOf(refusal), codes: codesOf(refusal.reasons), text };
}

export async function refused(desk: Desk, refusal: RefusalAnswer): Promise<Reply> {
  const reply = refusalReply(refusal);
  return refusal.key === undefined ? reply : restated(desk, refusal.key, reply, refusal);
}

export function recorded(
  desk: Desk,
  key: string,
  answer: Answer,
  done: (answer: Recorded) => string,
): Promise<Reply> {
  return answer.decision === "REJECT"
    ? refused(desk, answer)
    : restated(desk, key, { decision: answer.decision, result: "done", text: done(answer) }, answer);
}
