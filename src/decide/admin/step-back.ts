import { BARRIER, STATES } from "../../api/vocabulary.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import { ledgerTime } from "../../ledger/holding.ts";
import { CLOCK_STEP } from "../../ledger/receipt.ts";
import { classify } from "../../lifecycle/classify.ts";
import { noLaterThan } from "../../lifecycle/history.ts";
import { canonical } from "../../protocol/canonical.ts";
import { formatTime, HOUR, parseTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { movedDeadline, unfinishedStep, wouldRevive } from "../core/clock.ts";
import { type Draft, rule } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import { journal, note } from "../core/journal.ts";
import { type Intent, isCancelled, type Operation } from "../core/operation.ts";
import { type ClockStep, CONTROL } from "../core/records.ts";

/** PostgreSQL takes the lock from a broker that thinks for three seconds. */
const OPERATIONS_AT_ONCE = 500;

/**
 * Takes the ledger's time back from `from` to now, and every stored time with it. The sequencer runs this
 * before any other command, as often as it takes to finish. A new time in a record needs a line here.
 */
export const stepBack = rule((draft, { from }: { from: number }): void => {
  const step = unfinishedStep(draft.control) ?? declare(draft, from);
  const { movedThrough = "" } = step;
  const ranges = [
    ...STATES.filter((state) => state !== "verified").map((state) => INDEX.inState(state)),
    INDEX.verifiedAfter(step.to),
    INDEX.dueAfter(step.to),
  ];
  const left = distinct(ranges.flatMap((range) => draft.find(range)))
    .filter((key) => key > movedThrough)
    .sort();
  const keys = left.slice(0, OPERATIONS_AT_ONCE);
  const records = keys.map((key) => [draft.get("operation", key), draft.claim(key)] as const);
  for (const [operation, claim] of records) if (operation) moveOperation(draft, operation, claim, step);

  const earlier = draft.control.clockSteps?.filter(({ receipt }) => receipt !== step.receipt) ?? [];
  const progress = { ...step, movedThrough: left.length > keys.length ? keys.at(-1) : undefined };
  draft.put("control", CONTROL, { ...draft.control, clockSteps: [...earlier, progress] });
});

/** Writes the receipt, and moves all that is not an operation. */
function declare(draft: Draft, from: number): ClockStep {
  const { now: to, control } = draft;
  const { hold, wentBack } = control;
  const details = { clock: { from: formatTime(from) } };
  const receipt = note(draft, undefined, { ...CLOCK_STEP, actor: BARRIER, details });
  const step = { from, to, receipt };
  draft.put("control", CONTROL, {
    ...control,
    hold: hold && { ...hold, since: Math.min(hold.since, to) },
    pauses: control.pauses?.map((pause) => ({ ...pause, since: Math.min(pause.since, to) })),
    wentBack: wentBack && { mark: wentBack.at, ...wentBack, at: Math.min(wentBack.at, to) },
  });
  movePasses(draft, step);
  for (const id of draft.find(INDEX.runs)) {
    const run = draft.get("run", id);
    if (run?.expiresAt) draft.put("run", id, { ...run, expiresAt: movedDeadline(run.expiresAt, step) });
  }
  expireGrants(draft, step);
  for (const id of draft.find(INDEX.uploads)) {
    const upload = draft.get("upload", id);
    // One that is still coming in must not lose its first chunks, so it gets its whole hour again.
    if (upload) draft.put("upload", id, { ...upload, expiresAt: Math.min(upload.expiresAt, to + HOUR) });
  }
  return step;
}

function movePasses(draft: Draft, step: ClockStep): void {
  for (const id of draft.find(INDEX.passes)) {
    const pass = draft.get("pass", id);
    if (!pass) continue;
    const enrolment = pass.enrolment && {
      ...pass.enrolment,
      until: movedDeadline(pass.enrolment.until, step),
    };
    draft.put("pass", id, { ...pass, expiresAt: movedDeadline(pass.expiresAt, step), enrolment });
  }
}

/** Those that had expired, and those signed by a clock that was ahead, which would last longer than was meant. */
function expireGrants(draft: Draft, step: ClockStep): void {
  for (const id of draft.find(INDEX.grants)) {
    const grant = draft.get("grant", id);
    if (!grant || grant.revoked || grant.expired) continue;
    const isFromAhead = (parseTime(grant.signed.signed_at) ?? 0) > step.to + HOUR;
    if (!isFromAhead && !wouldRevive(parseTime(grant.signed.expires_at), step)) continue;
    draft.put("grant", id, { ...grant, expired: true });
    note(draft, undefined, {
      kind: "grant",
      decision: "expired",
      actor: BARRIER,
      details: { grant: { id } },
    });
  }
}

function moveOperation(draft: Draft, before: Operation, claim: Claim | undefined, step: ClockStep): void {
  const { to } = step;
  const { key, history } = before;
  const intent = before.intent && movedIntent(before.intent, step);
  const moved = { ...withTimesMoved(withExpiriesKept(before, step), step), intent };
  if ((parseTime(claim?.reserved_at) ?? 0) > to)
    draft.put("claim", key, { ...claim, reserved_at: ledgerTime(to) });

  const { expires_at, effect_unknown_from } = history.conditions ?? {};
  const unknownFrom = intent && !intent.unknown ? intent.deadline : to;
  const conditions = {
    no_later_than: moved.history === history ? undefined : to,
    expires_at: wouldRevive(expires_at, step) ? to : undefined,
    effect_unknown_from: (effect_unknown_from ?? 0) > to ? unknownFrom : undefined,
  };
  const stated = Object.entries(conditions).filter(([, time]) => time !== undefined);
  const { state, changesAt } = classify(moved.history, draft.now);
  // An export is read one operation at a time, so each whose status moves needs a receipt of its own.
  if (stated.length > 0 || state !== before.status.state) {
    const entry = { kind: "status", decision: "retimed", actor: BARRIER };
    journal(draft, moved, { ...entry, conditions: Object.fromEntries(stated) });
    return;
  }
  const after = { ...moved, status: { ...moved.status, changesAt } };
  if (canonical(after) !== canonical(before)) draft.put("operation", key, after);
}

/** Its send may be about to start at any broker, so it has as long from now as it was given at first. */
function movedIntent(intent: Intent, step: ClockStep): Intent {
  const { startedAt = intent.deadline } = intent;
  const deadline = intent.deadline - Math.max(0, startedAt - step.to);
  const checkAt = intent.unknown ? movedDeadline(intent.checkAt, step) : deadline;
  return { ...intent, startedAt: Math.min(startedAt, step.to), deadline, checkAt };
}

/** Signed times cannot be moved, so what had expired is marked. An amendment brings new terms, without the marks. */
function withExpiriesKept(operation: Operation, step: ClockStep): Operation {
  const { terms, approvals = [], voided = [], revision } = operation;
  if (isCancelled(operation)) return operation;
  const expired = approvals.filter(({ approval }) => wouldRevive(parseTime(approval.expires_at), step));
  const isMarked = terms !== undefined && terms.expiresAt > step.to;
  if (!isMarked && expired.length === 0) return operation;
  return {
    ...operation,
    revision: revision + 1,
    approvals: operation.approvals?.filter((given) => !expired.includes(given)),
    voided: [...voided, ...expired.map(({ digest }) => digest)],
    terms: isMarked
      ? {
          ...terms,
          expiresAt: wouldRevive(terms.expiresAt, step) ? step.to : terms.expiresAt,
          timeReached: Math.max(terms.timeReached ?? 0, step.from),
        }
      : terms,
  };
}

function withTimesMoved(operation: Operation, step: ClockStep): Operation {
  const { history, status, stages, abandoned, verification, recovery, followUpAt, tendAt } = operation;
  const past = (time: number) => Math.min(time, step.to);
  const due = (time: number) => movedDeadline(time, step);
  return {
    ...operation,
    history: noLaterThan(history, step.to),
    status: { ...status, since: past(status.since) },
    stages: stages?.map((each) => ({
      ...each,
      since: past(each.since),
      retryAt: each.retryAt && due(each.retryAt),
    })),
    abandoned: abandoned?.map((each) => ({
      ...each,
      deadline: past(each.deadline),
      lastLooks: undefined,
      checkAt: due(each.checkAt),
    })),
    verification: verification && { ...verification, dueAt: due(verification.dueAt) },
    recovery: recovery && { ...recovery, firstAt: past(recovery.firstAt), lastAt: past(recovery.lastAt) },
    followUpAt: followUpAt && due(followUpAt),
    tendAt: tendAt && due(tendAt),
  };
}
