import type { Description } from "../api/review.ts";
import type { Pins } from "../api/views.ts";
import type { Pinning } from "../decide/authorise.ts";
import type { Params } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import type { Reason } from "../protocol/reasons.ts";
import type { JsonObject } from "../protocol/values.ts";
import type { SendResult } from "./git/remote-types.ts";

export { GitRefusal as EffectRefusal } from "./git/remote-types.ts";

/** A proposal that has been held against its live target. */
export interface Inspected {
  /** Exactly what `execute` will do. */
  pins: Pins;
  /** The paths that it touches, for the broker to judge. */
  paths: string[];
  /** For the receipt. No content and no prose. */
  observed: JsonObject;
  /** What `inspect` must be given to inspect it again, at any broker. */
  payload(): AsyncIterable<Uint8Array>;
  describe(): Promise<Description>;
  /** One attempt, which is not started after `deadline`, in epoch milliseconds by this host's clock. */
  execute(deadline: number): Promise<SendResult>;
  discard(): Promise<void>;
}

/** One kind of effect. Claims, approvals, intents and receipts are the broker's, and none of its business. */
export interface Connector {
  /** The `tool` of the planned actions that it performs. */
  type: string;
  pinning: Pinning;
  /** What is wrong with a planned target, under the operator's settings and each of these policies. */
  targetFaults(planned: Params, policies: readonly Policy[]): Reason[];
  /** Where the handoff's paths compete with those of other claims. */
  arena(planned: Params): string | undefined;
  /** Who may approve for this target, if the operator has narrowed that. */
  approvers(planned: Params): readonly string[] | undefined;
  /** `proposed` is what the agent asks for, or the pins of an earlier inspection, which must still hold. */
  inspect(planned: Params, proposed: Pins, payload: AsyncIterable<Uint8Array>): Promise<Inspected>;
  /** Reads the target: is the effect there? It confirms a send, and reconciles one whose answer was lost. */
  hasLanded(pins: Pins): Promise<boolean>;
}
