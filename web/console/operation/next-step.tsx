import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { canMeet } from "../../../src/api/needs.ts";
import type { OperationDetail } from "../../../src/api/views.ts";
import { ENDED_STATES } from "../../../src/api/vocabulary.ts";
import { Hint, Prose, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";
import { call } from "../api.ts";
import { useDraft } from "../drafts.ts";
import { causeOf } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { type Person, whoCanMeet } from "../parts/needs.ts";
import { Reply } from "../parts/reply.tsx";
import { Notice, Setback } from "../parts/states.tsx";
import { refresh, useSession } from "../queries.ts";
import { to } from "../route.ts";
import { CancelButton } from "../stops/stop-buttons.tsx";
import { Recovery } from "./recovery.tsx";

function Question({ id, question }: { id: string; question: { id: number; text: string } }) {
  const { text } = question;
  const draft = `answer ${id}`;
  const [typed, setTyped] = useDraft<string>(draft);
  const [typedFor, setTypedFor] = useDraft<number>(`question ${id}`);
  useEffect(() => {
    if (!typed && typedFor !== question.id) setTypedFor(question.id);
  });
  const isSending = useRef(false);
  const answer = useMutation({
    onSuccess: ({ decision }) => decision !== "REJECT" && setTyped(undefined),
    mutationFn: (words: string) => call("answer", { key: id, text: words, question: question.id }),
    async onSettled() {
      await refresh();
      isSending.current = false;
    },
  });
  function send(words: string) {
    if (isSending.current) return;
    isSending.current = true;
    answer.mutate(words);
  }
  return (
    <>
      <blockquote>
        <Prose>{text}</Prose>
      </blockquote>
      {typed && typedFor !== question.id && (
        <p role="alert">This is a new question. What you typed for the one before is still here.</p>
      )}
      <Reply
        draft={draft}
        label="Your answer"
        action="Send the answer"
        isDisabled={answer.isPending}
        onSend={send}
      />
      <Setback of={answer} />
    </>
  );
}

/** Those whose approval it waits for, and those who may only send it back. */
const mayReview = ({ reviewers, from, sponsor = from }: OperationDetail, { name, role }: Person) =>
  reviewers !== undefined && (reviewers.includes(name) || name === sponsor || role === "operator");

/** Why it is in its state, and what this person can do about that. */
export function NextStep({ operation }: { operation: OperationDetail }) {
  const { operation_id: id, state, response, question, need, pull_request: pull } = operation;
  const person = useSession();
  if (!person) return null;
  const action = need && canMeet(need, person) ? need.action : undefined;
  const mayAnswer =
    question && !operation.receiver_revoked && (question.to === person.name || person.role === "operator");
  // A form or a link says more than the command that does the same.
  const isAdvised = !ENDED_STATES.includes(state) && action !== "answer" && action !== "review";
  return (
    <Notice
      tone={need && state === "working" ? "warn" : STATE_TONES[state]}
      title={<Text>{causeOf(operation)}</Text>}
    >
      {need && !action && (
        <p>
          <Text>{`The next step is not yours. It is for ${whoCanMeet(need)}.`}</Text>
        </p>
      )}
      {isAdvised && (
        <p className="advice">
          <Hint id={id}>{response}</Hint>
        </p>
      )}
      {mayAnswer && <Question key={question.id} id={id} question={question} />}
      {mayReview(operation, person) && (
        <a
          className={operation.reviewers?.includes(person.name) ? "button primary" : "button"}
          href={to("review", { key: id })}
        >
          Review
        </a>
      )}
      {action === "recover" && <Recovery id={id} />}
      {action === "cancel" && <CancelButton operation={operation} label="End it" />}
      {action === "merge" && pull && (
        <p>
          Open the pull request: <ForgeLink {...pull} />
        </p>
      )}
    </Notice>
  );
}
