import { entry } from "./entry.ts";

// biome-ignore format: a table reads best with a row to a line
export const LEDGER_REASONS = {
  ledger_corrupt: entry("invalid", "operator", "The ledger cannot be read, so it was left as it is.", "Restore it from a backup. An empty one would forget what has run."),
  ledger_required: entry("invalid", "receiver", "Claims live in a ledger, and none was named.", "Pass `--ledger FILE`."),
  missing_idempotency_key: entry("invalid", "sender", "The packet names no idempotency key.", "Supply the packet that was claimed."),
  idempotency_key_reserved: entry("duplicate", "nobody", "Somebody holds this key now.", "Leave the work to them. If that was you before a restart, run `waybill claim KEY --takeover`."),
  duplicate_idempotency_key: entry("duplicate", "nobody", "The work under this key is done; the state is `conflicting` if another handoff did it.", "Do not run it again. New work needs a new key."),
  unknown_outcome: entry("unknown", "operator", "A claim outlived its limit without completing.", "Find out what happened, then complete or release it."),
  dependency_cycle: entry("invalid", "sender", "The handoff would wait for itself through its dependencies.", "Remove a dependency."),
  dependency_incomplete: entry("blocked", "nobody", "Work that this depends on has not completed. The claim stays.", "Wait for it."),
  dependency_unknown: entry("blocked", "nobody", "Work that this depends on has never been claimed.", "Wait for it, and check the key's spelling."),
  claim_conflict: entry("blocked", "nobody", "Paths are exclusive, and other work holds some of these.", "Claim again when that work has ended."),
  claim_token_required: entry("invalid", "receiver", "Only the holder may do this, and no claim token was shown.", "Run it where you claimed, or pass the token from the ACCEPT."),
  claim_token_invalid: entry("conflicting", "receiver", "The token is not the live claim's.", "Stop: the claim was released or is another worker's."),
  completion_unknown_key: entry("invalid", "receiver", "Nobody holds a claim on this key.", "Stop, or claim it first."),
  completion_handoff_mismatch: entry("conflicting", "operator", "Another handoff holds this key.", "Decide which of the two is meant."),
  completion_packet_mismatch: entry("conflicting", "receiver", "This is not the packet that was claimed.", "Supply that packet, unchanged."),
  release_not_reserved: entry("invalid", "nobody", "There is no live claim to release.", "Nothing needs doing."),
  release_claim_fresh: entry("duplicate", "operator", "The claim is within its limit, so its holder may be at work.", "Wait, or add `--force` if the holder is gone."),
  release_effect_unreconciled: entry("unknown", "operator", "An effect of this claim has no known outcome yet.", "Settle it first: `waybill reconcile KEY`, or `reconcile` in the library."),
  effect_already_executed: entry("duplicate", "nobody", "This action has had its one effect.", "Do not repeat it. For another push, the sender runs `waybill amend KEY --pushes N`."),
  effect_outcome_unknown: entry("unknown", "operator", "This action started, and nobody knows whether it took effect.", "Do not retry. Settle it with `waybill reconcile KEY`, or `reconcile` in the library."),
  effect_not_pending: entry("invalid", "nobody", "No effect here is waiting to be settled.", "Nothing needs doing."),
};
