import { entry } from "./entry.ts";

// biome-ignore format: a table reads best with a row to a line
export const LEDGER_REASONS = {
  ledger_corrupt: entry("invalid", "operator", "The ledger cannot be read, so it was left as it is.", "Restore it with `waybill restore BACKUP`, or from your own copy of the file. Do not start with an empty ledger, which would forget what has been done."),
  ledger_required: entry("invalid", "receiver", "Claims are kept in a ledger, and none was named.", "Name one, as in `waybill check PACKET --registry FILE --ledger FILE`."),
  missing_idempotency_key: entry("invalid", "sender", "The packet names no idempotency key.", "Supply the packet that was claimed."),
  idempotency_key_reserved: entry("duplicate", "nobody", "This work has been claimed already.", "Leave the work to whoever holds it. If that was you before a restart, run `waybill claim KEY --takeover`."),
  duplicate_idempotency_key: entry("duplicate", "nobody", "The work with this key has been done. If a different handoff did it, the state is `conflicting`.", "Do not do it again. New work needs a new key."),
  unknown_outcome: entry("unknown", "operator", "The work was claimed and not completed in the time allowed, so nobody knows whether it was done.", "Find out whether it was done. If so, complete the claim, and if not, release it."),
  dependency_cycle: entry("invalid", "sender", "The handoff would wait for itself through its dependencies.", "Remove a dependency."),
  dependency_incomplete: entry("blocked", "nobody", "This must come after other work, which is not complete yet. The claim is kept.", "Wait for that work to complete."),
  dependency_unknown: entry("blocked", "nobody", "This must come after other work, which nobody has claimed yet.", "Wait for that work, and check that its key is spelled correctly."),
  claim_conflict: entry("blocked", "nobody", "The policy lets only one piece of work at a time change a path, and other work holds some of these paths.", "Claim it again when that work has ended."),
  claim_token_required: entry("invalid", "receiver", "Only whoever claimed the work may do this, and the request had no claim token.", "Do it from the folder in which you claimed the work, or give the token that the claim returned."),
  claim_token_invalid: entry("conflicting", "receiver", "The token does not belong to the present claim.", "Stop working on it. The claim was released, or another worker has it now."),
  completion_unknown_key: entry("invalid", "receiver", "Nobody has claimed this work, or its claim was released.", "Claim it first, or stop working on it."),
  completion_handoff_mismatch: entry("conflicting", "operator", "Another handoff holds this key.", "Decide which of the two is meant."),
  completion_packet_mismatch: entry("conflicting", "receiver", "This is not the packet that was claimed.", "Supply that packet, unchanged."),
  release_not_reserved: entry("invalid", "nobody", "Nobody holds a claim on this work, so there is nothing to release.", "Nothing needs doing."),
  release_claim_fresh: entry("duplicate", "operator", "The claim is recent, so its holder may still be working.", "Wait. If you know that its holder has stopped, run `waybill release KEY --force`."),
  release_effect_unreconciled: entry("unknown", "operator", "Something was sent under this claim, and it is not known yet whether it took effect.", "Find that out first, with `waybill reconcile KEY`. A program that uses the library calls `reconcile`."),
  effect_already_executed: entry("duplicate", "nobody", "This action has been done, and each planned action is done only once.", "Do not repeat it. To allow more pushes, the sender runs `waybill amend KEY --pushes N`, where N counts those that are done too."),
  effect_outcome_unknown: entry("unknown", "operator", "This action started, and nobody knows whether it took effect.", "Do not try it again. Find out with `waybill reconcile KEY`. A program that uses the library calls `reconcile`."),
  effect_not_pending: entry("invalid", "nobody", "Nothing of this work has an unknown outcome.", "Nothing needs doing."),
};
