import { reason } from "../protocol/reasons.ts";
import { type Caller, requestRule } from "./draft.ts";
import { about, journal } from "./journal.ts";
import { isClosed, isVerified, principalOf } from "./operation.ts";
import { type HolderRequest, notPermitted, workerFault } from "./rights.ts";

interface Words {
  text: string;
  /** All that the chain gets of them. */
  textSha256: string;
}

export interface Question extends HolderRequest, Words {
  /** By default, the sender. */
  to: { name: string; isHuman: boolean } | undefined;
}

export const ask = requestRule((draft, question: Question) =>
  about(draft, { kind: "question", key: question.key, caller: question.caller }, (operation, deny) => {
    const to = question.to?.name ?? principalOf(operation);
    const fault = workerFault(draft, operation, question);
    if (fault) return deny(fault);
    if (isVerified(operation) || isClosed(operation))
      return deny(reason("operation_ended", `${operation.key} has ended`));
    if (to !== principalOf(operation) && !question.to?.isHuman) {
      return deny(reason("unknown_agent", `${to} is neither the sender nor a person in the registry`, "to"));
    }
    return journal(
      draft,
      { ...operation, question: { to, text: question.text }, notice: undefined, awaited: undefined },
      {
        kind: "question",
        decision: "asked",
        actor: question.caller.name,
        details: { of: to, text_sha256: question.textSha256 },
      },
    );
  }),
);

export const answer = requestRule(
  (draft, { caller, key, text, textSha256 }: { caller: Caller; key: string } & Words) =>
    about(draft, { kind: "question", key, caller }, (operation, deny) => {
      const { question } = operation;
      if (!question) return deny(reason("nothing_to_answer", `${key} has no open question`));
      if (caller.name !== question.to && !caller.isOperator)
        return deny(notPermitted(`${question.to} or an operator`, "answer it"));
      return journal(
        draft,
        { ...operation, question: undefined },
        {
          kind: "question",
          decision: "answered",
          actor: caller.name,
          notice: { kind: "answered", by: caller.name, text },
          details: { text_sha256: textSha256 },
        },
      );
    }),
);
