import type { Answer } from "../../api/views.ts";
import { type Caller, requestRule } from "../core/draft.ts";
import { note } from "../core/journal.ts";
import type { Enrolments } from "../core/records.ts";

/** Says up to which receipt a person has seen what landed with no review. A later holder of their name has another. */
export const seenCursor = (person: string, { enrolled }: Enrolments) =>
  `seen:${person}:${enrolled.find(([name]) => name === person)?.[1] ?? 0}`;

/** It only ever moves forward, so a page that has been open for long cannot bring anything back. */
export const markSeen = requestRule(
  (draft, { caller, cursor, through }: { caller: Caller; cursor: string; through: number }): Answer => {
    if (through <= (draft.get("cursor", cursor)?.seq ?? 0)) return { decision: "UNCHANGED" };
    draft.put("cursor", cursor, { seq: through, failures: 0 });
    const entry = { kind: "console", decision: "landings_seen", actor: caller.name, details: { through } };
    return { decision: "RECORDED", receipt: note(draft, undefined, entry) };
  },
);
