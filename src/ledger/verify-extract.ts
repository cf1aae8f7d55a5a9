import { canonical } from "../protocol/canonical.ts";
import type { Crypto } from "../protocol/crypto.ts";
import { parseWith } from "../protocol/schema.ts";
import { isSignedBy } from "../protocol/signatures.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";
import { EMPTY_HEAD, type Head } from "./chain.ts";
import {
  EMPTY_SUM,
  EXTRACT_TYPE,
  type ExtractStatement,
  extractStatementSchema,
  extractText,
  withReceipt,
} from "./extract.ts";
import type { Trust } from "./trust.ts";
import {
  BEFORE_ALL_TIME,
  ChainFault,
  type FaultCode,
  type LinkTerms,
  readOrFault,
  shown,
  verifyLink,
} from "./verify-link.ts";

export interface ExtractVerification {
  verified: boolean;
  /** Tells it from the verification of a whole chain. */
  scope: "operation";
  broker: string;
  key: string;
  /** How many of its receipts were found good. */
  receipts: number;
  /** The end of the whole chain when the broker signed the statement, and that time. Null if that does not hold. */
  as_of: (ExtractStatement["head"] & { time: string }) | null;
  rotations: { seq: number; kid: string }[];
  /** Its `line` is null if the fault shows only at the end of the file. */
  problem: { code: FaultCode; line: number | null; message: string } | null;
  unchecked: { code: "chain" | "tail" | "approvals"; message: string }[];
}

/** Verifies an extract of one operation, a line at a time, and stops at the first problem. */
export class ExtractVerifier {
  readonly #key: string;
  readonly #crypto: Crypto;
  readonly #first: LinkTerms;
  /** The terms that are in force after each handover. */
  readonly #handovers: { seq: number; kid: string; terms: LinkTerms }[] = [];
  #statement: ExtractStatement | undefined;
  #last = EMPTY_HEAD;
  #sum = EMPTY_SUM;
  #problem: ExtractVerification["problem"] = null;

  constructor(key: string, trust: Trust, crypto: Crypto) {
    this.#key = key;
    this.#crypto = crypto;
    this.#first = { ...trust, retired: [], skipThrough: 0 };
  }

  /** Takes the next line that is not blank. False once there is a problem. */
  add(text: string, line: number): boolean {
    if (this.#problem) return false;
    try {
      if (this.#statement) this.#addReceipt(text, this.#statement);
      else this.#statement = this.#verifyStatement(readOrFault(text).receipt);
    } catch (error) {
      if (!(error instanceof ChainFault)) throw error;
      this.#problem = { code: error.code, line, message: error.message };
    }
    return !this.#problem;
  }

  addUnreadable(message: string, line: number): void {
    this.#problem ??= { code: "receipt_unreadable", line, message };
  }

  finish(): ExtractVerification {
    const problem = this.#problem ?? this.#problemAtEnd();
    const statement = this.#statement;
    return {
      verified: problem === null,
      scope: "operation",
      broker: this.#first.broker,
      key: this.#key,
      receipts: this.#sum.count,
      as_of: statement ? { ...statement.head, time: statement.time } : null,
      rotations: this.#handovers.map(({ seq, kid }) => ({ seq, kid })),
      problem,
      unchecked: statement && !problem ? uncheckedParts(statement) : [],
    };
  }

  #verifyStatement(value: JsonObject): ExtractStatement {
    if (value.type !== EXTRACT_TYPE) {
      const cause = "an extract begins with the broker's signed summary, and this line is none";
      throw new ChainFault("extract_malformed", `${cause}; to verify a whole chain, leave out --operation`);
    }
    const malformed = (fault: string) =>
      new ChainFault("extract_malformed", `the summary is malformed: ${fault}`);
    const statement = parseWith(extractStatementSchema, value, malformed);
    const { broker, kid, key, head, handovers, sig } = statement;
    if (broker !== this.#first.broker) {
      const cause = `its broker is ${shown(broker)}, not ${shown(this.#first.broker)}`;
      throw new ChainFault("broker_untrusted", cause);
    }
    for (const handover of handovers) {
      if (handover.seq <= (this.#handovers.at(-1)?.seq ?? 0) || handover.seq >= head.seq)
        throw malformed("its handovers are out of order");
      this.#addHandover(handover);
    }
    const signer = this.#termsAt(head.seq).keys.find((each) => each.kid === kid);
    if (!signer || !isSignedBy(signer, extractText(value), sig, this.#crypto)) {
      const cause = "the summary was changed after signing, or not signed with the broker's key in force";
      throw new ChainFault("extract_unsigned", cause);
    }
    if (key !== this.#key) {
      const cause = `this is an extract of ${shown(key)}, not of ${shown(this.#key)}`;
      throw new ChainFault("extract_of_other_work", cause);
    }
    return statement;
  }

  #addHandover(handover: JsonObject & { seq: number }): void {
    const { seq } = handover;
    const before = this.#termsAt(seq);
    const { key, nextKey } = this.#verifyAfter(claimedHead(seq, handover), canonical(handover));
    if (!nextKey) return;
    const terms = { ...before, keys: [nextKey], retired: [...before.retired, key] };
    this.#handovers.push({ seq, kid: nextKey.kid, terms });
  }

  #addReceipt(text: string, { key, head }: ExtractStatement): void {
    const { receipt } = readOrFault(text);
    const { seq, handoff } = receipt;
    const last = this.#last;
    if (typeof seq !== "number" || !Number.isInteger(seq) || seq <= last.seq || seq > head.seq) {
      const range = `after receipt ${last.seq} and no later than receipt ${head.seq}`;
      const cause = `it was added or is out of order: its seq is ${shown(seq)}, and it must come ${range}`;
      throw new ChainFault("seq_unexpected", cause);
    }
    const link = this.#verifyAfter(seq === last.seq + 1 ? last : claimedHead(seq, receipt), text);
    if (!isObject(handoff) || handoff.idempotency_key !== key)
      throw new ChainFault("extract_of_other_work", `receipt ${seq} does not belong to ${shown(key)}`);
    if (seq === head.seq && link.head.digest !== head.digest)
      throw new ChainFault("extract_altered", `it is not the receipt ${seq} that the summary names`);
    this.#last = link.head;
    this.#sum = withReceipt(this.#sum, link.head.digest ?? "", this.#crypto);
  }

  /** The times are not compared, since a step of the clock may lie in a gap. */
  #verifyAfter(head: Head, text: string) {
    return verifyLink(text, head, BEFORE_ALL_TIME, this.#termsAt(head.seq + 1), this.#crypto);
  }

  #termsAt(seq: number): LinkTerms {
    return this.#handovers.findLast((handover) => handover.seq < seq)?.terms ?? this.#first;
  }

  #problemAtEnd(): ExtractVerification["problem"] {
    if (!this.#statement) return { code: "extract_malformed", line: null, message: "the file is empty" };
    const { count, receipts_sha256 } = this.#statement;
    if (count === this.#sum.count && receipts_sha256 === this.#sum.receipts_sha256) return null;
    const message =
      count === this.#sum.count
        ? "these are not the receipts that the broker's summary names, so at least one was replaced"
        : `the file holds ${this.#sum.count} receipts, and the broker's summary names ${count}`;
    return { code: "extract_altered", line: null, message };
  }
}

/** The receipt before this one is not in the extract, so its own word is taken for that link. */
function claimedHead(seq: number, { prev }: JsonObject): Head {
  return { seq: seq - 1, digest: typeof prev === "string" ? prev : null };
}

function uncheckedParts({ head }: ExtractStatement): ExtractVerification["unchecked"] {
  return [
    {
      code: "chain",
      message:
        "the rest of the chain. That this operation has no other receipt is the broker's signed word, which only the whole chain can test",
    },
    { code: "tail", message: `anything that happened after receipt ${head.seq}` },
    {
      code: "approvals",
      message: "the approvers' own signatures, since their keys are in receipts that an extract leaves out",
    },
  ];
}
