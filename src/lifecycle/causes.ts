const cause = (meaning: string, response: string) => ({ meaning, response });

const ASK =
  "Ask those involved what happened, since nothing is done automatically. Then an operator clears the doubt with `waybill resolve KEY`.";
const NONE = "Nothing needs doing.";

/** Why an operation is in its state, and the response that fits. A broker knows more, and often advises more exactly. */
// biome-ignore format: a table reads best with a row to a line
export const CAUSES = {
  not_delegated: cause("there are reports on an attempt that nobody delegated", ASK),
  two_acceptors: cause("two different actors accepted it", ASK),
  artifact_differs: cause("a report names another result than the one that was asked for", ASK),
  earlier_attempt_active: cause("an earlier attempt reported after a later one was accepted", ASK),
  self_verified: cause("the receiver verified its own work", ASK),
  untrusted_writer: cause("an event was written by somebody who had no right to", ASK),
  effect_unknown: cause("something was sent, and it is not known whether it took effect", "Do not send it again. An operator finds out what happened with `waybill reconcile KEY`."),
  evidence_unreachable: cause("the check of its outcome could not run", "An operator mends what the check needs, and then runs it again with `waybill resolve KEY`."),
  expired: cause("the handoff expired unfinished", "Its sender gives it more time with `waybill amend KEY --expires 7d`, or ends it with `waybill cancel KEY`."),
  dependency_cancelled: cause("work that it depends on was cancelled", "Its sender lets it go on without that, with `waybill amend KEY --no-after`, or ends it with `waybill cancel KEY`."),
  outcome_verified: cause("the outcome was observed", NONE),
  rejected: cause("it was rejected", NONE),
  cancelled: cause("it was cancelled", NONE),
  outcome_failed: cause("reported complete, but the outcome failed its check", "Do not have the work done twice. Ask for the result, or check it again, with `waybill recover KEY`."),
  never_verified: cause("reported complete, but never verified", "Do not have the work done twice. Check the outcome, or ask for the result, with `waybill recover KEY`."),
  waiting: cause("waiting for", "Route the request to whoever it names. No timer retries it."),
  no_progress: cause("accepted, with no progress in time", "If its receiver has stopped, take the work from it and offer it again with `waybill recover KEY`."),
  active: cause("accepted and active", NONE),
  verifying: cause("reported complete, and not yet verified", NONE),
  never_accepted: cause("nobody accepted it in time", "Redeliver it, if it is idempotent, with `waybill recover KEY`."),
  delegated: cause("delegated and not yet accepted", NONE),
  receiver_busy: cause("queued behind other work", NONE),
};

export type Cause = keyof typeof CAUSES;
