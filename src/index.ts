export { loadRegistry, type RegistrySource } from "./checker/check.ts";
export type { Workspace } from "./checker/context.ts";
export type { Unchecked } from "./checker/examine.ts";
export type { PacketSource } from "./checker/read.ts";
export type { Accepted, Rejected, Verdict } from "./checker/verdict.ts";
export type { DryRun, Executed, Ledger } from "./embedded/ledger.ts";
export {
  check,
  type LedgerOptions,
  openLedger,
  type StandaloneCheckOptions,
  signerFor,
} from "./embedded/open.ts";
export type { Completed, Outcome, Reconciled, Released } from "./embedded/rules.ts";
export type { Claim, FencedEffect as Effect } from "./ledger/claim-record.ts";
export type { Receipt } from "./ledger/receipt.ts";
export { readTrust, type Trust } from "./ledger/trust.ts";
export type { Verification } from "./ledger/verify.ts";
export type { LifecycleEvent } from "./lifecycle/chained.ts";
export type { CheckOptions } from "./node/check.ts";
export { builtinCrypto, type CryptoSuite, generateKey, type PrivateKey } from "./node/crypto.ts";
export { classifyEventFiles } from "./node/event-files.ts";
export { EventLog, type NewEvent } from "./node/event-log.ts";
export {
  isSealed,
  type PublicEntry,
  publicEntry,
  readKeyFile,
  type SealedKey,
  type StoredKey,
  sealKey,
  unsealKey,
} from "./node/key-file.ts";
export { sodiumCrypto } from "./node/sodium.ts";
export { verifyReceipts } from "./node/verify.ts";
export { openWorkspace } from "./node/workspace.ts";
export { canonical, formatJson } from "./protocol/canonical.ts";
export type { Crypto, Signer } from "./protocol/crypto.ts";
export { WaybillError } from "./protocol/errors.ts";
export { JsonError, parseJson } from "./protocol/json.ts";
export type * from "./protocol/packet.ts";
export type { Policy, PolicyLayer } from "./protocol/policy.ts";
export {
  explain,
  REASONS,
  type Reason,
  type ReasonCode,
  type ReasonEntry,
  type ReasonState,
  type Refusal,
} from "./protocol/reasons.ts";
export type { Registry } from "./protocol/registry.ts";
export { type ApprovalTerms, signApproval, signHandoff } from "./protocol/signatures.ts";
