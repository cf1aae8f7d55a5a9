import { useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import type { Review } from "../../../src/api/review.ts";
import type { OperationDetail } from "../../../src/api/views.ts";
import { CHECKS } from "../../../src/checker/examine.ts";
import { Prose, sentence, Text } from "../../shared/text.tsx";
import type { Tone } from "../../shared/tones.ts";
import { call, type Output } from "../api.ts";
import { AgentsAccount } from "../parts/account.tsx";
import { awaitsReview, causeOf, Facts, Files, Parties, StateBadge, scopeOf } from "../parts/facts.tsx";
import { Empty, Heading, Loaded, Panel, Reasons, Setback } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { Decision } from "../review/decision.tsx";
import { Flags } from "../review/flags.tsx";
import { Proposal } from "../review/proposal.tsx";
import { to } from "../route.ts";

/** Whether what waits now is still what was read. The broker holds an approval to the same. */
function isStillWaiting({ brief, proposals, outcome }: Review, now: OperationDetail): boolean {
  const isStaged = ({ approval: { action, params } }: Review["proposals"][number]) =>
    now.staged?.some(
      (stage) =>
        stage.action === action && Object.entries(stage.pins).every(([name, pin]) => params[name] === pin),
    );
  return (
    brief?.packet_sha256 === now.brief?.packet_sha256 &&
    proposals.every(isStaged) &&
    (!outcome || awaitsReview(now))
  );
}

function resultOf(check: string, faults: unknown[] | undefined): [Tone, string] {
  if (faults) return faults.length === 0 ? ["good", "passed"] : ["bad", "failed"];
  return ["plain", check === "duplicates" ? "is checked in the ledger, at commit" : "did not run"];
}

function Checks({ id, checks }: { id: string; checks: Review["checks"] }) {
  return (
    <Panel title="Checks, as of now">
      <ul className="plain checks">
        {CHECKS.map((name) => {
          const faults = checks[name];
          const [tone, result] = resultOf(name, faults);
          return (
            <li key={name} data-tone={tone}>
              {sentence(name)} <span>{result}</span>
              {faults?.[0] && <Reasons reasons={faults} id={id} />}
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}

function Reading({ review }: { review: Review }) {
  const { key, to: receiver, brief, checks, proposals, outcome } = review;
  return (
    <>
      <Flags proposals={proposals} />
      <div className="split">
        <Panel title="Purpose">
          {brief && <Prose>{brief.purpose}</Prose>}
          <Facts
            rows={[
              ["Parties", <Parties key="parties" from={review.from} to={receiver} />],
              ...(brief ? scopeOf(brief) : []),
            ]}
          />
        </Panel>
        {Object.keys(checks).length > 0 && <Checks id={key} checks={checks} />}
      </div>
      <AgentsAccount agent={receiver} words={review.last_words} />
      {proposals.map((proposal) => (
        <Proposal key={proposal.approval.action} id={key} proposal={proposal} />
      ))}
      {outcome && (
        <Panel title="Reported outcome">
          <p>
            <Text>{receiver}</Text> reports{" "}
            {outcome.no_change ? "that nothing needed changing" : "the work complete"}.
          </p>
          <Files id={key} files={outcome.handed_in} />
        </Panel>
      )}
    </>
  );
}

interface Props {
  id: string;
  session: Output<"session">;
}

/** One reading. It is fetched once and never refreshed, so nothing changes under the reader's eyes. */
function Sitting({ id, session, operation, again }: Props & { operation: OperationDetail; again(): void }) {
  const sitting = useId();
  const answer = useQuery({
    queryKey: ["review", id, sitting],
    queryFn: () => call("review", { key: id }),
    enabled: awaitsReview(operation),
    staleTime: "static",
    gcTime: 0,
  });
  if (answer.isPending && !answer.isFetching) {
    return (
      <Empty title="Nothing is waiting for review">
        <p>
          <Text>{causeOf(operation)}</Text>.
        </p>
      </Empty>
    );
  }
  return (
    <Loaded query={answer}>
      {(review) =>
        review.decision === "REJECT" ? (
          <Setback of={{ data: review, error: null }} />
        ) : (
          <>
            <Reading review={review} />
            <Decision
              review={review}
              session={session}
              hasChanged={!isStillWaiting(review, operation)}
              again={again}
            />
          </>
        )
      }
    </Loaded>
  );
}

export function ReviewPage({ id, session }: Props) {
  const [sitting, setSitting] = useState(0);
  const shown = useLive("show", { key: id });
  return (
    <>
      <Heading title={`Review ${id}`} badge={shown.data && <StateBadge state={shown.data.state} />}>
        <a className="button" href={to("operation", { key: id })}>
          Timeline
        </a>
      </Heading>
      <Loaded query={shown}>
        {(operation) => (
          <Sitting
            key={sitting}
            id={id}
            session={session}
            operation={operation}
            again={() => setSitting(sitting + 1)}
          />
        )}
      </Loaded>
    </>
  );
}
