import type { FileWriter } from "../broker/work/uploads.ts";
import { Base64Decoder } from "./base64.ts";

/** Long enough for `base64` with every letter escaped. */
const LONGEST_KEY = 40;

/** Follows JSON just far enough to see where a file's content begins. Whether it is valid is for the parser to say. */
class Place {
  /** The key in force in the first three levels. A list has none. */
  readonly #keys: (string | undefined)[] = [];
  #depth = 0;
  #inString = false;
  #isEscaped = false;
  #lastString = "";

  /** The index just past the quote that opens the next `files[].base64`, if there is one in the text. */
  nextFileIn(text: string, from: number): number | undefined {
    for (let at = from; at < text.length; at++) {
      const character = text.charAt(at);
      if (this.#inString) this.#readInString(character);
      else if (character !== '"') this.#readMark(character);
      else if (this.#isAtContent()) return at + 1;
      else {
        this.#inString = true;
        this.#lastString = "";
      }
    }
    return undefined;
  }

  #isAtContent(): boolean {
    const [, top, list, member] = this.#keys;
    return this.#depth === 3 && top === "files" && list === undefined && member === "base64";
  }

  #readInString(character: string): void {
    this.#inString = this.#isEscaped || character !== '"';
    this.#isEscaped = !this.#isEscaped && character === "\\";
    if (this.#inString && this.#lastString.length < LONGEST_KEY) this.#lastString += character;
  }

  #readMark(character: string): void {
    if (character === "{" || character === "[") this.#depth++;
    else if (character === "}" || character === "]") this.#depth--;
    if (this.#depth < 1 || this.#depth > 3) return;
    if (character === ":") this.#keys[this.#depth] = this.#lastString.replace(/\\u([\da-f]{4})/gi, letterOf);
    else if (character === "{" || character === "[" || character === ",") this.#keys[this.#depth] = undefined;
  }
}

const letterOf = (_escape: string, hex: string) => String.fromCharCode(Number.parseInt(hex, 16));

/**
 * Gives a JSON body with each `files[].base64` replaced by the digest of its content, which goes to a writer as it
 * arrives. What is left is small, and is parsed and checked as any other body is.
 */
export async function* liftFiles(
  body: AsyncIterable<Buffer>,
  begin: () => FileWriter,
): AsyncGenerator<Buffer> {
  const place = new Place();
  let file: { writer: FileWriter; decoder: Base64Decoder } | undefined;
  for await (const chunk of body) {
    // One character for each byte. No byte of a longer UTF-8 sequence can pass for one of JSON's marks.
    const text = chunk.toString("latin1");
    for (let at = 0; at < text.length; ) {
      if (file) {
        const quote = text.indexOf('"', at);
        await file.writer.write(file.decoder.write(text.slice(at, quote === -1 ? undefined : quote)));
        if (quote === -1) break;
        file.decoder.end();
        yield Buffer.from(`${await file.writer.end()}"`);
        file = undefined;
        at = quote + 1;
      } else {
        const start = place.nextFileIn(text, at);
        // A copy, so that a few bytes do not keep a whole chunk in memory.
        yield Buffer.from(chunk.subarray(at, start));
        if (start === undefined) break;
        file = { writer: begin(), decoder: new Base64Decoder() };
        at = start;
      }
    }
  }
}
