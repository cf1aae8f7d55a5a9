import { MINUTE } from "../../../protocol/time.ts";

/** Every zone is a whole number of these from UTC, and changes its offset on one. */
const QUARTER_HOUR = 15 * MINUTE;

/** `from`, and the start of each local hour or day after it. A day on which the clocks change is longer or shorter. */
export function periodStarts(from: number, until: number, unit: "hour" | "day", timeZone: string): number[] {
  // With its offset, an hour that comes twice has two names.
  const names = new Intl.DateTimeFormat(
    "en",
    unit === "day" ? { timeZone } : { timeZone, hour: "numeric", timeZoneName: "longOffset" },
  );
  const starts = [from];
  let name = names.format(from);
  for (let time = from - (from % QUARTER_HOUR) + QUARTER_HOUR; time <= until; time += QUARTER_HOUR) {
    const next = names.format(time);
    if (next !== name) starts.push(time);
    name = next;
  }
  return starts;
}
