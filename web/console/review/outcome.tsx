// What the decision bar says has happened.
import type { Review } from "../../../src/api/review.ts";
import type { OperationDetail, Recorded } from "../../../src/api/views.ts";
import { describeEffect, describeSideEffects, describeWait } from "../../../src/api/wording.ts";
import { Code, Hint, Prose, Text } from "../../shared/text.tsx";
import { causeOf } from "../parts/facts.tsx";
import { Notice, Reasons } from "../parts/states.tsx";
import type { Answer } from "./approve.ts";
import { progressOf, type Standing, signersOf } from "./standing.ts";

export function Approved({ answer }: { answer: Answer }) {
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
            The broker keeps it, and sends it by itself after that. To withdraw it, run `waybill deny KEY
            --reason TEXT`.
          </Hint>
        </p>
      </Notice>
    );
  }
  return <Notice tone="info" title="Your approval is recorded" />;
}

export function SentBack({ answer }: { answer: Recorded }) {
  const title =
    answer.decision === "RECORDED"
      ? "Sent back. The agent has your reason, and can go on with the work."
      : "This work had ended, so nothing was left to send back.";
  const details = describeSideEffects(answer);
  return (
    <Notice tone={details.length > 0 ? "warn" : "info"} title={title}>
      {details.length > 0 && <Prose>{details.join("\n")}</Prose>}
    </Notice>
  );
}

/** What has landed, other than by the answers that this page has had. */
export function Landings({ review, now, told }: { review: Review; now: OperationDetail; told: Answer[] }) {
  return review.proposals.map((proposal) => {
    const progress = progressOf(proposal, now);
    const isTold = told.some(
      (each) => each.decision === "EXECUTED" && each.effect.action === progress?.action,
    );
    if (progress?.state !== "executed" || isTold) return null;
    const signers = signersOf(proposal, now).join(", ");
    const title = `Landed ${describeEffect(progress)}${signers && `, approved by ${signers}`}`;
    return <Notice key={progress.action} tone="good" title={<Text>{title}</Text>} />;
  });
}

interface Props {
  standing: Standing;
  now: OperationDetail;
  hasApprovedNothing: boolean;
  again(): void;
}

/** Why what was read can no longer be approved. */
export function Overtaken({ standing, now, hasApprovedNothing, again }: Props) {
  const { operation_id: id, notice } = now;
  const who = notice?.by ?? "Somebody";
  switch (standing) {
    case "sending":
      return <Notice tone="info" title="It is approved, and the broker is sending it" />;
    case "unknown":
      return (
        <Notice tone="doubt" title="It was sent, and the outcome is not known">
          <p>
            <Hint
              id={id}
            >{`There is nothing more to approve. ${now.cause === "effect_unknown" ? now.response : "This page follows what the broker finds out."}`}</Hint>
          </p>
        </Notice>
      );
    case "verified":
      return <Notice tone="good" title="The outcome has been confirmed" />;
    case "cancelled":
    case "denied":
      return (
        <Notice
          tone="warn"
          title={<Text>{`${who} ${standing === "denied" ? "sent this back" : "cancelled this work"}`}</Text>}
        >
          {notice?.text && <Prose>{notice.text}</Prose>}
        </Notice>
      );
    case "refused":
      return (
        <Notice tone="bad" title="It was refused, and has gone back to its agent">
          <Reasons reasons={notice?.reasons ?? []} id={id} />
        </Notice>
      );
    case "ended":
      return <Notice tone="warn" title={<Text>{`This work has ended. ${causeOf(now)}`}</Text>} />;
    case "changed":
      return (
        <Notice
          tone="warn"
          title={`This changed while you were reading.${hasApprovedNothing ? " You have approved nothing." : ""}`}
        >
          <button type="button" onClick={again}>
            Read it as it is now
          </button>
        </Notice>
      );
    default:
      return null;
  }
}
