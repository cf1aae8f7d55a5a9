export type { Description } from "../api/review.ts";
export type { Pins } from "../api/views.ts";
export { type Reason, reason } from "../protocol/reasons.ts";
export {
  type Connector,
  EffectRefusal,
  type Inspected,
  type Proposed,
  type SendResult,
} from "./connector.ts";
export { type ContractSubject, connectorContract } from "./contract.ts";
export { assertPinsHold, paramsPayload, readParams, refuseEffect } from "./request.ts";
