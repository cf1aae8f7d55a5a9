import * as z from "zod/mini";
import { keySchema } from "../protocol/scalars.ts";
import { endpoint } from "./endpoint.ts";
import { answerSchema, usageSchema } from "./views.ts";
import { claimTokenSchema } from "./work.ts";

export const LONGEST_WORDS = 8000;

const holder = { key: keySchema, claim_token: z.optional(claimTokenSchema) };

/** What a worker says of its agent's runs. The broker checks none of it, and no decision rests on it. */
export const ACCOUNTS = {
  account: endpoint(
    "POST /v1/operations/:key/account",
    "Record the last words of an agent's run, and the tokens and cost that it reports",
    z.strictObject({
      ...holder,
      /** Names the run, so that one which is sent again is counted once. */
      run: z.string().check(z.minLength(1), z.maxLength(64)),
      words: z.optional(z.string().check(z.minLength(1), z.maxLength(LONGEST_WORDS))),
      /** What the words are about. They are not shown beside a push of another commit. */
      commit: z.optional(z.string().check(z.regex(/^[0-9a-f]{40,64}$/))),
      usage: z.optional(usageSchema),
    }),
    answerSchema,
  ),
  withdrawQuestion: endpoint(
    "POST /v1/operations/:key/withdraw-question",
    "Take back a question that needs no answer any more",
    z.strictObject({ ...holder, question: z.int() }),
    answerSchema,
  ),
};
