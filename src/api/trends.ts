import * as z from "zod/mini";
import { DAY } from "../protocol/time.ts";

const count = z.int();

export const TREND_WINDOWS = ["24h", "7d", "30d"] as const;
export type TrendWindow = (typeof TREND_WINDOWS)[number];

/** Each window ends now and has exactly this length, whatever the local clock did meanwhile. */
export const WINDOW_MS: Record<TrendWindow, number> = { "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY };

export function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

export const trendsQuerySchema = z.strictObject({
  window: z.enum(TREND_WINDOWS),
  /** Where the hours and days begin. By default, UTC. */
  zone: z.optional(
    z.string().check(z.maxLength(64), z.refine(isTimeZone, "expected a time zone such as Europe/Berlin")),
  ),
});
export type TrendsQuery = z.infer<typeof trendsQuerySchema>;

/** In milliseconds. Each is the shortest measured time that at least that share of the times did not exceed. */
const spread = z.nullable(z.object({ count, median: z.number(), p95: z.number() }));

export const trendsSchema = z.object({
  from: z.string(),
  until: z.string(),
  zone: z.string(),
  /**
   * Local hours or days, oldest first. The first starts at `from` and the last ends at `until`, so both may be short.
   * An operation counts once for each outcome, in the period in which it last had it.
   */
  periods: z.array(z.object({ start: z.string(), verified: count, troubled: count, closed: count })),
  /** How many refusals named each code. The commonest is first. */
  refusals: z.array(z.object({ code: z.string(), count })),
  times: z.object({ accept: spread, approve: spread, verify: spread }),
  /** The tasks that ended in the window, what they asked of people in their whole lives, and how many asked how often. */
  decisions: z.object({ tasks: count, asked: count, none: count, one: count, more: count }),
});
export type Trends = z.infer<typeof trendsSchema>;
