// A tool may echo its credential, in a result or in an error. It is taken out before anybody sees either.
import { unescape as decoded } from "node:querystring";
import { distinct, isObject } from "../protocol/values.ts";

/** By the names of their variables. */
export type Secrets = Readonly<Record<string, string>>;

const MARK = "[secret removed]";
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

const literally = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Languages differ in which characters they escape for JSON, a URL, HTML or a shell, so each may be spelt in any way. */
function escapedAnyhow(value: string): string {
  const inHex = (number: number, digits: number) =>
    number
      .toString(16)
      .padStart(digits, "0")
      .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
  return value.replace(/[^A-Za-z0-9]/gu, (character) => {
    const point = character.codePointAt(0) ?? 0;
    const bytes = [...Buffer.from(character)].map((byte) => `(?:%(?:25)?|\\\\x)${inHex(byte, 2)}`);
    const units = character.split("").map((unit) => `\\\\{1,4}u${inHex(unit.charCodeAt(0), 4)}`);
    const ways = [bytes.join(""), units.join(""), `&(?:#0*${point}|#x0*${inHex(point, 1)}|[a-z]{2,6});`];
    const own = { " ": ["\\+"], "'": ["'\\\\''", "''"], '"': ['""'] }[character] ?? [];
    return `(?:${[...ways, ...own, `${character === "\\" ? "\\\\?" : "\\\\{0,3}"}${literally(character)}`].join("|")})`;
  });
}

/** Where a text that is no secret as a whole has one inside it. */
const INSIDE = [
  /:\/\/[^:/@\s]*:([^/\s]+)@/g,
  /:\/\/([^:/@\s]{16,})@/g,
  /\b(?:Bearer|Basic) (\S{8,})/g,
  /(?:token|secret|password|pwd|(?:api|access|account)[-_]?key|[?&](?:key|sig))(?:=|: )([^\s;&]{4,})/gi,
  /(?:^|\s)--[\w-]*(?:token|secret|password|api-?key) (\S{4,})/gi,
];

const secretsInside = (text: string) =>
  INSIDE.flatMap((place) => [...text.matchAll(place)].flatMap(([, found = ""]) => [found, decoded(found)]));

/** Those that are written into a command or an address. A path, a variable or a parameter only names one. */
export const secretsWrittenIn = (text: string): Secrets =>
  Object.fromEntries(
    secretsInside(text)
      .filter((found) => !/^[/$]|\{|^(Bearer|Basic)$/.test(found))
      .map((found, index) => [`secret ${index}`, found]),
  );

/** A value, and what of it is a secret by itself: a URL's password, a header's token, the lines of a key. */
function secretsIn(name: string, value: string, shortest: number): string[] {
  const password = /^[^:\s]+:([^/\s]\S{7,})$/.exec(value)?.slice(1) ?? [];
  const pieces = value.split(/[\s"]+/).filter(({ length }) => length >= 2 * SHORTEST);
  const isSecret =
    value.length >= shortest || (SECRET_NAME.test(name) && !/^(.?|true|false|yes|no)$/i.test(value));
  return [...(isSecret ? [value] : []), ...secretsInside(value), ...password, ...pieces];
}

/** Base64 or hex as `base64`, `xxd` and mail break it into lines. */
const WRAPPED = /(?<![\w+/=-])(?:[\w+/=-]{40,}(?:\r?\n|(?:\\r)?\\(?=n)))+[\w+/=-]*/g;
const LINE_BREAK = /\r?\n|(?:\\r)?\\n/g;
/** A longer value, such as a private key, is found by its pieces. */
const LONGEST_ESCAPED = 256;

export type Redact = <T>(value: T) => T;

/** Gives a function that copies any JSON without these secrets, in any of their usual encodings. */
export function redactor(secrets: Secrets, shortest = SHORTEST): Redact {
  const values = distinct(
    Object.entries(secrets).flatMap(([name, value]) => secretsIn(name, value, shortest)),
  );
  const spellings = distinct(values.flatMap(spellingsOf)).sort((a, b) => b.length - a.length);
  const sought = spellings.map((text) => ({
    length: text.length,
    source: values.includes(text) && text.length <= LONGEST_ESCAPED ? escapedAnyhow(text) : literally(text),
    // No escape changes this part, and a search for it is far quicker than one pattern for every line of a key.
    plain: text.split(/[^A-Za-z0-9]/).reduce((a, b) => (b.length > a.length ? b : a)),
  }));
  function asWritten(text: string): string {
    const likely = sought.filter(({ length, plain }) => length <= text.length && text.includes(plain));
    if (likely.length === 0) return text;
    return text.replace(new RegExp(likely.map(({ source }) => source).join("|"), "g"), MARK);
  }
  function inLines(lines: string): string {
    const joined = lines.replace(LINE_BREAK, "");
    const cleaned = asWritten(joined);
    return cleaned === joined ? lines : cleaned;
  }
  const inText = (text: string) =>
    (values.length === 0 ? text : asWritten(text).replace(WRAPPED, inLines)).toWellFormed();
  function redact(value: unknown): unknown {
    if (typeof value === "string") return inText(value);
    if (typeof value === "number") return spellings.includes(String(value)) ? MARK : value;
    if (Array.isArray(value)) return value.map(redact);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [inText(name), redact(member)]));
  }
  return redact as Redact;
}
