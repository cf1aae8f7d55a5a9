import type { Effect, Proposal } from "./operation.ts";

/** The members of a receipt that say which effect it is about. */
export function describe(proposal: Partial<Proposal> | undefined) {
  const { action, type, pins, fingerprint, observed } = proposal ?? {};
  return { effect: proposal && { ...pins, action, type, fingerprint }, observed };
}

export const effectOnly = ({ action, type, pins }: Effect): Effect => ({ action, type, pins });
