import * as z from "zod/mini";
import { STATES } from "./vocabulary.ts";

const text = z.string();

/** The most receipts that one page of a story tells of. */
export const STORY_PAGE = 200;

/** One thing that happened to an operation. */
const storyStepSchema = z.object({
  receipt: z.int(),
  time: text,
  /** Whole sentences, by the broker. */
  text,
  tone: z.enum(["plain", "good", "warn", "bad", "doubt"]),
  /** What somebody wrote, such as a purpose, a question or a reason. */
  words: z.optional(text),
  /** The words are not whole: they were `cut` to fit the operation's allowance, or the ledger never had them. */
  lacks: z.optional(z.enum(["cut", "lost"])),
  reasons: z.optional(z.array(z.object({ code: text, message: text }))),
  link: z.optional(z.object({ number: z.int(), url: text })),
  /** The id of the attempt that it begins. */
  begins: z.optional(text),
  /** Present if the operation's state changed. */
  state: z.optional(z.enum(STATES)),
});
export type StoryStep = z.infer<typeof storyStepSchema>;

export const storySchema = z.object({
  /** Oldest first. */
  steps: z.array(storyStepSchema),
  /** Present if there are earlier steps. Give it as `story_before` to read them. */
  earlier: z.optional(z.int()),
});
export type Story = z.infer<typeof storySchema>;

export const LACKING_WORDS: Record<NonNullable<StoryStep["lacks"]>, string> = {
  cut: "Only the start of these words was kept, since so much has been written about this work.",
  lost: "The words are not in the ledger. An earlier version of Waybill kept only the latest.",
};

/** The latest steps of a story, under the attempts that they belong to. `attempts` is how many the work has had. */
export function byAttempt(steps: readonly StoryStep[], attempts: number) {
  const first = attempts - steps.filter(({ begins }) => begins !== undefined).length;
  const parts = [{ number: first, steps: [] as StoryStep[] }];
  for (const step of steps) {
    if (step.begins !== undefined) parts.push({ number: first + parts.length, steps: [] });
    parts.at(-1)?.steps.push(step);
  }
  return parts
    .filter((part) => part.steps.length > 0)
    .map((part) => ({
      ...part,
      title: part.number > 0 ? `Attempt ${part.number}` : "Before the first attempt",
    }));
}
