export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const DATE = String.raw`(\d{4})(?:(-?)(\d\d)\2(\d\d)|(-?)W(\d\d)(?:\5([1-7]))?)`;
const CLOCK = String.raw`(\d\d)(?::?(\d\d)(?::?(\d\d))?)?(?:[.,](\d+))?`;
const OFFSET = String.raw`(?:(Z)|([+-])(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)?`;
const TIME = new RegExp(`^${DATE}.${CLOCK}${OFFSET}$`, "su");

/** An ISO 8601 time as epoch milliseconds, to the microsecond. It needs an offset unless `assumeUtc`. */
export function parseTime(value: unknown, { assumeUtc = false } = {}): number | undefined {
  const parts = typeof value === "string" ? TIME.exec(value) : null;
  if (!parts) return undefined;
  const [, year, , month, day, , week, weekday, hour, minute, second, fraction, zulu, sign, ...offset] =
    parts;
  if (year === "0000" || !(zulu || sign || assumeUtc)) return undefined;
  const midnight = week
    ? weekDate(Number(year), Number(week), Number(weekday ?? 1))
    : calendarDate(Number(year), Number(month), Number(day));
  const microseconds = fraction ? Number(fraction.slice(0, 6).padEnd(6, "0")) : 0;
  const shift = (sign === "-" ? -1 : 1) * clockTime(offset[0], offset[1], offset[2]);
  const time = midnight + clockTime(hour, minute, second) + microseconds / 1000 - shift;
  return Number.isNaN(time) ? undefined : time;
}

function clockTime(hour = "0", minute = "0", second = "0"): number {
  const [h, m, s] = [Number(hour), Number(minute), Number(second)];
  return h < 24 && m < 60 && s < 60 ? h * HOUR + m * MINUTE + s * SECOND : Number.NaN;
}

function calendarDate(year: number, month: number, day: number): number {
  const date = new Date(0);
  const time = date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 ? time : Number.NaN;
}

/** Week 1 holds 4 January, and a week belongs to the year of its Thursday. */
function weekDate(year: number, week: number, weekday: number): number {
  const fourth = calendarDate(year, 1, 4);
  const monday = fourth - ((new Date(fourth).getUTCDay() + 6) % 7) * DAY + (week - 1) * 7 * DAY;
  return new Date(monday + 3 * DAY).getUTCFullYear() === year ? monday + (weekday - 1) * DAY : Number.NaN;
}

export const formatTime = (time: number): string => new Date(time).toISOString();

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

/** `90s`, `15m`, `2h`, `7d` or `1w` as milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit] = /^(\d{1,9}(?:\.\d+)?) ?([smhdw]?)$/.exec(text) ?? [];
  return amount === undefined ? undefined : Number(amount) * (UNITS[unit ?? ""] ?? SECOND);
}

/** A duration from now, or a time. A bare number is neither: 20300101 does not mean that many seconds. */
export function parseDeadline(text: string, now: number): number | undefined {
  const duration = /\d$/.test(text) ? undefined : parseDuration(text);
  const time = duration === undefined ? parseTime(text) : now + duration;
  return time !== undefined && time < Date.UTC(10_000) ? time : undefined;
}

/** Rounded down to its largest unit. */
export function formatDuration(duration: number): string {
  const [unit, size] =
    Object.entries(UNITS).findLast(([name, size]) => name !== "w" && duration >= size) ?? [];
  return `${Math.max(0, Math.floor(duration / (size ?? SECOND)))}${unit ?? "s"}`;
}
