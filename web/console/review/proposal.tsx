import { useMemo } from "react";
import type { Description } from "../../../src/api/review.ts";
import type { ProposalView } from "../../../src/api/review-views.ts";
import type { OperationDetail, Pins } from "../../../src/api/views.ts";
import { isDeletion } from "../../../src/api/wording.ts";
import { Code, Prose, Text } from "../../shared/text.tsx";
import { Facts } from "../parts/facts.tsx";
import { Notice, Panel, Reasons } from "../parts/states.tsx";
import { Call } from "./call.tsx";
import { Push } from "./push.tsx";
import { progressOf, signersOf } from "./standing.ts";
import { Tag } from "./tag.tsx";
import { SubjectContext } from "./view.ts";

function Body({ text }: { text: string }) {
  if (text === "") return <p className="muted">It has no body.</p>;
  return (
    <pre className="block">
      <Text>{text}</Text>
    </pre>
  );
}

function Effect({ proposal }: { proposal: ProposalView }) {
  const { description, approval } = proposal;
  if (description.kind === "push" || description.kind === "merge")
    return <Push proposal={proposal} push={description} />;
  return <PlainEffect description={description} pins={approval.params} />;
}

/** An effect that has no diff. */
export function PlainEffect({
  description,
  pins,
}: {
  description: Exclude<Description, { kind: "push" | "merge" }>;
  pins: Pins;
}) {
  switch (description.kind) {
    case "tag":
      return <Tag tag={description} pins={pins} />;
    case "call":
      return <Call call={description} />;
    case "request": {
      const { method, url, headers, body } = description;
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
      return (
        <Panel title="HTTP request">
          <Facts
            rows={[
              ["Send", <Code key="line">{`${method} ${url}`}</Code>],
              ["Headers", lines.length > 0 && <Body key="headers" text={lines.join("\n")} />],
              ["Body", <Body key="body" text={body} />],
            ]}
          />
        </Panel>
      );
    }
    case "pull_request": {
      const { repository, head, base, title, body } = description;
      return (
        <Panel title={description.draft ? "Draft pull request" : "Pull request"}>
          <Facts
            rows={[
              ["Repository", <Code key="repository">{repository}</Code>],
              ["From", <Code key="head">{head}</Code>],
              ["Into", <Code key="base">{base}</Code>],
              ["Title", <Prose key="title">{title}</Prose>],
              ["Body", <Body key="body" text={body} />],
            ]}
          />
        </Panel>
      );
    }
    case "text":
      return (
        <Panel title="What it asks for">
          <Prose>{description.title}</Prose>
          <Body text={description.body} />
        </Panel>
      );
  }
}

/** For the top of the page, since a long diff puts the rest far down. */
export function headlineOf({ description, approval: { params } }: ProposalView): string {
  const place = `${params.remote}:${params.branch}`;
  switch (description.kind) {
    case "push":
      return `${isDeletion(params) ? "delete" : description.replaced ? "force a push to" : "push to"} ${place}`;
    case "merge":
      return `merge pull request ${description.number} into ${params.base}, with the method "${description.method}"`;
    case "pull_request":
      return `open a pull request into ${description.base}`;
    case "tag":
      return `create the tag ${params.tag}`;
    case "call":
      return `call ${description.tool}`;
    case "request":
      return `send a ${description.method} request`;
    case "text":
      return description.title;
  }
}

export function Proposal({ proposal, now }: { proposal: ProposalView; now: OperationDetail }) {
  const { approval, lacks, quorum } = proposal;
  const id = now.operation_id;
  const subject = useMemo(() => ({ id, action: approval.action }), [id, approval.action]);
  const effect = useMemo(() => <Effect proposal={proposal} />, [proposal]);
  const dependencies = lacks.filter(({ code }) => code.startsWith("dependency_"));
  const state = progressOf(proposal, now)?.state;
  const signers = signersOf(proposal, now).join(", ");
  return (
    <SubjectContext value={subject}>
      {quorum.needed > 1 && state && (
        <p className="lead" data-tone="info" role="status">
          <Text>
            {state === "staged"
              ? `It needs the approval of ${quorum.needed} people. Approved so far by ${signers || "nobody"}.`
              : `Approved by ${signers}.`}
          </Text>
        </p>
      )}
      {dependencies.length > 0 && state === "staged" && (
        <Notice tone="warn" title="Once it is approved, it still waits for other work">
          <Reasons reasons={dependencies} id={id} />
        </Notice>
      )}
      {effect}
    </SubjectContext>
  );
}
