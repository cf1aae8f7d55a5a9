import { InvalidArgumentError } from "commander";
import { parseTime } from "../protocol/time.ts";

/** An option's value as epoch milliseconds. */
export function timeArgument(text: string): number {
  const time = parseTime(text);
  if (time !== undefined) return time;
  throw new InvalidArgumentError("Give a time with an offset, such as 2027-01-04T10:00:00Z.");
}
