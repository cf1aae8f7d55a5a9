import type { Scratch } from "../cache/scratch.ts";
import type { Repository } from "../repository.ts";
import type { LfsObject } from "./pointer.ts";

/** Where an upstream keeps its large files. */
export interface LfsStore {
  /** Those of these objects that it would give out. */
  present<T extends LfsObject>(objects: readonly T[]): Promise<T[]>;
  /** The caller checks the digest. */
  download(object: LfsObject): Promise<AsyncIterable<Uint8Array>>;
  /** Sends those that it lacks. `open` is called just before each is sent, and ends it all by throwing. */
  upload(
    objects: readonly LfsObject[],
    open: (object: LfsObject) => Promise<AsyncIterable<Uint8Array>>,
  ): Promise<void>;
}

/** All that a push or a client needs of one remote's large files. */
export interface RemoteLfs {
  store: LfsStore;
  scratch: Scratch;
  limits: { packBytes: number; paths: number };
  /**
   * Those of these objects that the upstream has. It is asked only about those that its own history points to,
   * so it learns no digest from a push that nobody has approved.
   */
  published<T extends LfsObject>(objects: readonly T[]): Promise<T[]>;
}

export type NewPointer = LfsObject & { path: string };

/** Reads the content of objects, piece by piece. */
export type ObjectReader = (
  repository: Repository,
  ids: readonly string[],
  pieceBytes: number,
) => AsyncGenerator<{ index: number; bytes: Buffer; isLast: boolean }>;

/** Finds the content of a push's new pointers, or refuses the push. Gives a reader that sees past pointers. */
export type PointerCheck = (pointers: readonly NewPointer[], packBytes: number) => Promise<ObjectReader>;
