// Parsing a receipt and spelling it again costs a quarter as much as checking its signature. Most lines are in their
// canonical spelling already, or differ from it only by spaces, and one pass over their bytes shows that.
// This shortcut refuses nothing. In any doubt it declines, and the line is read in the plain way.
import { RULED_MEMBERS } from "../ledger/verify-link.ts";
import { signedText } from "../protocol/signatures.ts";
import type { JsonObject } from "../protocol/values.ts";

/** Its bytes last until the next line is scanned. */
export interface ScannedReceipt {
  /** Only the members that a chain's rules read. */
  members: JsonObject;
  canonical: Buffer;
  /** The bytes that `sig` signs. It spoils `canonical`, so it is called once, and last. */
  cutSignature(): Buffer;
}

const [TAB, RETURN, SPACE, QUOTE, COMMA, MINUS, ZERO, NINE, COLON] = [9, 13, 32, 34, 44, 45, 48, 57, 58];
const [OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [91, 92, 93, 123, 125];
const SHORT_ESCAPES = new Set(Buffer.from('"\\bfnrt'));
const WORDS = ["null", "true", "false"];
/** A number of this many digits is a safe integer. */
const MOST_DIGITS = 15;
const DEEPEST = 32;
const LONGEST_LINE = 2 ** 15;
const PREFIX = Buffer.from(signedText("receipt", ""));
/** In a string, 1 for a byte that is ASCII and stands for itself. */
const IS_PLAIN = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(byte >= SPACE && byte < 128 && byte !== QUOTE && byte !== BACKSLASH),
);
/** Every receipt's members have this one shape, which the engine reads fastest. */
const NO_MEMBERS = Object.fromEntries(RULED_MEMBERS.map((name) => [name, undefined]));
const RULED_BY_LENGTH = Array.from(
  { length: Math.max(...RULED_MEMBERS.map(({ length }) => length)) + 1 },
  (_, length) => RULED_MEMBERS.filter((name) => name.length === length),
);

/** The same for four bytes at once. The lowest that is not ASCII, is under a space, or is a quote or a backslash, sets its top bit. */
function arePlain(four: number): boolean {
  const quotes = (four ^ 0x22222222) - 0x01010101;
  const backslashes = (four ^ 0x5c5c5c5c) - 0x01010101;
  return ((four | (four - 0x20202020) | quotes | backslashes) & 0x80808080) === 0;
}

const viewOf = ({ buffer, byteOffset, length }: Buffer) => new DataView(buffer, byteOffset, length);

/** Scans the lines of one block, which must be UTF-8. */
export class ReceiptScanner {
  readonly #bytes: Buffer;
  /** The prefix of signed bytes, and then the line without its spaces. */
  readonly #out: Buffer;
  readonly #bytesView: DataView;
  readonly #outView: DataView;
  #at = 0;
  #written = 0;
  #members: JsonObject = {};
  /** Where the `sig` member lies in `#out`, with the comma before it. */
  #sigStart = 0;
  #sigEnd = 0;
  /** Whether the last string was all plain bytes. */
  #wasPlain = true;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#out = Buffer.allocUnsafe(PREFIX.length + LONGEST_LINE + 2);
    PREFIX.copy(this.#out);
    this.#bytesView = viewOf(bytes);
    this.#outView = viewOf(this.#out);
  }

  /** `end` is the place of the line feed, or the end of the block. No step below goes past either. */
  scan(start: number, end: number): ScannedReceipt | undefined {
    if (end - start > LONGEST_LINE) return undefined;
    this.#at = start;
    this.#written = PREFIX.length;
    this.#members = { ...NO_MEMBERS };
    this.#sigEnd = 0;
    if (this.#peek() !== OPEN_OBJECT || !this.#object(0) || this.#sigEnd === 0) return undefined;
    this.#peek();
    if (this.#at !== end) return undefined;
    const [out, written, sigStart, sigEnd] = [this.#out, this.#written, this.#sigStart, this.#sigEnd];
    return {
      members: this.#members,
      canonical: out.subarray(PREFIX.length, written),
      cutSignature: () =>
        out.copyWithin(sigStart, sigEnd, written).subarray(0, written - (sigEnd - sigStart)),
    };
  }

  /** The next byte that is no space. */
  #peek(): number {
    let byte = this.#bytes[this.#at] ?? 0;
    while (byte === SPACE || byte === TAB || byte === RETURN) byte = this.#bytes[++this.#at] ?? 0;
    return byte;
  }

  #take(byte: number): boolean {
    if (this.#peek() !== byte) return false;
    this.#out[this.#written++] = byte;
    this.#at++;
    return true;
  }

  #value(depth: number): boolean {
    const byte = this.#peek();
    if (byte === QUOTE) return this.#string();
    if (byte === OPEN_OBJECT) return depth < DEEPEST && this.#object(depth + 1);
    if (byte === OPEN_LIST) return depth < DEEPEST && this.#list(depth + 1);
    return byte <= NINE ? this.#integer() : this.#word();
  }

  #list(depth: number): boolean {
    this.#take(OPEN_LIST);
    if (this.#take(CLOSE_LIST)) return true;
    do {
      if (!this.#value(depth)) return false;
    } while (this.#take(COMMA));
    return this.#take(CLOSE_LIST);
  }

  /** Each key must sort after the one before it, so none is repeated. */
  #object(depth: number): boolean {
    this.#take(OPEN_OBJECT);
    if (this.#take(CLOSE_OBJECT)) return true;
    let previous = -1;
    do {
      const start = this.#written;
      if (this.#peek() !== QUOTE) return false;
      const key = this.#at + 1;
      if (!this.#string() || !this.#wasPlain || (previous >= 0 && !this.#sortsBefore(previous, key)))
        return false;
      const name = depth === 0 ? this.#ruledName(key, this.#at - 1 - key) : undefined;
      if (!this.#take(COLON) || !(name ? this.#ruledValue(name) : this.#value(depth))) return false;
      if (name === "sig" && previous >= 0) {
        this.#sigStart = start - 1;
        this.#sigEnd = this.#written;
      }
      previous = key;
    } while (this.#take(COMMA));
    return this.#take(CLOSE_OBJECT);
  }

  /** For two keys of plain bytes, each given by the place after its opening quote. */
  #sortsBefore(first: number, second: number): boolean {
    for (let offset = 0; ; offset++) {
      const a = this.#bytes[first + offset] ?? 0;
      const b = this.#bytes[second + offset] ?? 0;
      if (b === QUOTE) return false;
      if (a !== b) return a === QUOTE || a < b;
    }
  }

  #ruledName(key: number, length: number): string | undefined {
    for (const name of RULED_BY_LENGTH[length] ?? []) if (this.#spells(name, key)) return name;
    return undefined;
  }

  #spells(word: string, at: number): boolean {
    let same = 0;
    while (same < word.length && this.#bytes[at + same] === word.charCodeAt(same)) same++;
    return same === word.length;
  }

  /** Only a plain string, an integer or a word is taken. */
  #ruledValue(name: string): boolean {
    const first = this.#peek();
    const start = this.#at;
    if (first === OPEN_OBJECT || first === OPEN_LIST || !this.#value(0)) return false;
    this.#members[name] =
      first === QUOTE
        ? this.#bytes.toString("latin1", start + 1, this.#at - 1)
        : JSON.parse(this.#bytes.toString("latin1", start, this.#at));
    return first !== QUOTE || this.#wasPlain;
  }

  /** The canonical spelling has the short escapes too. It seldom has `\u`, and never `\/`. */
  #string(): boolean {
    const bytes = this.#bytes;
    const out = this.#out;
    let at = this.#at + 1;
    let written = this.#written;
    out[written++] = QUOTE;
    this.#wasPlain = true;
    for (const last = bytes.length - 4; ; ) {
      for (; at <= last; at += 4, written += 4) {
        const four = this.#bytesView.getInt32(at, true);
        if (!arePlain(four)) break;
        this.#outView.setInt32(written, four, true);
      }
      const byte = bytes[at++] ?? 0;
      out[written++] = byte;
      if (IS_PLAIN[byte] === 1) continue;
      if (byte === QUOTE) break;
      if (byte < SPACE) return false;
      this.#wasPlain = false;
      if (byte !== BACKSLASH) continue;
      const escaped = bytes[at++] ?? 0;
      if (!SHORT_ESCAPES.has(escaped)) return false;
      out[written++] = escaped;
    }
    this.#at = at;
    this.#written = written;
    return true;
  }

  /** A fraction or an exponent is left unread, and so fails the step that follows. */
  #integer(): boolean {
    const bytes = this.#bytes;
    const start = this.#at;
    const first = bytes[start] === MINUS ? start + 1 : start;
    let end = first;
    for (let byte = bytes[end] ?? 0; byte >= ZERO && byte <= NINE; byte = bytes[end] ?? 0) end++;
    const isPadded = bytes[first] === ZERO && end - start > 1;
    return end > first && end - first <= MOST_DIGITS && !isPadded && this.#copyTo(end);
  }

  #word(): boolean {
    const word = WORDS.find((each) => this.#spells(each, this.#at));
    return word !== undefined && this.#copyTo(this.#at + word.length);
  }

  #copyTo(end: number): true {
    while (this.#at < end) this.#out[this.#written++] = this.#bytes[this.#at++] ?? 0;
    return true;
  }
}
