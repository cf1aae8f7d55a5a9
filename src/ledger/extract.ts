// An extract is one operation's receipts. Their signatures cannot show that none is missing, so its first line
// is a statement in which the broker signs for the whole set.
import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import type { Crypto, Signer } from "../protocol/crypto.ts";
import { sha256Schema } from "../protocol/scalars.ts";
import { signedText } from "../protocol/signatures.ts";

export const EXTRACT_TYPE = "extract";

const positive = z.int().check(z.positive());

export const extractStatementSchema = z.strictObject({
  v: z.literal(1),
  type: z.literal(EXTRACT_TYPE),
  broker: z.string(),
  kid: z.string(),
  time: z.string(),
  /** The operation's key. */
  key: z.string(),
  /** The last receipt of the whole chain when the extract was made. */
  head: z.strictObject({ seq: positive, digest: sha256Schema }),
  count: positive,
  receipts_sha256: sha256Schema,
  /** The receipts that lead from the broker's first key to `kid`. */
  handovers: z.array(z.looseObject({ seq: positive, next_key: z.looseObject({}) })),
  sig: z.string(),
});

export type ExtractStatement = z.infer<typeof extractStatementSchema>;

/** What a statement says of the receipts that follow it. */
export type ExtractSum = Pick<ExtractStatement, "count" | "receipts_sha256">;

export const EMPTY_SUM: ExtractSum = { count: 0, receipts_sha256: "" };

/** A running digest, so that neither side holds a long operation's receipts in memory. */
export function withReceipt(sum: ExtractSum, digest: string, crypto: Crypto): ExtractSum {
  return { count: sum.count + 1, receipts_sha256: crypto.sha256(sum.receipts_sha256 + digest) };
}

export const extractText = (statement: object) =>
  signedText("extract", canonical({ ...statement, sig: undefined }));

/** The first line of an extract. */
export function signExtract(
  content: ExtractSum & Pick<ExtractStatement, "key" | "time" | "head"> & { handovers: readonly object[] },
  signer: Signer,
): string {
  const unsigned = { ...content, v: 1, type: EXTRACT_TYPE, broker: signer.agent, kid: signer.kid };
  return canonical({ ...unsigned, sig: signer.sign(extractText(unsigned)) });
}
