import { BASE64URL_64_BYTES, type Crypto } from "../protocol/crypto.ts";
import { JsonError } from "../protocol/json.ts";
import { parseWith } from "../protocol/schema.ts";
import { signedText } from "../protocol/signatures.ts";
import { isAbsent } from "../protocol/values.ts";
import type { Head } from "./chain.ts";
import { EXTRACT_TYPE } from "./extract.ts";
import { CLOCK_STEP } from "./receipt.ts";
import { type ChainKey, chainKeySchema, type Trust } from "./trust.ts";
import { type ReceiptLine, readReceiptLine, unsignedText } from "./verify-line.ts";

export type FaultCode =
  | "chain_empty"
  | "chain_cut"
  | "chain_forked"
  | "checkpoint_invalid"
  | "extract_not_chain"
  | "extract_malformed"
  | "extract_unsigned"
  | "extract_of_other_work"
  | "extract_altered"
  | "receipt_unreadable"
  | "seq_unexpected"
  | "link_broken"
  | "broker_untrusted"
  | "key_untrusted"
  | "key_retired"
  | "signature_invalid"
  | "time_stepped_back"
  | "next_key_invalid";

export class ChainFault extends Error {
  readonly code: FaultCode;

  constructor(code: FaultCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** What a receipt is held to. It changes only when the chain is handed over. */
export interface LinkTerms extends Trust {
  retired: readonly ChainKey[];
  /** Signatures up to this seq are left to a checkpoint. */
  skipThrough: number;
}

/** A receipt that holds. */
export interface VerifiedLink {
  head: Head;
  key: ChainKey;
  isSignatureChecked: boolean;
  nextKey: ChainKey | undefined;
  /** Epoch milliseconds, or `timeBefore` if it names no time that can be read. */
  time: number;
}

export const BEFORE_ALL_TIME = Number.NEGATIVE_INFINITY;

/** All that the rules read of a receipt. */
export const RULED_MEMBERS = [
  "seq",
  "prev",
  "broker",
  "kid",
  "next_key",
  "kind",
  "decision",
  "time",
  "sig",
  "type",
  "key",
] as const;

/** A receipt that has been read and not yet judged. */
export interface ReadReceipt {
  members: { [Name in (typeof RULED_MEMBERS)[number]]?: unknown };
  /** Of its canonical spelling. */
  digest: string;
  isSignedBy(publicKey: string, sig: string): boolean;
}

/** Throws a `ChainFault`. */
export function readReceipt(line: string, crypto: Crypto): ReadReceipt {
  const read = readOrFault(line);
  return {
    members: read.receipt,
    digest: crypto.sha256(read.text),
    isSignedBy: (publicKey, sig) =>
      crypto.verifyEd25519?.(publicKey, signedText("receipt", unsignedText(read, sig)), sig) === true,
  };
}

export function verifyLink(
  line: string,
  head: Head,
  timeBefore: number,
  terms: LinkTerms,
  crypto: Crypto,
): VerifiedLink {
  return judgeLink(readReceipt(line, crypto), head, timeBefore, terms);
}

/** Every rule for the receipt that follows `head`, which was written at `timeBefore`. Throws a `ChainFault`. */
export function judgeLink(read: ReadReceipt, head: Head, timeBefore: number, terms: LinkTerms): VerifiedLink {
  const { seq, prev, broker, kid, next_key, kind, decision } = read.members;
  if (seq === undefined && read.members.type === EXTRACT_TYPE) {
    const cause = `this is an extract of the operation ${shown(read.members.key)}, and not a whole chain`;
    throw new ChainFault("extract_not_chain", `${cause}; to verify it, add --operation with that key`);
  }
  assertFollows(head, seq, prev);
  if (broker !== terms.broker) {
    throw new ChainFault("broker_untrusted", `its broker is ${shown(broker)}, not ${shown(terms.broker)}`);
  }
  const key = keyInForce(kid, terms);
  const handsOver = !isAbsent(next_key);
  // A handover is never skipped: a forged one could name the key that signs its own checkpoint.
  const isSignatureChecked = handsOver || head.seq >= terms.skipThrough;
  if (isSignatureChecked) assertSigned(read, key);
  const stated = timeOf(read.members.time);
  const time = Number.isNaN(stated) ? timeBefore : stated;
  if (time < timeBefore && !(kind === CLOCK_STEP.kind && decision === CLOCK_STEP.decision)) {
    const cause = `its time is before that of receipt ${head.seq}, and it declares no step of the clock`;
    throw new ChainFault("time_stepped_back", cause);
  }
  return {
    time,
    head: { seq: head.seq + 1, digest: read.digest },
    key,
    isSignatureChecked,
    nextKey: handsOver ? readNextKey(next_key, [...terms.retired, key]) : undefined,
  };
}

/** What `Date.parse` makes of any other spelling depends on the engine, and on the verifier's time zone. */
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/;

const timeOf = (time: unknown) =>
  typeof time === "string" && RFC_3339.test(time) ? Date.parse(time) : Number.NaN;

export function readOrFault(line: string): ReceiptLine {
  try {
    return readReceiptLine(line);
  } catch (error) {
    throw error instanceof JsonError ? new ChainFault("receipt_unreadable", error.message) : error;
  }
}

function assertFollows(head: Head, seq: unknown, prev: unknown): void {
  if (seq !== head.seq + 1) {
    const isLater = typeof seq === "number" && seq > head.seq;
    const cause = isLater ? "it is missing or out of order" : "another line stands in its place";
    throw new ChainFault("seq_unexpected", `${cause}: the seq here is ${shown(seq)}`);
  }
  if (prev !== head.digest) {
    const expected = head.seq === 0 ? "null" : `the digest of receipt ${head.seq}`;
    throw new ChainFault("link_broken", `its prev is not ${expected}`);
  }
}

function keyInForce(kid: unknown, { keys, retired }: LinkTerms): ChainKey {
  const key = keys.find((candidate) => candidate.kid === kid);
  if (key) return key;
  if (retired.some((old) => old.kid === kid)) {
    throw new ChainFault("key_retired", `its key ${shown(kid)} has already handed the chain over`);
  }
  const expected = keys.map((candidate) => shown(candidate.kid)).join(" or ");
  const advice = retired.length === 0 ? "; the trust file must hold the chain's first key" : "";
  throw new ChainFault("key_untrusted", `its key is ${shown(kid)}, not ${expected}${advice}`);
}

function assertSigned(read: ReadReceipt, key: ChainKey): void {
  const { sig } = read.members;
  if (typeof sig !== "string" || !BASE64URL_64_BYTES.test(sig)) {
    throw new ChainFault("signature_invalid", "its sig is not 64 bytes as unpadded base64url");
  }
  if (!read.isSignedBy(key.publicKey, sig)) {
    const cause = `it was changed after signing, or not signed with the trusted key ${shown(key.kid)}`;
    throw new ChainFault("signature_invalid", cause);
  }
}

function readNextKey(value: unknown, retired: readonly ChainKey[]): ChainKey {
  const invalid = (fault: string) => new ChainFault("next_key_invalid", `its next_key is unusable: ${fault}`);
  const key = parseWith(chainKeySchema, value, invalid);
  if (retired.some(({ publicKey }) => publicKey === key.publicKey)) throw invalid("that key is retired");
  return key;
}

/** A member of a receipt, short enough for a message. */
export function shown(value: unknown): string {
  if (value === undefined) return "absent";
  if (typeof value === "object" && value !== null) return "a list or an object";
  const text = typeof value === "string" ? JSON.stringify(value) : String(value);
  return text.length > 80 ? `${text.slice(0, 77).toWellFormed()}...` : text;
}
