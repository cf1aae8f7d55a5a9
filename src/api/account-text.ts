import { printable } from "../protocol/printable.ts";
import type { AttemptUsage } from "./views.ts";
import { quoted } from "./wording.ts";

export const WHOSE_WORDS = "This is its own claim, which nobody has checked";

export const describeLastWords = (agent: string, words: string) =>
  `The last words of ${printable(agent)}. ${WHOSE_WORDS}:\n${quoted(words)}`;

export function describeUsage({ attempt, runs, input_tokens, output_tokens, usd }: AttemptUsage): string {
  const tokens = (count: number | undefined, way: string) =>
    count !== undefined && `${count.toLocaleString("en")} tokens ${way}`;
  const cost = usd !== undefined && (usd > 0 && usd < 0.01 ? "under $0.01" : `$${usd.toFixed(2)}`);
  const amounts = [tokens(input_tokens, "in"), tokens(output_tokens, "out"), cost].filter(Boolean);
  return `Attempt ${attempt}, as the agent reported for ${runs} run${runs === 1 ? "" : "s"}: ${amounts.join(", ")}`;
}
