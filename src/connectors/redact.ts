// A tool may echo its credential, in a result or in an error. It is taken out before anybody sees either.
import { unescape as decoded } from "node:querystring";
import { distinct, isObject } from "../protocol/values.ts";

/** By the names of their variables. */
export type Secrets = Readonly<Record<string, string>>;

const MARK = "(the credential)";
/** A shorter value, such as `true` or `5432`, is a setting unless its name says otherwise. */
const SHORTEST = 8;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|(^|_)(PIN|PW)($|_)/i;

/** Inside a longer text, base64 spells a value in one of three ways. The ends depend on its neighbours. */
function base64Cores(bytes: Buffer): string[] {
  return [0, 1, 2].flatMap((shift) => {
    const whole = Buffer.concat([Buffer.alloc(shift), bytes]);
    const [from, to] = [Math.ceil((shift * 4) / 3), Math.floor((whole.length * 4) / 3)];
    return [whole.toString("base64"), whole.toString("base64url")].map((text) => text.slice(from, to));
  });
}

function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
  const hex = bytes.toString("hex");
  const encoded = [...base64Cores(bytes), hex, hex.toUpperCase()].filter(({ length }) => length >= SHORTEST);
  return [
    value,
    inJson(value),
    inJson(inJson(value)),
    inJson(value).replaceAll("/", "\\/"),
    encodeURIComponent(value),
    new URLSearchParams({ "": value }).toString().slice(1),
    ...encoded,
  ];
}

/** A value, and what of it is a secret by itself: a URL's password, a header's token, the lines of a key. */
function secretsIn(name: string, value: string, shortest: number): string[] {
  const password = /:\/\/[^:/@\s]*:([^/\s]+)@/.exec(value)?.[1];
  const pieces = value.split(/[\s"]+/).filter(({ length }) => length >= 2 * SHORTEST);
  const isSecret =
    value.length >= shortest || (SECRET_NAME.test(name) && !/^(.?|true|false|yes|no)$/i.test(value));
  return [...(isSecret ? [value] : []), ...(password ? [password, decoded(password)] : []), ...pieces];
}

export type Redact = <T>(value: T) => T;

/** Gives a function that copies any JSON without these secrets, in any of their usual encodings. */
export function redactor(secrets: Secrets, shortest = SHORTEST): Redact {
  const spellings = distinct(
    Object.entries(secrets).flatMap(([name, value]) => secretsIn(name, value, shortest).flatMap(spellingsOf)),
  ).sort((a, b) => b.length - a.length);
  const pattern = new RegExp(
    spellings.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|") || "(?!)",
    "g",
  );
  const inText = (text: string) => text.replace(pattern, MARK).toWellFormed();
  function redact(value: unknown): unknown {
    if (typeof value === "string") return inText(value);
    if (typeof value === "number") return spellings.includes(String(value)) ? MARK : value;
    if (Array.isArray(value)) return value.map(redact);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [inText(name), redact(member)]));
  }
  return redact as Redact;
}
