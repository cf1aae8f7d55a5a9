import { expect, onTestFinished, test, vi } from "vitest";
import { startSendClock } from "../../src/broker/commit/commit.ts";
import { watchDeadline } from "../../src/connectors/deadline.ts";
import { DAY, SECOND } from "../../src/protocol/time.ts";

test("setting the clock back gives a send no more time, before its connector is called or after", () => {
  vi.useFakeTimers({ toFake: ["Date", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const deadline = Date.now() + 30 * SECOND;
  const deadlineOf = startSendClock({ ledger: { now: () => Date.now() } }, 30 * SECOND);
  vi.advanceTimersByTime(20 * SECOND);
  vi.setSystemTime(Date.now() - DAY);
  const isLate = watchDeadline(deadlineOf({ deadline }));
  vi.setSystemTime(Date.now() - DAY);
  vi.advanceTimersByTime(9 * SECOND);
  expect(isLate()).toBe(false);
  vi.advanceTimersByTime(2 * SECOND);
  expect(isLate()).toBe(true);
});
