import fc from "fast-check";
import { expect, test } from "vitest";
import { formatLineTime } from "../../src/lifecycle/line-time.ts";
import { DAY } from "../../src/protocol/time.ts";

test("a time is spelled as Date spells it, in any year and beside any other time", () => {
  const day = fc.oneof(fc.integer({ min: -1, max: 1 }), fc.integer({ min: -800_000, max: 3_000_000 }));
  const clock = fc.oneof(fc.nat(DAY), fc.constantFrom(-0.5, 0.5, 999.999, DAY - 0.001));
  const property = fc.property(day, fc.array(clock, { minLength: 1 }), (days, clocks) => {
    const times = clocks.map((each) => days * DAY + each);
    expect(times.map(formatLineTime)).toEqual(times.map((time) => new Date(time).toISOString()));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
