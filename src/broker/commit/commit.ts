// The commit protocol. Every effect goes through `commit`, and the order of its steps is what keeps the promises.

import type { EffectAnswer } from "../../api/views.ts";
import type { Inspected, SendResult } from "../../connectors/connector.ts";
import { type Admission, type Admitted, admit, type Origin } from "../../decide/commit/admit.ts";
import { isStopped, settle } from "../../decide/commit/settle.ts";
import { StaleCheck } from "../../decide/core/draft.ts";
import type { Intent, Operation, Payload } from "../../decide/core/operation.ts";
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { type Broker, decide, requireOperation, withFreshChecks } from "../context.ts";
import { limitsOf } from "../home/settings.ts";
import type { Membership } from "../identity/membership.ts";
import type { Candidate } from "./candidate.ts";
import { confirm, firstResult, lookForLateLandings } from "./confirm.ts";
import { whileSending } from "./long-send.ts";
import { storePayload } from "./payloads.ts";
import { keepSentCopy } from "./sent-copy.ts";

/** An output is kept with its operation, which every decision about it reads. */
const LONGEST_OUTPUT = 65_536;

/** Undefined if what was to be committed is gone, or another broker has taken it up. */
export async function commit(
  broker: Broker,
  key: string,
  origin: Origin,
  candidate: Candidate,
): Promise<EffectAnswer | undefined> {
  // All of this runs again if the registry or the operation changes before the barrier has decided.
  const admitted = await withFreshChecks(broker, async (membership) => {
    const operation = await requireOperation(broker, key);
    // A repeat of what has landed is answered from the target, and goes no further.
    const repeat = "asked" in origin ? await firstResult(broker, operation, origin.asked) : undefined;
    if (repeat && "decision" in repeat) return repeat;
    // 1. Check the packet again, under today's registry and time, and find the planned action.
    const plan = repeat ?? (await candidate.plan(membership, operation));
    // 2. Inspect the proposal against the live target. Judge its paths, approvals and grants.
    const inspected = "faults" in plan ? plan : await candidate.inspect(membership, plan);
    // 3. Look for abandoned tries. One that has not landed by now can only land on the state that it saw.
    const { lookedFor, ...unread } = await lookForLateLandings(broker, operation);
    const checked = unread.faults.length > 0 ? unread : inspected;
    // 4. The barrier: in one transaction, refuse it, stage it, or record the intent.
    return passBarrier(broker, membership, operation, { origin, checked, lookedFor }, candidate);
  });
  if (admitted.decision === "SUPERSEDED") return undefined;
  if (admitted.decision === "STAGED") return { ...admitted, advice: await candidate.advice() };
  if (admitted.decision !== "INTENDED") return admitted;

  const { intent } = admitted;
  try {
    // 5. Send, once.
    const inspected = await candidate.inspected;
    const [sent] = await Promise.all([
      whileSending(broker, key, intent, send(broker, key, inspected, admitted)),
      keepSentCopy(broker, intent, inspected),
    ]);
    // 6. Confirm, believing only what the target shows.
    const observation = await confirm(broker, key, intent, sent);
    // 7. Settle the intent, and receipt it.
    const settled = await decide(broker, settle, {
      key,
      intent,
      observation,
      output: outputOf(broker, sent),
    });
    return settled.decision === "REJECT"
      ? settled
      : { ...settled, advice: adviceOn(sent) ?? inspected.advice };
  } catch (error) {
    return unrecorded(broker, key, intent, error);
  }
}

/** No send starts after `deadline`, which is by this host's clock. */
type Intended = { decision: "INTENDED"; intent: Intent; deadline: number };

/** A payload goes into the ledger only once the barrier has said that it will be staged. */
export async function passBarrier(
  broker: Broker,
  { version: registryVersion }: Membership,
  { key, revision }: Operation,
  found: Pick<Admission, "origin" | "checked" | "lookedFor">,
  candidate: Candidate,
): Promise<EffectAnswer | Intended | (Admitted & { decision: "SUPERSEDED" })> {
  const usual = limitsOf(broker.home.settings);
  const leadMs = "faults" in found.checked ? 0 : ((await candidate.inspected).leadMs ?? 0);
  const limits = { ...usual, sendMs: usual.sendMs + leadMs };
  for (let payload: Payload | undefined; ; ) {
    const deadlineOf = startSendClock(broker, limits.sendMs);
    const admitted = await decide(broker, admit, {
      ...found,
      key,
      revision,
      registryVersion,
      payload,
      limits,
    });
    if (admitted.decision === "CHECK_AGAIN") throw new StaleCheck();
    if (admitted.decision === "INTENDED") return { ...admitted, deadline: deadlineOf(admitted.intent) };
    if (admitted.decision !== "NEEDS_PAYLOAD") return admitted;
    payload = await storePayload(broker.ledger, (await candidate.inspected).payload());
  }
}

/**
 * To be called before an intent is asked for, so that a broker that is paused after that starts no send.
 * The function that it gives works out the connector's deadline, by whichever clock leaves the least time.
 */
export function startSendClock({ ledger }: Broker, sendMs: number): (intent: Intent) => number {
  const [wallEnd, monotonicEnd] = [Date.now() + sendMs, performance.now() + sendMs];
  return ({ deadline }) =>
    Math.min(wallEnd, Date.now() + Math.min(monotonicEnd - performance.now(), deadline - ledger.now()));
}

function send(
  broker: Broker,
  key: string,
  inspected: Inspected,
  { intent, deadline }: Intended,
): Promise<SendResult> {
  return inspected
    .execute(deadline, () => decide(broker, isStopped, { key, id: intent.id }))
    .catch((error) => ({ outcome: "unknown", message: messageOf(error) }));
}

function outputOf({ crypto }: Broker, sent: SendResult): Intent["output"] {
  const value = "output" in sent ? sent.output : undefined;
  if (!value) return undefined;
  const text = canonical(value);
  const tooLong = { left_out: `the output is over ${LONGEST_OUTPUT} characters` };
  return { value: text.length > LONGEST_OUTPUT ? tooLong : value, sha256: crypto.sha256(text) };
}

const adviceOn = (sent: SendResult) =>
  sent.outcome === "confirmed" && sent.wasThere
    ? "The target showed it already, so nothing was sent."
    : undefined;

/** The intent is durable, so the sweeper settles it later. Until then, nobody may hear that it failed. */
function unrecorded({ log }: Broker, key: string, { action }: Intent, error: unknown): EffectAnswer {
  log.error({ key, cause: messageOf(error) }, "the outcome of an effect could not be recorded");
  const message = `${action} may have been sent, and the broker could not record how that ended`;
  return { ...refusal([reason("effect_unconfirmed", message)]), key };
}
