import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { Review } from "../../../src/api/review.ts";
import {
  type ApprovalChoices,
  isRoutineOffered,
  ROUTINE_DAYS,
  ROUTINE_USES,
  termsToSign,
} from "../../../src/api/routine.ts";
import type { Recorded } from "../../../src/api/views.ts";
import { describeEffect, describeSideEffects, describeWait, isDeletion } from "../../../src/api/wording.ts";
import { Code, Hint, Prose, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { Reply } from "../parts/reply.tsx";
import { Notice, Setback } from "../parts/states.tsx";
import { signWithPasskey } from "../passkey.ts";
import { refresh } from "../queries.ts";
import { to } from "../route.ts";

type Answer = Output<"approve">;

interface Props {
  review: Review;
  session: Output<"session">;
  hasChanged: boolean;
  again(): void;
}

/** Signs and hands in each part as it was shown, and stops at the first refusal. */
async function approveAll(
  { review, session }: Props,
  choices: ApprovalChoices,
  onAnswer: (answer: Answer) => void,
): Promise<Answer | undefined> {
  const { key, from, to } = review;
  for (const terms of termsToSign(review, choices, Date.now())) {
    const approval = await signWithPasskey(session, { idempotency_key: key, from, to }, terms);
    const answer = await call("approve", { key, approval, reviewed: true });
    if (answer.decision === "REJECT") return answer;
    onAnswer(answer);
  }
  return undefined;
}

function Approved({ answer }: { answer: Answer }) {
  if (answer.decision === "EXECUTED") {
    return (
      <Notice
        tone="good"
        title={<Text>{`Landed ${describeEffect(answer.effect)} (receipt ${answer.receipt})`}</Text>}
      >
        {answer.grant && (
          <p>
            Routine pushes to this branch now land with no review. A denial ends that, and so does{" "}
            <Code>{`waybill grant revoke ${answer.grant}`}</Code>.
          </p>
        )}
      </Notice>
    );
  }
  if (answer.decision === "STAGED") {
    return (
      <Notice
        tone="warn"
        title={<Text>{`Approved, and still waiting for ${describeWait(answer.waiting_for)}`}</Text>}
      >
        <p>
          <Hint id={answer.key}>
            It is kept, and goes out by itself then. To withdraw it, run `waybill deny KEY --reason TEXT`.
          </Hint>
        </p>
      </Notice>
    );
  }
  return <Notice tone="info" title="Your approval is recorded" />;
}

function SentBack({ answer }: { answer: Recorded }) {
  const title =
    answer.decision === "RECORDED"
      ? "Sent back. The agent has your reason, and keeps its claim."
      : "This work had ended, so nothing was left to send back.";
  const details = describeSideEffects(answer);
  return (
    <Notice tone={details.length > 0 ? "warn" : "info"} title={title}>
      {details.length > 0 && <Prose>{details.join("\n")}</Prose>}
    </Notice>
  );
}

function Signing({ review, session, isRoutine }: Props & { isRoutine: boolean }) {
  if (session.passkeys.length === 0) {
    return (
      <Hint id={review.key}>
        To approve here, enrol a passkey with `waybill console --enrol`. Or run `waybill approve KEY`.
      </Hint>
    );
  }
  const [first, ...others] = review.proposals;
  const pins = first?.approval.params ?? {};
  const commit = !pins.tag && !isDeletion(pins) && pins.commit?.slice(0, 12);
  if (others.length > 0) return `Your passkey signs each of these ${others.length + 1} effects in turn.`;
  return (
    <>
      Your passkey signs {commit ? <Code>{commit}</Code> : "what is shown"}
      {isRoutine && " with that grant,"} and nothing else.
    </>
  );
}

export function Decision(props: Props) {
  const { review, session, hasChanged, again } = props;
  const [isDenying, setDenying] = useState(false);
  const [isOverriding, setOverriding] = useState(false);
  const [isRoutine, setRoutine] = useState(false);
  const [answers, setAnswers] = useState<Answer[]>([]);
  const approve = useMutation({
    onMutate: () => setAnswers([]),
    mutationFn: () =>
      approveAll(props, { overrideSecrets: isOverriding, routine: isRoutine ? {} : undefined }, (answer) =>
        setAnswers((earlier) => [...earlier, answer]),
      ),
    onSettled: refresh,
  });
  const deny = useMutation({
    mutationFn: (text: string) =>
      call("deny", { key: review.key, text, commit: review.proposals[0]?.approval.params.commit }),
    onSettled: refresh,
  });
  const holdsSecrets = review.proposals.some(({ findings }) => findings.length > 0);
  const canApprove = session.passkeys.length > 0 && (isOverriding || !holdsSecrets);
  const isBusy = approve.isPending || deny.isPending;
  const isDenied = deny.data !== undefined && deny.data.decision !== "REJECT";
  const isDone = isDenied || (approve.isSuccess && approve.data === undefined);
  const isOvertaken =
    approve.data?.decision === "REJECT" && approve.data.reasons[0]?.code === "proposal_changed";
  const isStale = !isDone && !isBusy && (hasChanged || isOvertaken);
  // With no answer, or an unknown outcome, the change may be this very approval's doing.
  const isUntouched = answers.length === 0 && (approve.isIdle || isOvertaken);
  return (
    <section className="card decision" aria-label="Decision">
      {answers.map((answer) => (
        <Approved key={answer.receipt} answer={answer} />
      ))}
      {deny.data && deny.data.decision !== "REJECT" && <SentBack answer={deny.data} />}
      {!isOvertaken && <Setback of={approve} />}
      <Setback of={deny} />
      {isStale && (
        <Notice
          tone="warn"
          title={`This changed while you were reading.${isUntouched ? " You have approved nothing." : ""}`}
        >
          <button type="button" onClick={again}>
            Read it as it is now
          </button>
        </Notice>
      )}
      {isDone && <a href={to("")}>Back to the board</a>}
      {!isDone && !isStale && (
        <>
          {isDenying && (
            <Reply
              label="What should change?"
              action="Send it back"
              takeFocus
              isBusy={isBusy}
              onSend={deny.mutate}
            />
          )}
          {holdsSecrets && !isDenying && (
            <label>
              <input
                type="checkbox"
                checked={isOverriding}
                onChange={({ target }) => setOverriding(target.checked)}
              />{" "}
              I have read what the scanner found, and none of it is a secret
            </label>
          )}
          {isRoutineOffered(review) && session.passkeys.length > 0 && !isDenying && (
            <label>
              <input
                type="checkbox"
                checked={isRoutine}
                onChange={({ target }) => setRoutine(target.checked)}
              />{" "}
              {`And let routine pushes to this branch land: up to ${ROUTINE_USES} with no flag, for ${ROUTINE_DAYS} days`}
            </label>
          )}
          <div className="choices">
            <p className="muted">
              <Signing {...props} isRoutine={isRoutine} />
            </p>
            <button type="button" aria-expanded={isDenying} onClick={() => setDenying(!isDenying)}>
              {isDenying ? "Cancel" : "Deny…"}
            </button>
            {!isDenying && (
              <button
                type="button"
                className="primary"
                disabled={isBusy || !canApprove}
                onClick={() => approve.mutate()}
              >
                {approve.isPending ? "Approving…" : "Approve with passkey"}
              </button>
            )}
          </div>
        </>
      )}
    </section>
  );
}
