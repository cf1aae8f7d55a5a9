import { byCodePoint, canonical } from "../protocol/canonical.ts";
import { JsonError, MAX_NESTING, parseJson } from "../protocol/json.ts";
import { savedWrongly } from "../protocol/line-faults.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";

/** A line's object, and the canonical text that is hashed. Nothing in it has been verified. */
export interface ReceiptLine {
  receipt: JsonObject;
  text: string;
}

/** Throws a `JsonError` that names the cause. */
export function readReceiptLine(line: string): ReceiptLine {
  return readIfCanonical(line) ?? readAnySpelling(line);
}

export function readAnySpelling(line: string): ReceiptLine {
  const receipt = parseLine(line);
  if (!isObject(receipt)) throw unreadable("it is not a JSON object; each line must hold one receipt");
  if (hasFractionalSeq(line, receipt)) throw unreadable("its seq is not written as an integer");
  return { receipt, text: canonical(receipt) };
}

const unreadable = (fault: string) => new JsonError("unreadable", fault);

function parseLine(line: string): unknown {
  if (/^[[{\s]+$/.test(line)) {
    throw unreadable("it holds only an opening bracket; if the file was pretty-printed, jq -c undoes that");
  }
  try {
    return parseJson(line);
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    const cause = savedWrongly(line);
    if (cause) throw unreadable(cause);
    const endsEarly = new RegExp(
      `^it is not valid JSON(?:: Unexpected end| at line 1, column ${line.length + 1}:)`,
    );
    throw unreadable(
      endsEarly.test(error.message)
        ? `it breaks off after ${line.length} characters, so it was cut short or wrapped`
        : error.message.replace(" at line 1, ", " at "),
    );
  }
}

const FRACTIONAL_MEMBER = /:\s*\d+[.eE][\d.eE+-]*(?=\s*[,}])/g;

/** The format refuses a seq of `1.0`, which parses as 1. Blanking such numbers shows whether it is one. */
function hasFractionalSeq(line: string, { seq }: JsonObject): boolean {
  const blanked = line.replace(FRACTIONAL_MEMBER, ":null");
  return typeof seq === "number" && blanked !== line && JSON.parse(blanked).seq === null;
}

/**
 * A shortcut for lines as the broker writes them, which refuses nothing: in any doubt it gives undefined.
 * A space, a repeated key or a respelled number only adds length, so a line of the canonical length has none.
 */
export function readIfCanonical(line: string): ReceiptLine | undefined {
  if (line.includes("\\") || EXPONENT.test(line) || !line.isWellFormed()) return undefined;
  try {
    const receipt: unknown = JSON.parse(line);
    return isObject(receipt) && canonicalLength(receipt, 0) === line.length
      ? { receipt, text: line }
      : undefined;
  } catch {
    return undefined;
  }
}

/** For a value parsed from text with no escape or exponent. NaN if keys were out of order, or length proves nothing. */
function canonicalLength(value: unknown, depth: number): number {
  if (typeof value === "string") return value.length + 2;
  if (typeof value === "number" && !Number.isSafeInteger(value)) return Number.NaN;
  if (typeof value !== "object" || value === null) return String(value).length;
  if (depth >= MAX_NESTING) return Number.NaN;
  // The opening bracket, then each item with the comma or bracket that follows it.
  let length = 1;
  if (Array.isArray(value)) {
    for (const item of value) length += canonicalLength(item, depth + 1) + 1;
  } else {
    let previous = AFTER_NUMERIC_KEYS;
    for (const key in value) {
      if (byCodePoint(previous, key) > 0) return Number.NaN;
      length += key.length + 3 + canonicalLength((value as JsonObject)[key], depth + 1) + 1;
      previous = key;
    }
  }
  return Math.max(length, "{}".length);
}

/** Sorts after every key that the engine moves to the front of its object, which hides where it stood. */
const AFTER_NUMERIC_KEYS = ":";

/** The end of a number with an exponent, the one respelling that need not add length: `1e2` is as short as `100`. */
const EXPONENT = /\d[eE][+-]?\d+[\s,\]}]/;

/** The canonical receipt without its `sig`, which is cut out of the text if nothing else there looks like it. */
export function unsignedText({ receipt, text }: ReceiptLine, sig: string): string {
  const member = `"sig":"${sig}"`;
  const at = text.indexOf(member);
  return text[at - 1] === "," && !text.includes(member, at + 1)
    ? text.slice(0, at - 1) + text.slice(at + member.length)
    : canonical({ ...receipt, sig: undefined });
}
