import * as z from "zod/mini";

/** All that work can need of a person. */
export const NEEDS = [
  "answer",
  "review",
  "merge",
  "recover",
  "judge",
  "resolve",
  "reconcile",
  "amend",
  "mend",
  "reply",
  "resume",
  "cancel",
] as const;

export const needSchema = z.object({
  action: z.enum(NEEDS),
  /** The people who can do it, by name. */
  for: z.array(z.string()),
  /** Whether any operator can do it too. */
  operators: z.boolean(),
});
export type Need = z.infer<typeof needSchema>;

export const canMeet = (need: Need, person: { name: string; role: string }) =>
  need.for.includes(person.name) || (need.operators && person.role === "operator");
