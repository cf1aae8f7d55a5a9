import { JsonError, MAX_NESTING } from "./json.ts";

/**
 * The one spelling of a value that is hashed and signed. It is not RFC 8785: keys sort by code point,
 * whole numbers print exactly, and exponents have two digits. Undefined members are left out.
 */
export function canonical(value: unknown): string {
  return write(value, 0);
}

function write(value: unknown, depth: number): string {
  switch (typeof value) {
    case "string":
      return writeString(value);
    case "number":
      return writeNumber(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "object":
      if (value === null) return "null";
      if (depth >= MAX_NESTING)
        throw new JsonError("unreadable", `it nests deeper than ${MAX_NESTING} levels`);
      return Array.isArray(value) ? writeList(value, depth + 1) : writeObject(value, depth + 1);
    default:
      throw new JsonError("unreadable", `it holds a value of type ${typeof value}, which JSON cannot carry`);
  }
}

function writeList(list: unknown[], depth: number): string {
  let text = "";
  for (const item of list) text += (text && ",") + write(item, depth);
  return `[${text}]`;
}

function writeObject(object: object, depth: number): string {
  // A Date or a Map has no members of its own, and would be signed as an empty object.
  const kind = Object.prototype.toString.call(object);
  if (kind !== "[object Object]") {
    throw new JsonError("unreadable", `it holds a ${kind.slice(8, -1)}, which JSON cannot carry`);
  }
  let text = "";
  for (const key of Object.keys(object).sort(byCodePoint)) {
    const member = (object as Record<string, unknown>)[key];
    if (member !== undefined) text += `${text && ","}${writeString(key)}:${write(member, depth)}`;
  }
  return `{${text}}`;
}

export function byCodePoint(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let index = 0; index < shared; index++) {
    if (a.charCodeAt(index) !== b.charCodeAt(index)) {
      return (a.codePointAt(index) ?? 0) - (b.codePointAt(index) ?? 0);
    }
  }
  return a.length - b.length;
}

const NEEDS_NO_ESCAPE = /^[ !#-[\]-\ud7ff]*$/;

function writeString(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

function writeNumber(number: number): string {
  if (Number.isSafeInteger(number)) return String(number);
  if (!Number.isFinite(number))
    throw new JsonError("non_finite_number", "it holds a number that is not finite");
  if (Number.isInteger(number)) return BigInt(number).toString();
  return Math.abs(number) < 1e-4 ? number.toExponential().replace(/e-(\d)$/, "e-0$1") : String(number);
}

/** Indented JSON that reads back with the same canonical form, which `JSON.stringify` loses for big numbers. */
export function formatJson(value: unknown): string {
  const isBig = (item: unknown) =>
    typeof item === "bigint" || (Number.isInteger(item) && !Number.isSafeInteger(item));
  // Our parser refuses lone surrogates, so one can mark the digits that must lose their quotes.
  const marked = JSON.stringify(value, (_key, item) => (isBig(item) ? `\ud800${canonical(item)}` : item), 2);
  return marked.replace(/"\\ud800(-?\d+)"/g, "$1");
}
