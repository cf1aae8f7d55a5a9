// "Approve, and let routine pushes to this branch land." The grant's bounds are params of the approval, so one signature gives both.
import * as z from "zod/mini";
import type { Approval } from "../protocol/packet.ts";
import { DAY, formatTime } from "../protocol/time.ts";
import { distinct } from "../protocol/values.ts";
import type { Review } from "./review.ts";
import type { Pins } from "./views.ts";
import { BARRIER } from "./vocabulary.ts";

/** The version of the rules that flag a push. A routine grant signs it, and spares no review under any other. */
export const FLAG_RULES = 1;

export const ROUTINE_USES = 20;
export const ROUTINE_DAYS = 7;

export interface RoutineBounds {
  uses?: number | undefined;
  /** Epoch milliseconds. */
  expiresAt?: number | undefined;
}

const routineParamsSchema = z.object({
  routine_rules: z.literal(String(FLAG_RULES)),
  routine_uses: z.string().check(z.regex(/^(?:[1-9]\d{0,5}|1000000)$/)),
  routine_expires_at: z.iso.datetime(),
});

export const isRoutineParam = (name: string) => Object.hasOwn(routineParamsSchema.shape, name);

/** What to add to an approval's params. */
function routineParams({ uses = ROUTINE_USES, expiresAt }: RoutineBounds, now: number): Pins {
  return {
    routine_rules: String(FLAG_RULES),
    routine_uses: String(uses),
    routine_expires_at: formatTime(expiresAt ?? now + ROUTINE_DAYS * DAY),
  };
}

export interface ApprovalChoices {
  /** What the scanner found is no secret. */
  overrideSecrets?: boolean | undefined;
  /** Routine pushes to the same branch may land too. */
  routine?: RoutineBounds | undefined;
}

/** What to sign, part by part, to approve exactly what a review showed. */
export function termsToSign({ proposals, outcome }: Review, choices: ApprovalChoices, now: number) {
  const { overrideSecrets, routine } = choices;
  const effects = proposals.map(({ approval, findings, may_go_routine }) => ({
    ...approval,
    params: {
      ...approval.params,
      ...(overrideSecrets && findings.length > 0 && { override: "secrets" }),
      ...(routine && may_go_routine && routineParams(routine, now)),
    },
  }));
  return [...effects, ...(outcome ? [outcome.approval] : [])];
}

/** With a ticket, a grant covers only the pushes that the handoff plans. */
export const plansMorePushes = ({ from, brief, proposals }: Review) =>
  from === BARRIER ||
  proposals.some(
    ({ type, approval, may_go_routine }) =>
      may_go_routine &&
      brief?.effects.some(
        (each) => each.type === type && each.action !== approval.action && each.state === "open",
      ),
  );

/** Whether the choice would spare its reviewer anything in this work. */
export const isRoutineOffered = (review: Review) =>
  review.proposals.some(({ may_go_routine }) => may_go_routine) && plansMorePushes(review);

/** Where the choice lets pushes land. It signs a grant for each push that waits, so several are all named. */
export function routineBranchesOf({ proposals }: Review): string {
  const places = distinct(
    proposals
      .filter(({ may_go_routine }) => may_go_routine)
      .map(({ approval: { params } }) => `${params.remote}:${params.branch}`),
  );
  return places.length > 1 ? `each of ${places.join(" and ")}` : "this branch";
}

/** The bounds that an approval signs, as a grant has them. Undefined unless all are there and sound. */
export function routineBoundsOf({ params }: Approval) {
  const { data } = routineParamsSchema.safeParse(params);
  return (
    data && { routine: FLAG_RULES, uses: Number(data.routine_uses), expires_at: data.routine_expires_at }
  );
}
