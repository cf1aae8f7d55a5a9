import { messageOf } from "./errors.ts";
import { isObject } from "./values.ts";

export const MAX_NESTING = 100;
const MAX_INTEGER_DIGITS = 4300;

export class JsonError extends Error {
  readonly fault: "unreadable" | "duplicate_key" | "non_finite_number";
  readonly key: string | undefined;

  constructor(fault: JsonError["fault"], message: string, key?: string) {
    super(message);
    this.fault = fault;
    this.key = key;
  }
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A file's bytes as text, without its byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new JsonError("unreadable", "it is not UTF-8 text; save it as UTF-8");
  }
}

/**
 * JSON that has one meaning in every parser: no repeated key, lone surrogate or non-finite number.
 * An integer that a double cannot hold exactly becomes a bigint.
 */
export function parseJson(source: string | Uint8Array): unknown {
  const text = typeof source === "string" ? source.replace(/^\ufeff/, "") : decodeText(source);
  const value = parseLeniently(text);
  // Every colon is either inside a string or follows a key, so one that went missing is a repeated key.
  const isPlain = colonsIn(value, 0) === countColons(text) && !text.includes("\\u") && text.isWellFormed();
  return isPlain ? value : parseByTokens(text);
}

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[{}]|NaN|Infinity/g;

function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw syntaxFault(text, messageOf(error));
  }
}

function syntaxFault(text: string, complaint: string): JsonError {
  if (text.trim() === "") return new JsonError("unreadable", "it is empty");
  if (/^(?:Unexpected token '[NI]'|No number after minus)|^"(?:NaN|Infinity)" is/.test(complaint)) {
    if (/(?:^|[:,[])\s*-?(?:NaN|Infinity)\b/.test(text)) return nonFinite();
  }
  // The engine quotes the text around the fault, which in a key file is a secret.
  const cause = complaint
    .replace(/(?:, |^)(?:\.\.\.)?".*$/s, "")
    .replace(/(?: in JSON)? at position.*$/s, "");
  const position = /at position (\d+)/.exec(complaint)?.[1];
  const place = position === undefined ? "" : ` at ${placeOf(text, Number(position))}`;
  return new JsonError("unreadable", `it is not valid JSON${place}${cause && `: ${cause}`}`);
}

function placeOf(text: string, position: number): string {
  const lines = text.slice(0, position).split("\n");
  return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}

const nonFinite = () => new JsonError("non_finite_number", "it holds a number that is not finite");

function countColons(text: string): number {
  let count = 0;
  for (let at = text.indexOf(":"); at !== -1; at = text.indexOf(":", at + 1)) count++;
  return count;
}

/** NaN if some number may have been rounded. */
function colonsIn(value: unknown, depth: number): number {
  if (typeof value === "string") return countColons(value);
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? Number.NaN : 0;
  if (typeof value !== "object" || value === null) return 0;
  if (depth >= MAX_NESTING) throw new JsonError("unreadable", `it nests deeper than ${MAX_NESTING} levels`);
  let count = 0;
  if (Array.isArray(value)) {
    for (const item of value) count += colonsIn(item, depth + 1);
  } else {
    for (const key in value) {
      count += 1 + countColons(key) + colonsIn((value as Record<string, unknown>)[key], depth + 1);
    }
  }
  return count;
}

/** Lone surrogates are refused, so no input can spell this key. */
const BIG_INTEGER = "\ud800";

function parseByTokens(text: string): unknown {
  const openObjects: Set<string>[] = [];
  const marked = text.replace(
    TOKEN,
    (token, quoted: string | undefined, colon: string | undefined, at: number) => {
      if (quoted !== undefined) {
        const string: string = JSON.parse(quoted);
        if (!string.isWellFormed()) {
          throw new JsonError("unreadable", `it holds a lone surrogate at ${placeOf(text, at)}`);
        }
        const keys = colon === undefined ? undefined : openObjects.at(-1);
        if (keys?.has(string)) throw repeatedKey(string, placeOf(text, at));
        keys?.add(string);
      } else if (token === "{") openObjects.push(new Set());
      else if (token === "}") openObjects.pop();
      else return markNumber(token);
      return token;
    },
  );
  if (marked === text) return JSON.parse(text);
  return JSON.parse(marked, (_key, value) =>
    isObject(value) && BIG_INTEGER in value ? BigInt(String(value[BIG_INTEGER])) : value,
  );
}

function repeatedKey(key: string, place: string): JsonError {
  const characters = [...key];
  const shown = characters.length > 64 ? `${characters.slice(0, 61).join("")}...` : key;
  return new JsonError("duplicate_key", `it repeats the key "${shown}" at ${place}`, shown);
}

function markNumber(literal: string): string {
  const number = Number(literal);
  if (/[.eE]/.test(literal)) {
    if (!Number.isFinite(number)) throw nonFinite();
    return literal;
  }
  if (literal.length > MAX_INTEGER_DIGITS) {
    throw new JsonError("unreadable", `it holds an integer of over ${MAX_INTEGER_DIGITS} digits`);
  }
  return Number.isSafeInteger(number) ? literal : `{"\\ud800":"${literal}"}`;
}
