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

/** Signs all parts as they were shown at one prompt, and hands them in up to the first refusal, which it gives. */
export async function approveAll(
  review: Review,
  session: Output<"session">,
  choices: ApprovalChoices,
  { onHandIn, onAnswer }: Listeners,
): Promise<Answer | undefined> {
  const { key, from, to } = review;
  const terms = termsToSign(review, choices, Date.now());
  for (const approval of await signWithPasskey(session, { idempotency_key: key, from, to }, terms)) {
    onHandIn();
    const answer = await call("approve", { key, approval, reviewed: true });
    onAnswer(answer);
    if (answer.decision === "REJECT") return answer;
  }
  return undefined;
}
