import { Readable } from "node:stream";
import { giveWay } from "../node/give-way.ts";
import { canonical } from "../protocol/canonical.ts";
import { printableJson } from "../protocol/printable.ts";

const CHUNK_CHARACTERS = 2 ** 16;

/** An answer as JSON. A review can run to tens of megabytes, so it is written in turns with other requests. */
export function bodyOf(output: object): string | Readable {
  const isReview = "decision" in output && output.decision === "REVIEW";
  return isReview ? Readable.from(chunksOf(output), { objectMode: false }) : jsonOf(output);
}

function jsonOf(value: unknown): string {
  try {
    return printableJson(JSON.stringify(value));
  } catch {
    // A packet's params may hold an integer too large for the engine's own writer.
    return printableJson(canonical(value));
  }
}

async function* chunksOf(review: object): AsyncGenerator<string> {
  let chunk = "";
  for (const piece of piecesOf(review)) {
    chunk += piece;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = "";
    await giveWay();
  }
  yield chunk;
}

/** A changed file, whose patch has a limit, is one piece. */
function* piecesOf(value: unknown): Generator<string> {
  if (typeof value !== "object" || value === null || "patch" in value) {
    yield jsonOf(value ?? null);
    return;
  }
  const isList = Array.isArray(value);
  let comma = "";
  yield isList ? "[" : "{";
  for (const [name, member] of isList ? value.entries() : Object.entries(value)) {
    if (!isList && member === undefined) continue;
    yield isList ? comma : `${comma}${jsonOf(name)}:`;
    yield* piecesOf(member);
    comma = ",";
  }
  yield isList ? "]" : "}";
}
