import type { InputOf, OutputOf } from "../api/endpoints.ts";
import type { Review } from "../api/review.ts";
import { type ApprovalChoices, termsToSign } from "../api/routine.ts";
import type { Pins } from "../api/views.ts";
import { APPROVAL_LIFETIME_MS } from "../api/vocabulary.ts";
import type { ApprovalSubject } from "../protocol/packet.ts";
import { signApproval } from "../protocol/signatures.ts";
import { formatTime } from "../protocol/time.ts";
import type { Client } from "./client.ts";

interface ReviewTerms {
  action: string;
  params: Pins;
  expires_at?: string;
}

export async function signedApproval(
  client: Client,
  subject: ApprovalSubject,
  terms: ReviewTerms,
): Promise<InputOf<"approve">["approval"]> {
  const signer = await client.signer();
  const { action, params, expires_at = formatTime(Date.now() + APPROVAL_LIFETIME_MS) } = terms;
  const { sig } = signApproval({ action, params, expires_at }, subject, signer);
  return { action, params, expires_at, approver: signer.agent, kid: signer.kid, sig: String(sig) };
}

/** Approves exactly what a review showed, and gives what became of each part. It stops at the first refusal. */
export async function approveReview(
  client: Client,
  review: Review,
  choices: ApprovalChoices = {},
): Promise<OutputOf<"approve">[]> {
  const { key, from, to } = review;
  const answers: OutputOf<"approve">[] = [];
  for (const terms of termsToSign(review, choices, Date.now())) {
    const approval = await signedApproval(client, { idempotency_key: key, from, to }, terms);
    answers.push(await client.call("approve", { key, approval, reviewed: true }));
    if (answers.at(-1)?.decision === "REJECT") break;
  }
  return answers;
}
