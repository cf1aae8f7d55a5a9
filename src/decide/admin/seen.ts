import type { Answer } from "../../api/views.ts";
import { type Caller, requestRule } from "../core/draft.ts";
import { note } from "../core/journal.ts";

/** The cursor that says up to which receipt a person has seen what landed with no review. */
export const seenCursor = (person: string) => `seen:${person}`;

/** It only ever moves forward, so a page that has been open for long cannot bring anything back. */
export const markSeen = requestRule(
  (draft, { caller, through }: { caller: Caller; through: number }): Answer => {
    const name = seenCursor(caller.name);
    if (through <= (draft.get("cursor", name)?.seq ?? 0)) return { decision: "UNCHANGED" };
    draft.put("cursor", name, { seq: through, failures: 0 });
    const entry = { kind: "console", decision: "landings_seen", actor: caller.name, details: { through } };
    return { decision: "RECORDED", receipt: note(draft, undefined, entry) };
  },
);
