import { byCodePoint, canonical } from "../protocol/canonical.ts";
import { JsonError, MAX_NESTING, parseJson } from "../protocol/json.ts";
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
 * Text that the engine writes back unchanged has no spaces, repeated keys or needless escapes.
 */
export function readIfCanonical(line: string): ReceiptLine | undefined {
  // The engine writes a lone surrogate back as an escape.
  if (line.includes("\\ud")) return undefined;
  try {
    const receipt: unknown = JSON.parse(line);
    const isCanonical =
      isObject(receipt) && engineWritesCanonically(receipt, 0) && JSON.stringify(receipt) === line;
    return isCanonical ? { receipt, text: line } : undefined;
  } catch {
    return undefined;
  }
}

function engineWritesCanonically(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isSafeInteger(value);
  if (typeof value !== "object" || value === null) return true;
  if (depth >= MAX_NESTING) return false;
  if (Array.isArray(value)) return value.every((item) => engineWritesCanonically(item, depth + 1));
  let previous = "";
  for (const key in value) {
    if (byCodePoint(previous, key) > 0 || !engineWritesCanonically((value as JsonObject)[key], depth + 1))
      return false;
    previous = key;
  }
  return true;
}

/** The canonical receipt without its `sig`, which is cut out of the text if nothing else there looks like it. */
export function unsignedText({ receipt, text }: ReceiptLine, sig: string): string {
  const member = `"sig":"${sig}"`;
  const at = text.indexOf(member);
  return text[at - 1] === "," && at === text.lastIndexOf(member)
    ? text.slice(0, at - 1) + text.slice(at + member.length)
    : canonical({ ...receipt, sig: undefined });
}
