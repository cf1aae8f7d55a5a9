import type { Brief, OperationDetail } from "../../../src/api/views.ts";
import { MERGED } from "../../../src/api/vocabulary.ts";
import { describeEffect } from "../../../src/api/wording.ts";
import { describeExpectation } from "../../../src/lifecycle/story.ts";
import { Code, Text } from "../../shared/text.tsx";
import type { Tone } from "../../shared/tones.ts";
import { Graph, hasRelatives } from "../operation/graph.tsx";
import { NextStep } from "../operation/next-step.tsx";
import { StoryPanel } from "../operation/story.tsx";
import { traceOf } from "../operation/trace.tsx";
import { AgentsAccount } from "../parts/account.tsx";
import { useExport } from "../parts/export.tsx";
import { Facts, Files, Parties, StateBadge, scopeOf } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Heading, Loaded, Panel } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { to } from "../route.ts";
import { StopButtons } from "../stops/stop-buttons.tsx";

const EFFECT_STATES: Record<Brief["effects"][number]["state"], [Tone, string]> = {
  open: ["plain", "not sent"],
  staged: ["warn", "waiting"],
  unknown: ["doubt", "sent, not seen yet"],
  executed: ["good", "landed"],
};

function describeEnd({ ticketless, pull_request, expected_artifact = "" }: OperationDetail): string {
  if (!ticketless) return describeExpectation(expected_artifact);
  return pull_request ? describeExpectation(MERGED) : "its agent has finished, or its grant ends";
}

function describeClaim({ claim, to }: OperationDetail): string | undefined {
  if (!claim || claim.state === "COMPLETED") return undefined;
  return claim.state === "RESERVED" ? to : "Nobody";
}

const describeTarget = (params: Record<string, unknown>) =>
  typeof params.remote === "string" && typeof params.branch === "string"
    ? `${params.remote}:${params.branch}`
    : JSON.stringify(params);

function PullRequest({ operation }: { operation: OperationDetail }) {
  const { pull_request: link, pull_request_standing: standing } = operation;
  if (!link) return null;
  return (
    <Panel title="Pull request">
      <p>
        <ForgeLink {...link} />
      </p>
      <p>{standing}</p>
    </Panel>
  );
}

function Terms({ operation }: { operation: OperationDetail }) {
  const { operation_id: id, brief, title, expected_artifact, handed_in, packet } = operation;
  return (
    <div className="flow">
      <PullRequest operation={operation} />
      <StopButtons operation={operation} />
      <Panel title="Terms of the work">
        <Facts
          rows={[
            ["Key", title && <Code key="key">{id}</Code>],
            ["Who", <Parties key="parties" {...operation} />],
            ["Done when", expected_artifact && <Text key="done">{describeEnd(operation)}</Text>],
            ...(brief ? scopeOf(brief) : []),
            ["Handed in", handed_in.length > 0 && <Files key="files" id={id} files={handed_in} />],
            ["Held by", describeClaim(operation)],
            ["Trace", traceOf(operation)],
          ]}
        />
        {packet !== undefined && (
          <details>
            <summary>The signed packet</summary>
            <pre className="block">
              <Text>{packet}</Text>
            </pre>
          </details>
        )}
      </Panel>
      {brief && brief.effects.length > 0 && (
        <Panel title="What it may send">
          {brief.effects.map(({ action, state, pins, params }) => (
            <p key={action}>
              <strong>
                <Text>{action}</Text>
              </strong>{" "}
              <span className="badge" data-tone={EFFECT_STATES[state][0]}>
                {EFFECT_STATES[state][1]}
              </span>
              <br />
              <Code>
                {pins?.commit && pins.remote ? describeEffect({ action, pins }) : describeTarget(params)}
              </Code>
            </p>
          ))}
        </Panel>
      )}
    </div>
  );
}

export function Operation({ id }: { id: string }) {
  const shown = useLive("show", { key: id, story: true });
  const exporting = useExport(shown.data?.operation_id ?? id);
  return (
    <>
      <Heading title={shown.data?.title ?? id} badge={shown.data && <StateBadge state={shown.data.state} />}>
        <a className="button" href={to("receipts", { key: shown.data?.operation_id ?? id })}>
          Its receipts
        </a>
        {shown.data && exporting.button}
      </Heading>
      {exporting.notice}
      <Loaded query={shown}>
        {(operation) => (
          <div className="split">
            <div className="flow">
              <NextStep operation={operation} />
              {operation.story && <StoryPanel operation={operation} latest={operation.story} />}
              <AgentsAccount agent={operation.to} words={operation.last_words} usage={operation.usage} />
              {hasRelatives(operation) && <Graph operation={operation} />}
            </div>
            <Terms operation={operation} />
          </div>
        )}
      </Loaded>
    </>
  );
}
