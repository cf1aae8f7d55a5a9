import { useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import type { Review } from "../../../src/api/review.ts";
import type { OperationDetail } from "../../../src/api/views.ts";
import { CHECKS } from "../../../src/checker/examine.ts";
import { Text } from "../../shared/text.tsx";
import type { Tone } from "../../shared/tones.ts";
import { call, type Output } from "../api.ts";
import { awaitsReview, causeOf, Facts, Files, Parties, StateBadge, scopeOf } from "../parts/facts.tsx";
import { Empty, Heading, Loaded, Notice, Panel, Reasons, Setback } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { Decision } from "../review/decision.tsx";
import { Flags } from "../review/flags.tsx";
import { KEYS } from "../review/keys.ts";
import { Leads } from "../review/leads.tsx";
import { NextReview } from "../review/next.tsx";
import { headlineOf, Proposal } from "../review/proposal.tsx";
import { to } from "../route.ts";

const CHECK_TITLES: Record<(typeof CHECKS)[number], string> = {
  structure: "The terms are well formed",
  identity: "The sender signed them",
  duplicates: "Nobody else holds the work",
  freshness: "They have not expired",
  authority: "Policy allows them",
  artifacts: "The inputs are unchanged",
  evidence: "The evidence is there",
};

function resultOf(check: string, faults: unknown[] | undefined): [Tone, string] {
  if (faults) return faults.length === 0 ? ["good", "passed"] : ["bad", "failed"];
  return ["plain", check === "duplicates" ? "checked as it lands" : "did not run"];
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
              {CHECK_TITLES[name]} <span>{result}</span>
              {faults?.[0] && <Reasons reasons={faults} id={id} />}
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}

function Reading({ review, now, name }: { review: Review; now: OperationDetail; name: string }) {
  const { key, to: receiver, brief, checks, proposals, outcome } = review;
  const failed = Object.values(checks).flat();
  return (
    <>
      {proposals.length > 0 && (
        <p>
          <Text>{`${receiver} asks to ${proposals.map(headlineOf).join(", and to ")}.`}</Text>
        </p>
      )}
      <Flags proposals={proposals} />
      {failed.length > 0 && (
        <Notice tone="bad" title="This work fails a check">
          <Reasons reasons={failed} id={key} />
        </Notice>
      )}
      <Leads review={review} name={name} />
      {proposals.map((proposal) => (
        <Proposal key={proposal.approval.action} proposal={proposal} now={now} />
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
      <div className="split">
        <Panel title="Terms of the work">
          <Facts rows={[["Who", <Parties key="parties" {...now} />], ...(brief ? scopeOf(brief) : [])]} />
        </Panel>
        {Object.keys(checks).length > 0 && <Checks id={key} checks={checks} />}
      </div>
      <p className="muted on-wide">
        Keys:
        {Object.entries(KEYS).map(([key, meaning]) => (
          <span key={key} className="key">
            <kbd>{key}</kbd> {meaning}
          </span>
        ))}
      </p>
    </>
  );
}

interface Props {
  id: string;
  session: Output<"session">;
}

/** One reading. It is fetched once and never refreshed, so nothing changes under the reader's eyes. */
function Sitting({
  id,
  session,
  operation,
  isOutOfTouch,
  again,
}: Props & { operation: OperationDetail; isOutOfTouch: boolean; again(): void }) {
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
        <NextReview id={id} name={session.name} isMain />
      </Empty>
    );
  }
  return (
    <Loaded query={answer}>
      {(review) =>
        review.decision === "REJECT" ? (
          <div className="stack">
            <Setback of={{ data: review, error: null }} />
            <NextReview id={id} name={session.name} isMain />
          </div>
        ) : (
          <>
            <Reading review={review} now={operation} name={session.name} />
            <Decision
              review={review}
              session={session}
              now={operation}
              isOutOfTouch={isOutOfTouch}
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
    <div className="review">
      <Heading
        title={`Review ${shown.data?.title ?? id}`}
        badge={shown.data && <StateBadge state={shown.data.state} />}
      >
        <a className="button" href={to("operation", { key: id })}>
          Its story
        </a>
      </Heading>
      <Loaded query={shown}>
        {(operation) => (
          <Sitting
            key={sitting}
            id={id}
            session={session}
            operation={operation}
            isOutOfTouch={shown.isError}
            again={() => setSitting(sitting + 1)}
          />
        )}
      </Loaded>
    </div>
  );
}
