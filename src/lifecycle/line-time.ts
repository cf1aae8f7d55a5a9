import { HOUR, MINUTE, parseTime, SECOND } from "../protocol/time.ts";

const PLAIN_TIME = /^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?(?:Z|[+-]\d\d:\d\d)$/;

let lastDay: { date: string; offset: string; midnight: number | undefined } | undefined;

const digit = (text: string, at: number) => text.charCodeAt(at) - 48;
const twoDigits = (text: string, at: number) => digit(text, at) * 10 + digit(text, at + 1);

/**
 * `parseTime`, which by itself takes as long as parsing the line. Neighbouring lines share their day and
 * offset, so it is asked once for their midnight, and the clock is added to that.
 */
export function parseLineTime(value: unknown): number | undefined {
  if (typeof value !== "string" || !PLAIN_TIME.test(value)) return parseTime(value);
  const offsetAt = value.length - (value.endsWith("Z") ? 1 : 6);
  const [date, offset] = [value.slice(0, 10), value.slice(offsetAt)];
  if (lastDay?.date !== date || lastDay.offset !== offset) {
    lastDay = { date, offset, midnight: parseTime(`${date}T00:00${offset}`) };
  }
  if (lastDay.midnight === undefined) return undefined;
  let microseconds = 0;
  for (let at = 20; at < 26; at++) microseconds = microseconds * 10 + (at < offsetAt ? digit(value, at) : 0);
  const clock = twoDigits(value, 11) * HOUR + twoDigits(value, 14) * MINUTE + twoDigits(value, 17) * SECOND;
  return lastDay.midnight + clock + microseconds / 1000;
}
