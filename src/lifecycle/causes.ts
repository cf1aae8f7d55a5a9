const cause = (meaning: string, response: string) => ({ meaning, response });

const ASK =
  "Ask those involved; nothing is done automatically. An operator settles it with `waybill resolve KEY`.";
const NONE = "None.";

/** Why an operation is in its state, and the response that fits. */
// biome-ignore format: a table reads best with a row to a line
export const CAUSES = {
  not_delegated: cause("events for an attempt that was never delegated", ASK),
  two_acceptors: cause("two different actors accepted it", ASK),
  artifact_differs: cause("a report names another artifact than was delegated", ASK),
  earlier_attempt_active: cause("an earlier attempt reported after a later one was accepted", ASK),
  self_verified: cause("the receiver verified its own work", ASK),
  untrusted_writer: cause("an event comes from a writer without the right", ASK),
  effect_unknown: cause("an effect was started and its outcome is not known", "Do not retry. An operator runs `waybill reconcile KEY`."),
  evidence_unreachable: cause("the evidence could not be reached", "Restore access to it, then verify again with `waybill resolve KEY`."),
  expired: cause("the handoff expired unfinished", "Ask the sender: `waybill amend KEY --expires 7d` or `waybill cancel KEY`."),
  dependency_cancelled: cause("work that it depends on was cancelled", "Ask the sender: `waybill amend KEY --no-after` or `waybill cancel KEY`."),
  outcome_verified: cause("the outcome was observed", NONE),
  rejected: cause("it was rejected", NONE),
  cancelled: cause("it was cancelled", NONE),
  outcome_failed: cause("reported complete, but the outcome failed its check", "Ask for the artifact or verify again with `waybill recover KEY`. Never replay the work."),
  never_verified: cause("reported complete, but never verified", "Run the verifier or ask for the artifact with `waybill recover KEY`. Never replay the work."),
  waiting: cause("waiting for", "Route the request to whoever it names. No timer retries it."),
  no_progress: cause("accepted, with no progress in time", "Prepare one bounded recovery with `waybill recover KEY`."),
  active: cause("accepted and active", "Leave it alone."),
  verifying: cause("reported complete, and not yet verified", "Leave it alone."),
  never_accepted: cause("nobody accepted it in time", "Redeliver it, if it is idempotent, with `waybill recover KEY`."),
  delegated: cause("delegated and not yet accepted", NONE),
};

export type Cause = keyof typeof CAUSES;
