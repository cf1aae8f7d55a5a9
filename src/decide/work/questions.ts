import { reason } from "../../protocol/reasons.ts";
import { type Caller, requestRule } from "../core/draft.ts";
import { about, journal } from "../core/journal.ts";
import { isClosed, isVerified, principalOf } from "../core/operation.ts";
import { type HolderRequest, notPermitted, workerFault } from "../core/rights.ts";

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
    const open = operation.question;
    const asked =
      open?.text === question.text
        ? { ...open, to }
        : { id: draft.nextSeq, to, text: question.text, replacesOpen: open ? true : operation.hasUnanswered };
    return journal(
      draft,
      { ...operation, question: asked, hasUnanswered: true, notice: undefined, awaited: undefined },
      {
        kind: "question",
        decision: "asked",
        actor: question.caller.name,
        details: { of: to, text_sha256: question.textSha256 },
      },
    );
  }),
);

interface AnswerRequest extends Words {
  caller: Caller;
  key: string;
  /** The id of the question that it answers. */
  question: number | undefined;
}

export const answer = requestRule(
  (draft, { caller, key, text, textSha256, question: named }: AnswerRequest) =>
    about(draft, { kind: "question", key, caller }, (operation, deny) => {
      const { question, lastAnswer } = operation;
      if (!question) return deny(reason("nothing_to_answer", `${key} has no open question`));
      if (caller.name !== question.to && !caller.isOperator)
        return deny(notPermitted(`${question.to} or an operator`, "answer it"));
      // Only somebody who answered the last question, and says something new, cannot still mean that one.
      const mayMeanEarlier =
        question.replacesOpen ||
        (lastAnswer && (lastAnswer.by !== caller.name || lastAnswer.textSha256 === textSha256));
      const { id = 0 } = question;
      if (named === undefined ? mayMeanEarlier : named !== id) {
        const start = question.text.slice(0, 200).toWellFormed();
        return deny(
          reason(
            "question_changed",
            `${key} has asked more than once, and what is open is question ${id}: ${start}`,
          ),
        );
      }
      return journal(
        draft,
        {
          ...operation,
          question: undefined,
          hasUnanswered: undefined,
          lastAnswer: { by: caller.name, textSha256 },
        },
        {
          kind: "question",
          decision: "answered",
          actor: caller.name,
          notice: { kind: "answered", by: caller.name, text, question: question.text },
          details: { text_sha256: textSha256, question: question.id },
        },
      );
    }),
);
