import type { EffectView, OpenEffect } from "../../api/views.ts";
import type { Effect, Operation, Proposal } from "./operation.ts";

/** The members of a receipt that say which effect it is about. */
export function describe(proposal: Partial<Proposal> | undefined) {
  const { action, type, pins, fingerprint, observed } = proposal ?? {};
  return { effect: proposal && { ...pins, action, type, fingerprint }, observed };
}

/** An effect as its answer or notice shows it. */
export const effectOnly = ({ action, type, pins, output }: Effect): EffectView => ({
  action,
  type,
  pins,
  output: output?.value,
});

/** Whether `a` has every pin of `b`. */
export function isSameEffect(a: Pick<Effect, "pins">, b: Pick<Effect, "pins">): boolean {
  return Object.entries(b.pins).every(([name, value]) => a.pins[name] === value);
}

/** What an agent asks for, as far as that is known before it is inspected. */
export type Asked = Pick<Effect, "pins" | "paramsSha256">;

export const isRepeatOf = (earlier: Effect, asked: Asked) =>
  earlier.paramsSha256 === asked.paramsSha256 && isSameEffect(earlier, asked);

/** Effects as an answer lists them. Undefined for none, so that the answer leaves the list out. */
export function listEffects(
  operations: readonly Operation[],
  choose: (operation: Operation) => readonly (Effect & { awaits?: string | undefined })[] | undefined,
): OpenEffect[] | undefined {
  const listed = operations.flatMap((operation) =>
    (choose(operation) ?? []).map((each) => ({
      key: operation.key,
      ...effectOnly(each),
      waiting_for: each.awaits,
    })),
  );
  return listed.length > 0 ? listed : undefined;
}

/** What may have been sent, and has not been seen. */
export const unsettledOf = ({ intent, doubts = [] }: Operation): Effect[] =>
  intent ? [intent, ...doubts] : doubts;

/** The stages that need no further decision by anybody. One that comes after other work says so. */
export const outgoingOf = ({ stages = [], approvals }: Operation) =>
  stages.flatMap(({ action, type, pins, retryAt, awaits }): (Effect & { awaits?: string })[] => {
    if (awaits && /^(dependency|landing):/.test(awaits)) return [{ action, type, pins, awaits }];
    return retryAt !== undefined && (approvals || !awaits?.startsWith("approval:"))
      ? [{ action, type, pins }]
      : [];
  });

/** Whether a send of this effect that was given up may still land. While one may, nobody can call the effect refused. */
export const mayLandAnyway = ({ abandoned = [] }: Operation, { action, pins }: Partial<Effect> = {}) =>
  pins !== undefined &&
  abandoned.some((each) => each.mayStillLand && each.action === action && isSameEffect(each, { pins }));
