/** What a decision says. The sequencer adds the envelope. Members that are undefined are left out. */
export interface ReceiptBody {
  kind: string;
  decision: string;
  /** Names the operation that the receipt is filed under. */
  handoff?: { idempotency_key: string; [member: string]: unknown } | null;
  /** Hands the chain over: every later receipt is signed with this key, and none with the present one. */
  next_key?: { kid: string; public_key: string } | undefined;
  [member: string]: unknown;
}

/** The only receipt whose time may be earlier than that of the one before it. */
export const CLOCK_STEP = { kind: "clock", decision: "stepped_back" };

export interface Envelope {
  v: 1;
  /** Counts from 1, and is the only order. */
  seq: number;
  /** The SHA-256 of the canonical receipt before this one, with its signature. */
  prev: string | null;
  broker: string;
  kid: string;
  time: string;
  sig: string;
}

export type Receipt = ReceiptBody & Envelope;
