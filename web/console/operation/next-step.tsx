import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import type { OperationDetail, RecoveryStep } from "../../../src/api/views.ts";
import { ENDED_STATES } from "../../../src/api/vocabulary.ts";
import { isRecoverable } from "../../../src/lifecycle/recovery.ts";
import { Hint, Prose, sentence, spoken, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";
import { call } from "../api.ts";
import { useDraft } from "../drafts.ts";
import { awaitsReview, causeOf } from "../parts/facts.tsx";
import { Reply } from "../parts/reply.tsx";
import { Loaded, Notice, Reasons, Setback } from "../parts/states.tsx";
import { refresh, useLive } from "../queries.ts";
import { to } from "../route.ts";

const STEP_LABELS: Record<RecoveryStep, string> = {
  redeliver: "Deliver it again",
  fence_and_redeliver: "Fence out its holder and redeliver",
  verify: "Verify it again",
  request_artifact: "Ask for the result",
};

function Recovery({ id }: { id: string }) {
  const preview = useLive("previewRecovery", { key: id });
  const recover = useMutation({
    mutationFn: (step: RecoveryStep) => call("recover", { key: id, step }),
    onSettled: refresh,
  });
  return (
    <Loaded query={preview}>
      {({ step, obstacle }) => (
        <>
          {step ? (
            <button
              type="button"
              className="primary"
              disabled={recover.isPending}
              onClick={() => recover.mutate(step)}
            >
              {STEP_LABELS[step]}
            </button>
          ) : (
            <p>
              No step fits: <Text>{obstacle}</Text>.
            </p>
          )}
          <Setback of={recover} />
        </>
      )}
    </Loaded>
  );
}

function Question({ id, question }: { id: string; question: { id: number; text: string } }) {
  const { text } = question;
  const draft = `answer ${id}`;
  const [typed, setTyped] = useDraft<string>(draft);
  const [typedFor, setTypedFor] = useDraft<number>(`question ${id}`);
  useEffect(() => {
    if (!typed && typedFor !== question.id) setTypedFor(question.id);
  });
  const answer = useMutation({
    onSuccess: ({ decision }) => decision !== "REJECT" && setTyped(undefined),
    mutationFn: (words: string) => call("answer", { key: id, text: words, question: question.id }),
    onSettled: refresh,
  });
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
        onSend={answer.mutate}
      />
      <Setback of={answer} />
    </>
  );
}

/** Why it is in its state, and what a person can do about that. */
export function NextStep({ operation }: { operation: OperationDetail }) {
  const { operation_id: id, state, response, question, notice } = operation;
  const isInReview = awaitsReview(operation);
  const needsHint = !question && !isInReview && state !== "queued" && !ENDED_STATES.includes(state);
  return (
    <Notice tone={STATE_TONES[state]} title={<Text>{causeOf(operation)}</Text>}>
      {needsHint && (
        <p>
          <Hint id={id}>{response}</Hint>
        </p>
      )}
      {question && <Question key={question.id} id={id} question={question} />}
      {isInReview && (
        <a className="button primary" href={to("review", { key: id })}>
          Review
        </a>
      )}
      {isRecoverable(state) && <Recovery id={id} />}
      {notice && (notice.text || notice.reasons) && (
        <details>
          <summary>
            <Text>{`Last told to the receiver: ${sentence(spoken(notice.kind))}${notice.by ? ` by ${notice.by}` : ""}`}</Text>
          </summary>
          {notice.text ? <Prose>{notice.text}</Prose> : <Reasons reasons={notice.reasons ?? []} id={id} />}
        </details>
      )}
    </Notice>
  );
}
