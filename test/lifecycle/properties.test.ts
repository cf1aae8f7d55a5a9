import fc from "fast-check";
import { expect, test } from "vitest";
import { EVENTS } from "../../src/api/vocabulary.ts";
import { foldReceipt } from "../../src/lifecycle/chained.ts";
import { classify } from "../../src/lifecycle/classify.ts";
import { classifyTexts } from "../../src/lifecycle/collector.ts";
import { parseRegistry } from "../../src/protocol/registry.ts";
import { at, ndjson, story, timeAt } from "./story.ts";

const check = (property) => fc.assert(property, { seed: 7, numRuns: 1500 });
const maybe = (...values) => fc.constantFrom(undefined, ...values);

// Few values of each, so that ties and near misses are common.
const anyEvent = fc.record({
  time: fc.constantFrom(0, 1, 4, 7, 130, 1000).map(timeAt),
  operation_id: fc.constantFrom("job", "job", "job", "other"),
  handoff_id: fc.constantFrom("a", "a", "a", "b"),
  event: fc.constantFrom("delegated", "completed", ...EVENTS),
  actor: maybe("owner", "builder", "operator", "stranger"),
  reason: maybe("approval", "input"),
  expected_artifact: maybe(undefined, undefined, "x", "y"),
  trace_id: maybe("t1", "t2"),
});
const registry = parseRegistry({ agents: { owner: {}, builder: {}, operator: { operator: true } } });

test("order, repetition and splitting over files change nothing", () => {
  const scattered = fc.array(anyEvent, { minLength: 1, maxLength: 12, size: "max" }).chain((events) =>
    fc.subarray(events).chain((repeats) => {
      const all = [...events, ...repeats];
      return fc.tuple(
        fc.constant(events),
        fc.shuffledSubarray(all, { minLength: all.length }),
        fc.nat(all.length),
      );
    }),
  );
  check(
    fc.property(scattered, maybe(registry), fc.nat(2000), ([events, shuffled, cut], registry, now) => {
      const options = { now: at(now), registry };
      const files = { one: ndjson(shuffled.slice(cut)), two: ndjson(shuffled.slice(0, cut)) };
      expect(classifyTexts(files, options)).toEqual(classifyTexts({ whole: ndjson(events) }, options));
    }),
  );
});

test("changesAt is exactly when the state or its cause next changes", () => {
  const soon = fc.option(fc.integer({ min: 1, max: 60 }), { nil: undefined, freq: 2 });
  const limit = fc.integer({ min: 1, max: 20 }).map((milliseconds) => milliseconds / 1000);
  const conditions = fc.record({
    limits: fc.record({ ack_seconds: limit, evidence_seconds: limit, verify_seconds: limit }),
    expires_at: soon,
    effect_unknown_from: soon,
    evidence_unreachable: maybe(false, false, false, true),
    dependency_cancelled: maybe(null, null, null, "base"),
  });
  const names = fc.array(fc.constantFrom("accepted", "progress", "completed", ...EVENTS), { maxLength: 5 });
  check(
    fc.property(names, conditions, (names, conditions) => {
      const history = ["delegated", ...names].reduce(
        (before, name, time) =>
          foldReceipt(before, { events: story(`0 ${name} reason=input`), conditions }, time),
        undefined,
      );
      // Every millisecond, until all limits have passed.
      const timeline = Array.from({ length: 64 }, (_, now) => classify(history, now));
      const changes = timeline.map(({ cause }, now) => {
        const next = timeline.findIndex((later, time) => time > now && later.cause !== cause);
        return next === -1 ? undefined : next;
      });
      expect(timeline.map(({ changesAt }) => changesAt)).toEqual(changes);
    }),
  );
});
