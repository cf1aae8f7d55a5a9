import fc from "fast-check";
import { expect, test } from "vitest";
import { EVENTS } from "../../src/api/vocabulary.ts";
import { EventTable } from "../../src/lifecycle/event-table.ts";

const text = fc.constantFrom(undefined, "a", "b");
const event = fc.record({
  event: fc.constantFrom(...EVENTS),
  time: fc.double({ noNaN: true }),
  handoff_id: fc.constantFrom("a", "c"),
  actor: text,
  reason: text,
  expected_artifact: text,
  trace_id: text,
});

test("it gives back each operation's events as they were added, however many there are", () => {
  const lines = fc.array(fc.tuple(fc.constantFrom("x", "y", "z"), event), { maxLength: 300, size: "max" });
  const property = fc.property(lines, (added) => {
    const table = new EventTable();
    for (const [key, each] of added) table.add(key, each);
    const keys = [...new Set(added.map(([key]) => key))];
    expect([...table.byOperation()]).toEqual(
      keys.map((key) => [key, added.filter(([other]) => other === key).map(([, each]) => each)]),
    );
  });
  fc.assert(property, { seed: 1 });
});
