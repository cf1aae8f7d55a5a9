import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { byCodePoint, canonical, formatJson } from "../../src/protocol/canonical.ts";
import { JsonError, parseJson } from "../../src/protocol/json.ts";
import { runs } from "./runs.ts";

const tricky = fc.constantFrom(...'a:"\\{}u,1 \n\0é\uffff😀', "__proto__", "\\ud800", "NaN");
const text = fc.oneof(fc.string({ unit: tricky, maxLength: 5 }), fc.string({ unit: "binary", maxLength: 3 }));
const double = fc.double({ noNaN: true, noDefaultInfinity: true });
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, double, fc.integer(), fc.bigInt(), fc.boolean(), fc.constant(null)),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(text, tie("value"), { maxKeys: 4 }),
  ),
}));

function faultOf(work) {
  try {
    work();
  } catch (error) {
    expect(error).toBeInstanceOf(JsonError);
    return error;
  }
  return undefined;
}

const escaped = (key) =>
  `"${key.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;

describe("strict JSON", () => {
  test.each([
    ['{"a":1,"a":1}', "duplicate_key"],
    ['{"a":"x:y","\\u0061":1}', "duplicate_key"],
    ['{"a":1,"a":"\\u003a"}', "duplicate_key"],
    ['[{"__proto__":1,"__proto__":2}]', "duplicate_key"],
    ["NaN", "non_finite_number"],
    ['{"a": NaN}', "non_finite_number"],
    ["[Infinity]", "non_finite_number"],
    ['{"a":-Infinity}', "non_finite_number"],
    ["[1e999]", "non_finite_number"],
    ['"\\ud800"', "unreadable"],
    ['{"\\ud800":"5"}', "unreadable"],
    ['"\udc00"', "unreadable"],
    ["", "unreadable"],
    ["[1,]", "unreadable"],
    [Buffer.from([0x22, 0xe9, 0x22]), "unreadable"],
  ])("refuses %j as %s", (source, fault) => {
    expect(faultOf(() => parseJson(source))?.fault).toBe(fault);
  });

  test("has limits on depth and digits", () => {
    const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
    expect(canonical(parseJson(nested(100)))).toBe(nested(100));
    expect(faultOf(() => parseJson(nested(101))).message).toMatch(/deeper than 100/);
    expect(faultOf(() => parseJson(nested(400_000))).message).toMatch(/deeper than 100/);
    expect(parseJson("9".repeat(4300))).toBe(10n ** 4300n - 1n);
    expect(faultOf(() => parseJson("9".repeat(4301))).message).toMatch(/4300 digits/);
  });

  test("reads past a byte order mark", () => {
    expect([parseJson("\ufeff[1]"), parseJson(Buffer.from("\ufeff[1]"))]).toEqual([[1], [1]]);
  });

  test("cuts a long repeated key", () => {
    const key = "😀".repeat(65);
    expect(faultOf(() => parseJson(`{"${key}":1,"${key}":2}`)).key).toBe(`${"😀".repeat(61)}...`);
  });

  test.each(['{"private_key": sesame}', '{"private_key": "sesame",}', "sesame", '["sesame" x]'])(
    "does not quote %s in its error",
    (source) => expect(faultOf(() => parseJson(source)).message).not.toContain("sesame"),
  );

  test("finds a repeated key however it is spelled, and only then", () => {
    const member = fc.tuple(text, fc.boolean(), value);
    const property = fc.property(fc.array(member, { maxLength: 4 }), fc.boolean(), (given, repeat) => {
      const members = repeat && given[0] ? [...given, [given[0][0], !given[0][1], given.at(-1)[2]]] : given;
      const spelled = members.map(
        ([key, isEscaped, item]) => `${(isEscaped ? escaped : JSON.stringify)(key)} :${canonical(item)}`,
      );
      const repeats = new Set(members.map(([key]) => key)).size < members.length;
      expect(faultOf(() => parseJson(`[{${spelled}}]`))?.fault).toBe(repeats ? "duplicate_key" : undefined);
    });
    fc.assert(property, runs(500));
  });

  test("accepts no damaged text that the engine refuses, and throws only its own error", () => {
    const property = fc.property(value, fc.nat(), fc.nat(2), tricky, (item, place, length, insert) => {
      const whole = canonical(item);
      const at = place % whole.length;
      const damaged = whole.slice(0, at) + insert + whole.slice(at + length);
      if (!faultOf(() => parseJson(damaged))) expect(() => JSON.parse(damaged)).not.toThrow();
    });
    fc.assert(property, runs(500));
  });
});

describe("canonical JSON", () => {
  test.each([
    ["[-0, -0.0, 7.0, 2E3]", "[0,0,7,2000]"],
    ["[0.00025, 0.000025, 3e-12]", "[0.00025,2.5e-05,3e-12]"],
    ["[9007199254740993, 9007199254740993.0]", "[9007199254740993,9007199254740992]"],
    ['{"😀":1, "\uffff":2, "9":3, "10":4}', '{"10":4,"9":3,"\uffff":2,"😀":1}'],
    ['"\\u001f\\/\\u007f\\u2028\\b"', '"\\u001f/\x7f\u2028\\b"'],
  ])("writes %s", (source, expected) => expect(canonical(parseJson(source))).toBe(expected));

  test.each([[new Date(0)], [new Map()], [[undefined]], [() => 1], [Number.NaN]])("refuses %s", (item) => {
    expect(() => canonical({ item })).toThrow(JsonError);
  });

  test("survives being written and read, compact or indented", () => {
    const property = fc.property(value, (item) => {
      expect(canonical(parseJson(canonical(item)))).toBe(canonical(item));
      expect(canonical(parseJson(formatJson(item)))).toBe(canonical(item));
    });
    fc.assert(property, runs(500));
  });

  test("keeps every double's value", () => {
    fc.assert(
      fc.property(double, (number) => Number(canonical(number)) === number),
      runs(2000),
    );
  });

  test("ignores the order of members, and sorts keys as their UTF-8 bytes sort", () => {
    const property = fc.property(fc.uniqueArray(text), (keys) => {
      const sorted = keys.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
      expect(keys.toSorted(byCodePoint)).toEqual(sorted);
      const expected = `{${sorted.map((key) => `${JSON.stringify(key)}:0`)}}`;
      expect(canonical(Object.fromEntries(keys.map((key) => [key, 0])))).toBe(expected);
    });
    fc.assert(property, runs(500));
  });
});
