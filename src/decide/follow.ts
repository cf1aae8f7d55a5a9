import { rule } from "./draft.ts";
import type { Cursor } from "./records.ts";

export interface Lease {
  name: string;
  /** The broker process that asks. */
  holder: string;
  leaseMs: number;
  /** What the holder has done since it last asked. */
  progress?: Pick<Cursor, "seq" | "failures"> | undefined;
}

/** Lets one broker at a time follow the chain under a name. A new follower starts at the head. */
export const follow = rule((draft, { name, holder, leaseMs, progress }: Lease): Cursor | undefined => {
  const cursor = draft.get("cursor", name) ?? { seq: draft.nextSeq - 1, failures: 0 };
  if (cursor.lease && cursor.lease.holder !== holder && cursor.lease.until > draft.now) return undefined;
  const isOurs = progress && progress.seq >= cursor.seq;
  const next = { ...cursor, ...(isOurs && progress), lease: { holder, until: draft.now + leaseMs } };
  draft.put("cursor", name, next);
  return next;
});
