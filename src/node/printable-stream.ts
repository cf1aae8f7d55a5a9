import { Transform } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { printableJson } from "../protocol/printable.ts";

/** `printableJson` for a stream of UTF-8, whose chunks may end inside a character. */
export function printableJsonStream(): Transform {
  const decoder = new StringDecoder();
  return new Transform({
    transform: (chunk, _encoding, done) => done(null, printableJson(decoder.write(chunk))),
  });
}
