import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { isBlank } from "../../../src/api/line-comments.ts";
import { resultOf } from "../../../src/api/result.ts";
import type { Review } from "../../../src/api/review.ts";
import { termsRead, whyNotApprover } from "../../../src/api/review-views.ts";
import { isRoutineOffered, ROUTINE_DAYS, ROUTINE_USES, routineBranchesOf } from "../../../src/api/routine.ts";
import type { OperationDetail } from "../../../src/api/views.ts";
import { Code, counted, Hint, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { useDraft } from "../drafts.ts";
import { Reply } from "../parts/reply.tsx";
import { Notice, Setback } from "../parts/states.tsx";
import { passkeysThatMay, wasPasskeyUsedHere } from "../passkey.ts";
import { refresh } from "../queries.ts";
import { type Answer, approveAll } from "./approve.ts";
import { CommentList, useComments } from "./comments.tsx";
import { useKeys } from "./keys.ts";
import { NextReview } from "./next.tsx";
import { Approved, Landings, Overtaken, SentBack } from "./outcome.tsx";
import { signersOf, standingOf, whatIsLeft } from "./standing.ts";

interface Props {
  review: Review;
  session: Output<"session">;
  now: OperationDetail;
  /** The latest try to fetch `now` failed. */
  isOutOfTouch: boolean;
  again(): void;
}

const WAY_TO_A_PASSKEY = "enrol one with `waybill console --enrol`. Or run `waybill approve KEY`.";

/** Said before anybody is asked for a passkey. */
function obstacleTo(review: Review, { name, passkeys }: Props["session"]): string | undefined {
  const hasSigned = review.proposals.every(
    ({ quorum: { needed, approved_by }, findings }) =>
      approved_by.includes(name) && approved_by.length < needed && findings.length === 0,
  );
  if (hasSigned && review.proposals.length > 0 && !review.outcome)
    return "You have approved this. It waits for somebody else.";
  return (
    whyNotApprover(review, name) ??
    (passkeys.length === 0 ? `Approving here takes a passkey: ${WAY_TO_A_PASSKEY}` : undefined)
  );
}

function Signing({ review, isRoutine }: { review: Review; isRoutine: boolean }) {
  const [first, ...others] = review.proposals;
  const commit = first?.approval.params.commit?.slice(0, 12);
  if (others.length > 0)
    return `Your passkey signs these ${others.length + 1} effects${isRoutine ? " with that grant," : ""} and nothing else.`;
  return (
    <>
      Your passkey signs {commit ? <Code>{commit}</Code> : "what is shown"}
      {isRoutine && " with that grant,"} and nothing else.
    </>
  );
}

function Tick({ isOn, set, children }: { isOn: boolean; set(isOn: boolean): void; children: string }) {
  return (
    <label className="tick">
      <input type="checkbox" checked={isOn} onChange={({ target }) => set(target.checked)} />
      <Text>{children}</Text>
    </label>
  );
}

export function Decision({ review, session, now, isOutOfTouch, again }: Props) {
  const { key } = review;
  const left = whatIsLeft(review, now);
  const draft = `reason ${key}`;
  const [reason = "", setReason] = useDraft<string>(draft);
  const [comments, setComments] = useComments(key);
  const [wantsToDeny, setDenying] = useState<boolean>();
  const [isOverriding, setOverriding] = useState(false);
  const [isRoutine, setRoutine] = useState(false);
  const [answers, setAnswers] = useState<Answer[]>([]);
  // Signatures that have left this page and were not refused. One with no answer may have been taken.
  const [handedIn, setHandedIn] = useState(0);
  const approve = useMutation({
    mutationFn: () =>
      approveAll(
        left,
        session,
        { overrideSecrets: isOverriding, routine: isRoutine ? {} : undefined },
        {
          onHandIn: () => setHandedIn((count) => count + 1),
          onAnswer(answer) {
            if (answer.decision !== "REJECT") setAnswers((earlier) => [...earlier, answer]);
            else if (answer.reasons[0]?.code === "proposal_changed") setHandedIn((count) => count - 1);
          },
        },
      ),
    onSettled: refresh,
  });
  const deny = useMutation({
    mutationFn: (text: string) =>
      call("deny", { key, text: isBlank(text) ? undefined : text, comments, read: termsRead(left) }),
    onSuccess({ decision }) {
      if (decision === "REJECT") return;
      setReason(undefined);
      setComments([]);
    },
    onSettled: refresh,
  });

  const isOvertaken = [approve.data, deny.data].some(
    (answer) => answer?.decision === "REJECT" && answer.reasons[0]?.code === "proposal_changed",
  );
  const isUnknown = approve.data !== undefined && resultOf(approve.data) === "unknown";
  const live = standingOf(review, now);
  const standing = live === "open" && isOvertaken ? "changed" : live;
  const isBusy = approve.isPending || deny.isPending;
  const denial = deny.data?.decision === "REJECT" ? undefined : deny.data;
  const isApproved = approve.isSuccess && approve.data === undefined;
  const isInDoubt = handedIn > answers.length && isOutOfTouch;
  const isOpen = isBusy || (standing === "open" && !isApproved && !denial);
  const isDenying = !denial && !isApproved && (wantsToDeny ?? reason !== "") && (isOpen || reason !== "");
  // An answer that said "still waiting" is outdated once the wait is over.
  const told = answers.filter(({ decision }) => decision !== "STAGED" || standing === "open" || isBusy);
  const isTold = isBusy || denial || (isApproved && standing === "verified");

  const obstacle = obstacleTo(left, session);
  const holdsSecrets = left.proposals.some(({ findings }) => findings.length > 0);
  const mayApprove = isOpen && !isDenying && !isInDoubt;
  const offersRoutine = mayApprove && !obstacle && isRoutineOffered(left);
  const mayGrant = passkeysThatMay(session, "routine_grant").length > 0;
  const canApprove = mayApprove && !isBusy && !obstacle && (isOverriding || !holdsSecrets);
  useKeys({ a: canApprove && (() => approve.mutate()), s: isOpen && (() => setDenying(true)) });
  const hasSigned = review.proposals.some((proposal) =>
    [...proposal.quorum.approved_by, ...signersOf(proposal, now)].includes(session.name),
  );

  return (
    <section className="card decision" aria-label="Decision">
      {told.map((answer, index) => (
        <Approved key={index} answer={answer} />
      ))}
      {!isBusy && <Landings review={review} now={now} told={answers} />}
      {denial && <SentBack answer={denial} />}
      {standing === "open" && <Setback of={deny} />}
      {standing === "open" && (isOutOfTouch || !isUnknown) && <Setback of={approve} />}
      {mayApprove && !obstacle && (approve.error?.name === "NotAllowedError" || !wasPasskeyUsedHere()) && (
        <p>
          <Hint id={key}>{`If this device lacks your passkey, ${WAY_TO_A_PASSKEY}`}</Hint>
        </p>
      )}
      {isInDoubt && !isBusy && standing === "open" && (
        <Notice
          tone="doubt"
          title="Your approval may have been taken. This page will say so once the broker answers."
        />
      )}
      {!isTold && (
        <Overtaken
          standing={standing}
          now={now}
          hasApprovedNothing={handedIn === 0 && !hasSigned}
          again={again}
        />
      )}
      {isDenying && (
        <>
          <CommentList id={key} />
          <Reply
            draft={draft}
            label="What should change?"
            action="Send it back"
            takeFocus={wantsToDeny === true}
            mayBeBlank={comments.length > 0}
            isDisabled={isBusy || !isOpen}
            onSend={deny.mutate}
          >
            <button type="button" onClick={() => setDenying(false)}>
              Cancel
            </button>
          </Reply>
        </>
      )}
      {mayApprove && obstacle && (
        <p>
          <Hint id={key}>{obstacle}</Hint>
        </p>
      )}
      {mayApprove && !obstacle && holdsSecrets && (
        <Tick isOn={isOverriding} set={setOverriding}>
          I have read what the scanner found, and none of it is a secret
        </Tick>
      )}
      {offersRoutine && !mayGrant && (
        <p className="muted">
          <Hint>
            To let routine pushes land too, enrol your passkey again with `waybill console --enrol`.
          </Hint>
        </p>
      )}
      {offersRoutine && mayGrant && (
        <Tick isOn={isRoutine} set={setRoutine}>
          {`And let routine pushes to ${routineBranchesOf(left)} land: up to ${ROUTINE_USES} with no flag, for ${ROUTINE_DAYS} days`}
        </Tick>
      )}
      {mayApprove && comments.length > 0 && (
        <p className="muted">
          <Text>{`The agent gets your ${counted(comments.length, "comment")} only if you send it back.`}</Text>
        </p>
      )}
      {!isDenying && (
        <div className="choices">
          {mayApprove && !obstacle && (
            <p className="muted on-wide">
              <Signing review={left} isRoutine={isRoutine} />
            </p>
          )}
          <NextReview id={key} name={session.name} isMain={!isOpen && standing !== "changed"} />
          {isOpen && (
            <button type="button" disabled={isBusy} onClick={() => setDenying(true)}>
              Deny…
            </button>
          )}
          {mayApprove && (
            <button type="button" className="primary" disabled={!canApprove} onClick={() => approve.mutate()}>
              {approve.isPending ? "Approving…" : "Approve with passkey"}
            </button>
          )}
        </div>
      )}
    </section>
  );
}
