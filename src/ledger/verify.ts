import type { Crypto } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { EMPTY_HEAD, type Head } from "./chain.ts";
import { type Checkpoint, isCheckpointSignedBy } from "./checkpoint.ts";
import type { ChainKey, Trust } from "./trust.ts";
import {
  BEFORE_ALL_TIME,
  ChainFault,
  type FaultCode,
  type LinkTerms,
  shown,
  type VerifiedLink,
  verifyLink,
} from "./verify-link.ts";
import type { Span } from "./verify-span.ts";

export interface Checkpoints {
  /** A head that the chain must hold. */
  checkpoint?: Checkpoint | undefined;
  /** The same, and one that was verified before: signatures up to it are skipped, except on handovers. */
  since?: Checkpoint | undefined;
}

export interface ChainProblem {
  code: FaultCode;
  /** The first place in the chain that does not hold. */
  seq: number;
  /** Null if the file ends before that place. */
  line: number | null;
  message: string;
}

export interface UncheckedPart {
  code: "tail" | "signatures" | "rest";
  message: string;
}

export interface Verification {
  verified: boolean;
  broker: string;
  /** Where the chain ends, or how far it was followed before the problem. */
  head: Head;
  /** How many receipts had their signature checked. */
  signatures: number;
  /** Each handover, and the key that it names. */
  rotations: { seq: number; kid: string }[];
  /** The seq of each checkpoint that the chain was found to hold. */
  checkpoints: number[];
  problem: ChainProblem | null;
  unchecked: UncheckedPart[];
}

/** Verifies a chain from its first receipt, a line at a time, and stops at the first problem. */
export class ChainVerifier {
  readonly #crypto: Crypto;
  readonly #rotations: Verification["rotations"] = [];
  readonly #held: number[] = [];
  #awaited: Checkpoint[];
  #terms: LinkTerms;
  #head = EMPTY_HEAD;
  #time = BEFORE_ALL_TIME;
  #line = 0;
  #signatures = 0;
  #problem: ChainProblem | undefined;

  constructor(trust: Trust, crypto: Crypto, { checkpoint, since }: Checkpoints = {}) {
    if (!crypto.verifyEd25519) {
      throw new WaybillError("signature_unsupported", "this runtime cannot verify Ed25519 signatures");
    }
    this.#crypto = crypto;
    this.#terms = { broker: trust.broker, keys: trust.keys, retired: [], skipThrough: since?.seq ?? 0 };
    this.#awaited = [since, checkpoint].filter((given) => given !== undefined).sort((a, b) => a.seq - b.seq);
  }

  get head(): Head {
    return this.#head;
  }

  /** What `verifySpan` must hold the coming receipts to. */
  get terms(): LinkTerms {
    return this.#terms;
  }

  /** Takes the next line, which may be blank. False once there is a problem: further lines are ignored. */
  add(text: string, line = this.#line + 1): boolean {
    if (this.#problem) return false;
    this.#line = line;
    const trimmed = text.trim();
    if (trimmed === "") return true;
    const seq = this.#head.seq + 1;
    try {
      this.#extend(verifyLink(trimmed, this.#head, this.#time, this.#terms, this.#crypto));
    } catch (error) {
      if (!(error instanceof ChainFault)) throw error;
      this.#problem = { code: error.code, seq, line, message: error.message };
    }
    return !this.#problem;
  }

  /** Takes a run that was verified elsewhere. False if it does not fit here, and its lines must be added instead. */
  addSpan(span: Span): boolean {
    const fits =
      !this.#problem &&
      span.after.seq === this.#head.seq &&
      span.after.digest === this.#head.digest &&
      span.firstTime >= this.#time &&
      span.handovers === this.#rotations.length &&
      this.#awaited.every(({ seq }) => seq > span.head.seq);
    if (!fits) return false;
    this.#head = span.head;
    this.#time = span.lastTime;
    this.#signatures += span.signatures;
    this.#line = span.lastLine;
    return true;
  }

  /** Takes a line that could not even be read as text. */
  addUnreadable(message: string, line: number): void {
    this.#problem ??= { code: "receipt_unreadable", seq: this.#head.seq + 1, line, message };
  }

  /** The result if the file ends here. More lines may still be added. */
  finish(): Verification {
    const problem = this.#problem ?? this.#problemAtEnd();
    return {
      verified: problem === null,
      broker: this.#terms.broker,
      head: this.#head,
      signatures: this.#signatures,
      rotations: [...this.#rotations],
      checkpoints: [...this.#held],
      problem,
      unchecked: this.#unchecked(problem),
    };
  }

  #extend({ head, key, isSignatureChecked, nextKey, time }: VerifiedLink): void {
    while (this.#awaited[0]?.seq === head.seq) {
      // A checkpoint of the handover itself may come from either side of it.
      this.#assertHeld(this.#awaited[0], head, nextKey ? [key, nextKey] : this.#terms.keys);
      this.#awaited.shift();
      this.#held.push(head.seq);
    }
    this.#head = head;
    this.#time = time;
    this.#signatures += Number(isSignatureChecked);
    if (nextKey) {
      this.#terms = { ...this.#terms, keys: [nextKey], retired: [...this.#terms.retired, key] };
      this.#rotations.push({ seq: head.seq, kid: nextKey.kid });
    }
  }

  #assertHeld(checkpoint: Checkpoint, head: Head, keys: readonly ChainKey[]): void {
    if (!this.#isVouchedFor(checkpoint, keys))
      throw new ChainFault("checkpoint_invalid", unvouched(checkpoint));
    if (checkpoint.digest !== head.digest) {
      const cause =
        "it is not the receipt that the checkpoint names, so the chain was rewritten here or earlier";
      throw new ChainFault("chain_forked", cause);
    }
  }

  #isVouchedFor(checkpoint: Checkpoint, keys: readonly ChainKey[]): boolean {
    const isSigned = keys.some((key) => isCheckpointSignedBy(key, checkpoint, this.#crypto));
    return isSigned && checkpoint.broker === this.#terms.broker;
  }

  #problemAtEnd(): ChainProblem | null {
    const place = { seq: this.#head.seq + 1, line: null };
    if (this.#head.seq === 0) return { code: "chain_empty", ...place, message: "the file holds no receipts" };
    const checkpoint = this.#awaited.at(-1);
    if (!checkpoint) return null;
    const gap = `the file ends at receipt ${this.#head.seq}, but the checkpoint names receipt ${checkpoint.seq}`;
    // The handover to the checkpoint's key may be among the receipts that are missing.
    const doubt = this.#isVouchedFor(checkpoint, this.#terms.keys)
      ? ""
      : "; the checkpoint is not signed by the last key in force, so it is false or a handover is missing too";
    return { code: "chain_cut", ...place, message: gap + doubt };
  }

  #unchecked(problem: ChainProblem | null): UncheckedPart[] {
    const unchecked: UncheckedPart[] = [];
    const { skipThrough } = this.#terms;
    if (skipThrough > 0) {
      const skipped = `the signatures up to receipt ${skipThrough}, other than on handovers`;
      const message = this.#held.includes(skipThrough)
        ? `${skipped}; the checkpoint that you verified before stands for them`
        : `${skipped}; the first broken receipt may be an earlier one, so verify again without --since`;
      unchecked.push({ code: "signatures", message });
    }
    if (!problem) unchecked.push({ code: "tail", message: tailDoubt(this.#held.at(-1)) });
    else if (problem.line !== null)
      unchecked.push({ code: "rest", message: `anything after line ${problem.line}` });
    return unchecked;
  }
}

function unvouched({ broker, kid }: Checkpoint): string {
  return `the checkpoint (broker ${shown(broker)}, key ${shown(kid)}) is not signed by the key in force here`;
}

function tailDoubt(checkpointSeq: number | undefined): string {
  return checkpointSeq === undefined
    ? "whether receipts were cut from the end; only a checkpoint can show that"
    : `whether receipts later than ${checkpointSeq} were cut from the end; only a newer checkpoint can show that`;
}
