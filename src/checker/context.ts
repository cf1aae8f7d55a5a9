import type { Crypto } from "../protocol/crypto.ts";
import type { PlannedAction } from "../protocol/packet.ts";
import type { Registry } from "../protocol/registry.ts";

/** The files that a handoff pins. */
export interface Workspace {
  /** `sha256` is lowercase hex, and is only read for a pinned file. It is undefined if reading fails. */
  find(path: string): { readonly sha256: string | undefined } | "escapes" | "missing";
}

/** All that the checks know of the world. */
export interface CheckContext {
  crypto: Crypto;
  /** Epoch milliseconds. */
  now: number;
  registry?: Registry | undefined;
  workspace?: Workspace | undefined;
  verifyEvidence?: boolean | undefined;
  /** Who is asking, if only the receiver may. */
  asReceiver?: string | undefined;
  /** The person whose grant lets the sender send this. It is they who must be a trusted sender. */
  sponsor?: string | undefined;
  /** True for an action that a broker performs itself, whose approval can therefore wait until commit. */
  isMediated?: ((action: PlannedAction) => boolean) | undefined;
}
