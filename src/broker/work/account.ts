import type { InputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { account as accountRule, withdrawQuestion as withdrawRule } from "../../decide/work/account.ts";
import { decide, digestOf, type Request } from "../context.ts";

export function account({ broker, caller }: Request, input: InputOf<"account">): Promise<Answer> {
  const { key, claim_token, run, words: text, commit, usage } = input;
  const words = text === undefined ? undefined : { text, sha256: broker.crypto.sha256(text) };
  const tokenSha256 = digestOf(broker, claim_token);
  return decide(broker, accountRule, { caller, key, tokenSha256, run, words, commit, usage });
}

export function withdrawQuestion(
  { broker, caller }: Request,
  { key, claim_token, question }: InputOf<"withdrawQuestion">,
): Promise<Answer> {
  return decide(broker, withdrawRule, { caller, key, question, tokenSha256: digestOf(broker, claim_token) });
}
