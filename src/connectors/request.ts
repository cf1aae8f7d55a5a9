import { buffer } from "node:stream/consumers";
import type { Pins } from "../api/views.ts";
import { canonical } from "../protocol/canonical.ts";
import { messageOf } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import type { Params } from "../protocol/packet.ts";
import { type ReasonCode, reason } from "../protocol/reasons.ts";
import { isObject } from "../protocol/values.ts";
import { EffectRefusal, type Proposed } from "./connector.ts";

export const refuseEffect = (code: ReasonCode, message: string) => new EffectRefusal(reason(code, message));

/** The payload of any effect but a push: the agent's params, as JSON. */
export async function* paramsPayload(params: Params): AsyncGenerator<Uint8Array> {
  yield Buffer.from(canonical(params));
}

export async function readParams({ payload }: Proposed): Promise<Params> {
  const bytes = await buffer(payload);
  try {
    const params = parseJson(bytes);
    if (isObject(params)) return params;
  } catch (error) {
    throw refuseEffect("proposal_malformed", `the params cannot be read: ${messageOf(error)}`);
  }
  throw refuseEffect("proposal_malformed", "the params must be a JSON object");
}

/** The sender may fix parameters in the plan, and the agent supplies the rest. */
export function withFixed(fixed: Params, supplied: Params): Params {
  const clash = Object.keys(fixed).find(
    (name) => Object.hasOwn(supplied, name) && canonical(supplied[name]) !== canonical(fixed[name]),
  );
  if (clash !== undefined) throw refuseEffect("params_invalid", `the plan fixes ${clash} at another value`);
  return { ...supplied, ...fixed };
}

/** What was staged and approved must be what would be sent now, whatever has changed in the settings. */
export function assertPinsHold({ pins: pinned }: Proposed, pins: Pins): Pins {
  if (Object.entries(pinned).every(([name, value]) => pins[name] === value)) return pins;
  throw refuseEffect(
    "proposal_changed",
    "the operator has changed the target since this was staged; propose it again",
  );
}
