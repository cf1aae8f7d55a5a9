import { deadlineToday, stepsSoFar } from "../core/clock.ts";
import { rule } from "../core/draft.ts";
import type { Cursor } from "../core/records.ts";

export interface Lease {
  name: string;
  /** The broker process that asks. */
  holder: string;
  leaseMs: number;
  /** What the holder has done since it last asked. */
  progress?: Pick<Cursor, "seq" | "failures"> | undefined;
}

/** Lets one broker at a time follow the chain under a name. A new follower starts at the head. */
export const leaseCursor = rule((draft, { name, holder, leaseMs, progress }: Lease): Cursor | undefined => {
  const cursor = draft.get("cursor", name) ?? { seq: draft.nextSeq - 1, failures: 0 };
  const { control, now } = draft;
  const held = cursor.lease;
  if (held && held.holder !== holder && deadlineToday(held.until, control, held.clockSteps) > now)
    return undefined;
  const lease = { holder, until: now + leaseMs, clockSteps: stepsSoFar(control) };
  const isOurs = progress && progress.seq >= cursor.seq;
  const next = { ...cursor, ...(isOurs && progress), lease };
  draft.put("cursor", name, next);
  return next;
});
