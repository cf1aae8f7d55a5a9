import { DAY, formatTime, HOUR, MINUTE, parseTime, SECOND } from "../protocol/time.ts";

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

let lastSpelled = { midnight: Number.NaN, codes: [0] };

/** `formatTime` in the same way: it is asked once for a day's midnight, and the clock is written over the zeros. */
export function formatLineTime(time: number): string {
  const midnight = Math.floor(Math.trunc(time) / DAY) * DAY;
  if (midnight !== lastSpelled.midnight) {
    lastSpelled = { midnight, codes: Array.from(formatTime(midnight), (letter) => letter.charCodeAt(0)) };
  }
  const { codes } = lastSpelled;
  const clock = Math.trunc(time) - midnight;
  const at = codes.length - "00:00:00.000Z".length;
  writeDigits(codes, at, 2, clock / HOUR);
  writeDigits(codes, at + 3, 2, (clock % HOUR) / MINUTE);
  writeDigits(codes, at + 6, 2, (clock % MINUTE) / SECOND);
  writeDigits(codes, at + 9, 3, clock % SECOND);
  return String.fromCharCode(...codes);
}

function writeDigits(codes: number[], at: number, width: number, value: number): void {
  for (let place = width - 1, rest = value | 0; place >= 0; place--, rest = (rest / 10) | 0) {
    codes[at + place] = 48 + (rest % 10);
  }
}
