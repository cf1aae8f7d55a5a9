import type { ReasonCode } from "../../../protocol/reasons.ts";
import type { SendResult } from "../../connector.ts";
import type { RebuiltPack } from "../inspect/rebuilt-pack.ts";
import type { Refs } from "../refs.ts";
import { oneLine, refuse } from "../refusal.ts";
import type { Repository } from "../repository.ts";

export interface RefUpdate {
  ref: string;
  old: string | null;
  /** Or a tag's own id. Forty zeros delete the ref. */
  commit: string;
  /** Holds the commit; `pack` is what the upstream lacks of it. */
  repository: Repository;
  pack: RebuiltPack;
  /** Epoch ms. */
  isLate: () => boolean;
}

/** A way to reach the real repository. */
export interface Upstream {
  /** The live refs whose full names start with one of `prefixes`. */
  list(prefixes: readonly string[]): Promise<Refs>;
  /**
   * Brings the whole history of `wanted` into a repository that has the whole history of `held`. Only the
   * upstream's silence limits how long it takes. `onProgress` hears git's meters, among other text.
   */
  fetch(
    into: Repository,
    wanted: readonly string[],
    held: readonly string[],
    onProgress?: (text: string) => void,
  ): Promise<void>;
  /** A push is likely to follow soon. This may get a connection ready, and it changes nothing at the upstream. */
  expectPush?(): void;
  /** Ends a login that is being kept, once what is under way on it has finished. */
  hangUp?(): void;
  /** One compare-and-swap. It rejects only if nothing was sent. */
  push(update: RefUpdate): Promise<SendResult>;
  close(): Promise<void>;
}

export function refused(code: ReasonCode, message: string): SendResult {
  return { outcome: "refused", reason: refuse(code, message).reason };
}

export function unknown(message: string): SendResult {
  return { outcome: "unknown", message: oneLine(message) };
}

/** Asks whether somebody has stopped the work, or everything, since the intent was recorded. */
export type StopCheck = (() => Promise<boolean>) | undefined;

export async function assertNotStopped(isStopped: StopCheck): Promise<void> {
  if (await isStopped?.()) throw refuse("push_failed", "the push was stopped, so nothing was moved");
}

export function assertInTime(isLate: () => boolean): void {
  if (isLate()) throw refuse("push_failed", "the time to send ran out, so nothing was sent");
}
