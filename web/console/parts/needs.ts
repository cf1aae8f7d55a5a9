import { canMeet, type Need } from "../../../src/api/needs.ts";
import type { OperationView } from "../../../src/api/views.ts";
import { ENDED_STATES } from "../../../src/api/vocabulary.ts";

export interface Person {
  name: string;
  role: string;
}

export const GROUPS = ["Needs a person", "Under way", "Ended"] as const;

export function groupOf({ need, state }: OperationView): (typeof GROUPS)[number] {
  if (need) return "Needs a person";
  return ENDED_STATES.includes(state) ? "Ended" : "Under way";
}

/** Each leads to the review page, or to the operation's page, where there is a button or a command for it. */
const ACTIONS: Record<Need["action"], string> = {
  answer: "Answer",
  review: "Review",
  merge: "Merge",
  recover: "Recover",
  judge: "Check",
  resolve: "Resolve",
  reconcile: "Find out",
  amend: "Decide",
  mend: "Mend",
  reply: "Reply",
  resume: "Resume",
  cancel: "Decide",
};

/** What this person can do about it, and the page for that. */
export function actionFor({ need }: OperationView, person: Person | undefined) {
  if (!need || !person || !canMeet(need, person)) return undefined;
  return { label: ACTIONS[need.action], page: need.action === "review" ? "review" : "operation" };
}

/** Such as "alice or an operator". */
export const whoCanMeet = (need: Need) =>
  new Intl.ListFormat("en-GB", { type: "disjunction" }).format([
    ...need.for,
    ...(need.operators ? ["an operator"] : []),
  ]);
