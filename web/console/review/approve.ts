import type { Review } from "../../../src/api/review.ts";
import { type ApprovalChoices, termsToSign } from "../../../src/api/routine.ts";
import { call, type Output } from "../api.ts";
import { signWithPasskey } from "../passkey.ts";

export type Answer = Output<"approve">;

export interface Listeners {
  /** A signature is about to leave the page. */
  onHandIn(): void;
  onAnswer(answer: Answer): void;
}

/** Signs and hands in each part as it was shown, and stops at the first refusal, which it gives. */
export async function approveAll(
  review: Review,
  session: Output<"session">,
  choices: ApprovalChoices,
  { onHandIn, onAnswer }: Listeners,
): Promise<Answer | undefined> {
  const { key, from, to } = review;
  for (const terms of termsToSign(review, choices, Date.now())) {
    const approval = await signWithPasskey(session, { idempotency_key: key, from, to }, terms);
    onHandIn();
    const answer = await call("approve", { key, approval, reviewed: true });
    onAnswer(answer);
    if (answer.decision === "REJECT") return answer;
  }
  return undefined;
}
