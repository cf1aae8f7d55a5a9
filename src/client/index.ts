export type { EndpointName, InputOf, OutputOf } from "../api/endpoints.ts";
export type { Review } from "../api/review.ts";
export type {
  Answer,
  Brief,
  EffectAnswer,
  Notice,
  OperationDetail,
  OperationView,
  RefusalAnswer,
} from "../api/views.ts";
export { type Identity, readIdentity } from "../node/identity.ts";
export { unsealKey } from "../node/key-file.ts";
export { WaybillError } from "../protocol/errors.ts";
export { type Amendment, amendHandoff } from "./amend.ts";
export { approveReview } from "./approve.ts";
export { type Claimed, type ClaimOptions, claimHandoff } from "./claim-handoff.ts";
export { ClaimTokens } from "./claim-tokens.ts";
export { Client, type ClientOptions } from "./client.ts";
export type { Assignment, Attachment } from "./compose.ts";
export { keyFor } from "./default-key.ts";
export { fetchFile, saveFiles } from "./files.ts";
export { grantPushes, startHandoff } from "./grants.ts";
export { closeRunToken, openRunToken } from "./run-token.ts";
export { encodeFiles, sendHandoff } from "./send.ts";
export { delegate, inReceivingSpan } from "./tracing.ts";
export { followReceipts, receiptsOf, waitFor } from "./waiting.ts";
