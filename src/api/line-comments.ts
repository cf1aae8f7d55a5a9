// A reviewer's comments on lines. They become part of the reason, so they reach the agent wherever that does.
import * as z from "zod/mini";
import { printable } from "../protocol/printable.ts";

export const LONGEST_PROSE = 16_384;
export const LONGEST_QUOTE = 200;

export const isBlank = (text: string) => !/[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text);

/** Somebody's words to somebody else. */
export const proseSchema = z.string().check(
  z.minLength(1),
  z.maxLength(LONGEST_PROSE),
  z.refine((text) => !isBlank(text), "expected some words, and not only spaces"),
);

export const lineCommentSchema = z.strictObject({
  path: z.string().check(z.minLength(1), z.maxLength(4096)),
  line: z.int().check(z.gte(1)),
  /** The change removes this line, so its number is that in the old file. */
  removed: z.optional(z.boolean()),
  /** The start of the line, by which it is found though its number has moved. */
  quote: z.optional(z.string().check(z.maxLength(LONGEST_QUOTE))),
  text: proseSchema,
});
export type LineComment = z.infer<typeof lineCommentSchema>;

export const placeOf = ({ path, line, removed }: Omit<LineComment, "text">) =>
  `${printable(path)}:${line}${removed ? " (a removed line)" : ""}`;

export function withComments(reason: string | undefined, comments: readonly LineComment[] = []): string {
  const parts = comments.map(({ quote, text, ...place }) =>
    [placeOf(place), ...(quote?.trim() ? [`> ${printable(quote.trim())}`] : []), text].join("\n"),
  );
  return [...(reason === undefined ? [] : [reason]), ...parts].join("\n\n");
}
