import { WaybillError } from "../protocol/errors.ts";

/** An escape such as `\/` or `\u002B` that a chunk has cut short. */
const CUT_ESCAPE = /\\(?:u[\da-f]{0,3})?$/i;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

const notBase64 = () =>
  new WaybillError("request_malformed", "files: base64 must be padded base64, on one line");

/** Decodes the inside of a JSON string of base64, in chunks that may be cut anywhere. */
export class Base64Decoder {
  #cutEscape = "";
  #cutGroup = "";
  #isPadded = false;

  write(chunk: string): Buffer {
    const text = this.#cutGroup + this.#unescaped(this.#cutEscape + chunk);
    if (!BASE64.test(text) || (this.#isPadded && text !== "")) throw notBase64();
    const end = text.length - (text.length % 4);
    this.#cutGroup = text.slice(end);
    this.#isPadded ||= text[end - 1] === "=";
    return Buffer.from(text.slice(0, end), "base64");
  }

  end(): void {
    if (this.#cutEscape !== "" || this.#cutGroup !== "") throw notBase64();
  }

  #unescaped(text: string): string {
    if (!text.includes("\\")) return text;
    this.#cutEscape = CUT_ESCAPE.exec(text.slice(-5))?.[0] ?? "";
    try {
      return JSON.parse(`"${text.slice(0, text.length - this.#cutEscape.length)}"`);
    } catch {
      throw notBase64();
    }
  }
}

/** The JSON of `{ base64 }`, made as the bytes come. */
export async function* base64Answer(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  // Sent with the first piece, so that a file that cannot be read is still answered with an error.
  let opening = '{"base64":"';
  let rest = Buffer.alloc(0);
  for await (const piece of pieces) {
    const bytes = Buffer.concat([rest, piece]);
    const end = bytes.length - (bytes.length % 3);
    yield opening + bytes.toString("base64", 0, end);
    rest = Buffer.from(bytes.subarray(end));
    opening = "";
  }
  yield `${opening}${rest.toString("base64")}"}`;
}
