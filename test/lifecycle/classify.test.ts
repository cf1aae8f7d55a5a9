import { describe, expect, test } from "vitest";
import { CAUSES } from "../../src/lifecycle/causes.ts";
import { foldReceipt } from "../../src/lifecycle/chained.ts";
import { classify } from "../../src/lifecycle/classify.ts";
import { parseRegistry } from "../../src/protocol/registry.ts";
import { at, collect, ndjson, story, verdictOf } from "./story.ts";

const TAKEN = "0 delegated, 10 accepted";
const DONE = `${TAKEN}, 20 completed`;
const RETRIED = "0 delegated, 100 delegated handoff_id=b";
const RETAKEN = `${RETRIED}, 110 accepted handoff_id=b`;

// biome-ignore format: a table reads best with a row to a line
const STORIES = [
  ["at the acknowledgement limit", "0 delegated", 120, "queued delegated"],
  ["past the acknowledgement limit", "0 delegated", 120.001, "orphaned never_accepted"],
  ["accepted late", "0 delegated, 500 accepted", 510, "working active"],
  ["at the evidence window", TAKEN, 910, "working active"],
  ["past the evidence window", TAKEN, 910.001, "stuck no_progress"],
  ["progress renews the window", `${TAKEN}, 900 progress`, 1800, "working active"],
  ["a heartbeat does not", `${TAKEN}, 900 heartbeat`, 911, "stuck no_progress"],
  ["a report shows acceptance", "0 delegated, 10 progress", 500, "working active"],
  ["a wait lasts all weekend", `${TAKEN}, 20 waiting reason=approval`, 250_000, "waiting waiting"],
  ["a wait that names nothing", `${TAKEN}, 900 waiting`, 911, "stuck no_progress"],
  ["progress ends a wait", `${TAKEN}, 20 waiting reason=approval, 5000 progress`, 5001, "working active"],
  ["at the verify limit", DONE, 140, "working verifying"],
  ["past the verify limit", DONE, 140.001, "failed_outcome never_verified"],
  ["a failed check", `${DONE}, 21 outcome_failed`, 22, "failed_outcome outcome_failed"],
  ["a report after a failed check", `${DONE}, 21 outcome_failed, 22 progress`, 23, "working active"],
  ["completed again at once", `${DONE}, 21 outcome_failed, 22 completed`, 23, "working verifying"],
  ["verified late", `${DONE}, 5000 outcome_verified`, 9000, "verified outcome_verified"],
  ["the latest verdict passes", `${DONE}, 21 outcome_failed, 30 outcome_verified`, 40, "verified outcome_verified"],
  ["the latest verdict fails", `${DONE}, 21 outcome_verified, 30 outcome_failed`, 40, "failed_outcome outcome_failed"],
  ["verified outranks closed", `${DONE}, 21 outcome_verified, 30 cancelled`, 40, "verified outcome_verified"],
  ["closed outranks failed", `${DONE}, 21 outcome_failed, 30 cancelled`, 40, "closed cancelled"],
  ["rejected", "0 delegated, 5 rejected", 9000, "closed rejected"],
  ["no delegation", "10 accepted", 20, "uncertain not_delegated"],
  ["an attempt nobody delegated", `${TAKEN}, 20 progress handoff_id=x`, 30, "uncertain not_delegated"],
  ["the same, before a real one", "0 progress handoff_id=x, 50 delegated", 60, "uncertain not_delegated"],
  ["nothing but a resolution", "10 resolved", 20, "uncertain not_delegated"],
  ["two acceptors", `${TAKEN}, 11 accepted actor=other`, 20, "uncertain two_acceptors"],
  ["two after an unnamed one", "0 delegated, 5 accepted actor=, 10 accepted, 11 accepted actor=other", 20, "uncertain two_acceptors"],
  ["one acceptor, restarted", `${TAKEN}, 900 accepted`, 1000, "working active"],
  ["another artifact", "0 delegated expected_artifact=x, 9 completed expected_artifact=y", 20, "uncertain artifact_differs"],
  ["delegated twice for two artifacts", "0 delegated expected_artifact=x, 9 delegated expected_artifact=y", 20, "uncertain artifact_differs"],
  ["delegated twice is one attempt", "0 delegated, 100 delegated", 121, "orphaned never_accepted"],
  ["self-verified", `${DONE}, 21 outcome_verified actor=builder`, 30, "uncertain self_verified"],
  ["self-verified beforehand", "0 delegated, 5 outcome_verified actor=builder, 10 accepted", 30, "uncertain self_verified"],
  ["self-verified behind another's report", "0 delegated, 4 progress actor=other, 5 outcome_verified actor=builder, 10 accepted", 30, "uncertain self_verified"],
  ["no actors at all", "0 delegated actor=, 1 accepted actor=, 2 completed actor=, 3 outcome_verified actor=", 30, "verified outcome_verified"],
  ["a retry has its own clock", RETRIED, 220, "queued delegated"],
  ["a retry leaves its forerunner's dispute", `${DONE}, 21 outcome_verified actor=builder, 100 delegated handoff_id=b`, 110, "queued delegated"],
  ["but not a stray attempt's", `${TAKEN}, 11 accepted actor=other, 20 progress handoff_id=x, 100 delegated handoff_id=b`, 110, "uncertain not_delegated"],
  ["the earlier attempt reports first", `${RETRIED}, 105 progress, 110 accepted handoff_id=b`, 120, "working active"],
  ["the earlier attempt reports later", `${RETAKEN}, 115.001 progress`, 120, "uncertain earlier_attempt_active"],
  ["the same, with a third delegated", `${RETAKEN}, 120 delegated handoff_id=c, 130 progress`, 140, "uncertain earlier_attempt_active"],
  ["the earlier attempt is cancelled", `${RETAKEN}, 130 cancelled`, 140, "working active"],
  ["resolved", `${TAKEN}, 11 accepted actor=other, 20 resolved`, 30, "working active"],
  ["resolved, with no delegation", "10 accepted, 20 resolved", 30, "working active"],
  ["resolving verifies nothing", `${DONE}, 21 outcome_verified actor=builder, 30 resolved`, 200, "failed_outcome never_verified"],
  ["a dispute after the resolution", `${TAKEN}, 20 resolved, 30 accepted actor=other`, 40, "uncertain two_acceptors"],
  ["skew: accepted before delegated", "2 delegated, 0 accepted", 500, "working active"],
  ["skew: verified before completed", `${DONE}, 19 outcome_verified`, 500, "verified outcome_verified"],
  ["skew: failed before completed", `${DONE}, 15 outcome_failed`, 30, "failed_outcome outcome_failed"],
  ["too long before to be skew", `${DONE}, 14.999 outcome_failed`, 30, "working verifying"],
  ["skew: between two attempts", `${RETAKEN}, 115 progress`, 120, "working active"],
  ["all in one instant", "0 outcome_failed, 0 completed, 0 accepted, 0 delegated", 1, "failed_outcome outcome_failed"],
];

test.each(STORIES)("%s", (_name, text, now, expected) => {
  expect(verdictOf(collect(ndjson(story(text)), now))).toBe(expected);
});

// biome-ignore format: a table reads best with a row to a line
const WRITERS = [
  ["known writers", `${DONE}, 21 outcome_verified`, "verified outcome_verified"],
  ["an unknown verifier", `${DONE}, 21 outcome_verified actor=stranger`, "uncertain untrusted_writer"],
  ["an unknown sender", "0 delegated actor=stranger", "uncertain untrusted_writer"],
  ["no actor", "0 delegated, 10 accepted actor=", "uncertain untrusted_writer"],
  ["the barrier's name outside a receipt", `${DONE}, 21 outcome_verified actor=waybill`, "uncertain untrusted_writer"],
  ["the sender cancels", `${TAKEN}, 20 cancelled`, "closed cancelled"],
  ["an operator cancels", `${TAKEN}, 20 cancelled actor=operator`, "closed cancelled"],
  ["the receiver cancels", `${TAKEN}, 20 cancelled actor=builder`, "uncertain untrusted_writer"],
  ["the sender resolves", `${TAKEN}, 20 resolved actor=owner`, "uncertain untrusted_writer"],
  ["a resolved forgery has no effect", `${TAKEN}, 20 outcome_verified actor=stranger, 25 resolved`, "working active"],
];

test.each(WRITERS)("under a registry: %s", (_name, text, expected) => {
  const registry = parseRegistry({
    agents: { owner: {}, builder: {}, reviewer: {}, operator: { operator: true } },
  });
  expect(verdictOf(collect(ndjson(story(text)), 30, { registry }))).toBe(expected);
});

// biome-ignore format: a table reads best with a row to a line
const CONDITIONS = [
  ["an effect in flight", TAKEN, { effect_unknown_from: at(50) }, 49.999, "working active", 50],
  ["an effect past its deadline", TAKEN, { effect_unknown_from: at(50) }, 50, "uncertain effect_unknown"],
  ["cancelled with an effect in flight", `${TAKEN}, 20 cancelled`, { effect_unknown_from: at(50) }, 30, "closed cancelled", 50],
  ["unreachable evidence", DONE, { evidence_unreachable: true }, 500, "uncertain evidence_unreachable"],
  ["before the expiry", `${TAKEN}, 20 waiting reason=approval`, { expires_at: at(50) }, 49.999, "waiting waiting", 50],
  ["at the expiry", TAKEN, { expires_at: at(50) }, 50, "uncertain expired"],
  ["finished before the expiry", `${DONE}, 21 outcome_verified`, { expires_at: at(50) }, 60, "verified outcome_verified"],
  ["a cancelled dependency", "0 delegated", { dependency_cancelled: "base" }, 5, "uncertain dependency_cancelled"],
  ["the handoff's own limit", "0 delegated", { limits: { ack_seconds: 1800 } }, 500, "queued delegated", 1800.001],
  ["behind its receiver's other work", "0 delegated", { queued_behind_others: "a" }, 500, "queued receiver_busy"],
  ["where an earlier attempt was", "0 delegated", { queued_behind_others: "other" }, 500, "orphaned never_accepted"],
];

const historyOf = (text) =>
  story(text).reduce(
    (history, event) => foldReceipt(history, { events: [event] }, Date.parse(event.time)),
    undefined,
  );

describe("what the barrier knows", () => {
  test.each(CONDITIONS)("%s", (_name, text, conditions, now, expected, next = undefined) => {
    const { state, cause, changesAt } = classify(foldReceipt(historyOf(text), { conditions }, 0), at(now));
    expect([`${state} ${cause}`, changesAt]).toEqual([expected, next && at(next)]);
  });

  test("null clears a condition, and undefined, which no receipt can hold, does not", () => {
    const unknown = foldReceipt(historyOf(TAKEN), { conditions: { effect_unknown_from: at(20) } }, 0);
    const after = (value) =>
      classify(foldReceipt(unknown, { conditions: { effect_unknown_from: value } }, 0), at(30));
    expect([after(null).state, after(undefined).state]).toEqual(["working", "uncertain"]);
  });

  test("in a chain, which has one clock, an earlier attempt's report is a dispute at once", () => {
    expect(classify(historyOf(`${RETAKEN}, 111 progress`), at(120)).cause).toBe("earlier_attempt_active");
  });
});

test("the tables reach every cause", () => {
  const expected = [
    ...STORIES.map((row) => row[3]),
    ...WRITERS.map((row) => row[2]),
    ...CONDITIONS.map((row) => row[4]),
  ];
  expect(new Set(expected.map((text) => text.split(" ")[1]))).toEqual(new Set(Object.keys(CAUSES)));
});
