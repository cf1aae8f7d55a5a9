import { reviewUrl } from "../api/console-url.ts";
import type { EffectAnswer } from "../api/views.ts";

/** Where a person reviews it, if one must. Only the broker knows the address at which their passkey works. */
export async function reviewUrlOf(
  answer: EffectAnswer,
  brokerUrl: string,
  whoami: () => Promise<{ public_url?: string | undefined }>,
): Promise<string | undefined> {
  if (answer.decision !== "STAGED" || !answer.waiting_for.startsWith("approval:")) return undefined;
  // The effect is kept whether or not this is answered, and the caller must still be told so.
  const broker = await whoami().catch(() => undefined);
  return reviewUrl(brokerUrl, answer.key, broker?.public_url);
}
