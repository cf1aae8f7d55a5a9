import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY, MINUTE, parseDeadline, parseTime } from "../../src/protocol/time.ts";
import { runs } from "./runs.ts";

test.each([
  ["2030-03-04T05:06:07Z", "2030-03-04T05:06:07Z"],
  ["20300304 050607+01", "2030-03-04T04:06:07Z"],
  ["2030-03-04x05-0130", "2030-03-04T06:30:00Z"],
  ["2030-03-04T05:06:07,25+00:00:07", "2030-03-04T05:06:00.250Z"],
  ["2030-W01T00Z", "2029-12-31T00:00:00Z"],
  ["2026-W53-7T00Z", "2027-01-03T00:00:00Z"],
  ["0001-01-01T00:00Z", "0001-01-01T00:00:00Z"],
  ["2028-02-29T00Z", "2028-02-29T00:00:00Z"],
])("reads %s", (text, expected) => expect(parseTime(text)).toBe(Date.parse(expected)));

test("cuts a fraction to microseconds", () => {
  expect(parseTime("1970-01-01T00:00:00.0000019Z")).toBe(0.001);
});

test.each([
  ...[
    "2030-01-01",
    "2030-01-01T00:00:00",
    "2030-01-01T00:00:00z",
    "2030-01-01T00:00:60Z",
    "2030-01-01T24:00Z",
  ],
  ...["0000-01-01T00Z", "2030-02-29T00Z", "2030-13-01T00Z", "2030-01-00T00Z", "2030-W53T00Z", "2030-W00T00Z"],
  ...["2030-01-01T00+24:00", " 2030-01-01T00Z", "2030-01-01T00Z\n", "2030-0101T00Z", 1893456000, null],
])("refuses %j", (text) => expect(parseTime(text)).toBeUndefined());

const instant = fc.integer({ min: Date.parse("0002-01-01"), max: Date.parse("9998-12-31") });
const twoDigits = (number) => String(number).padStart(2, "0");

test("reads any instant at any offset, with or without punctuation", () => {
  const property = fc.property(instant, fc.integer({ min: -1439, max: 1439 }), (time, offset) => {
    const local = new Date(time + offset * MINUTE).toISOString().slice(0, -1);
    const size = Math.abs(offset);
    const zone = `${offset < 0 ? "-" : "+"}${twoDigits(Math.floor(size / 60))}:${twoDigits(size % 60)}`;
    expect(parseTime(local + zone)).toBe(time);
    expect(parseTime(local.replace(/[-:]/g, "") + zone.replace(":", ""))).toBe(time);
  });
  fc.assert(property, runs(1000));
});

test("reads any day as a week date", () => {
  const property = fc.property(instant, (time) => {
    const midnight = Math.floor(time / DAY) * DAY;
    const weekday = new Date(midnight).getUTCDay() || 7;
    const thursday = midnight + (4 - weekday) * DAY;
    const year = new Date(thursday).toISOString().slice(0, 4);
    const week = Math.floor((thursday - Date.parse(`${year}-01-01`)) / (7 * DAY)) + 1;
    expect(parseTime(`${year}-W${twoDigits(week)}-${weekday}T00Z`)).toBe(midnight);
  });
  fc.assert(property, runs(1000));
});

test("a deadline is a duration or a time, and never a bare number", () => {
  const deadlines = ["2m", "1970-01-02T00:00:00Z", "20300101", "999999w"].map((text) =>
    parseDeadline(text, 5),
  );
  expect(deadlines).toEqual([120_005, 86_400_000, undefined, undefined]);
});
