import type { OperationDetail } from "../../../src/api/views.ts";
import { describeEffect } from "../../../src/api/wording.ts";
import { Code, Prose, Text } from "../../shared/text.tsx";
import type { Tone } from "../../shared/tones.ts";
import { Graph, hasRelatives } from "../operation/graph.tsx";
import { NextStep } from "../operation/next-step.tsx";
import { Timeline } from "../operation/timeline.tsx";
import { traceOf } from "../operation/trace.tsx";
import { AgentsAccount } from "../parts/account.tsx";
import { Facts, Files, Parties, StateBadge, scopeOf } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Heading, Loaded, Panel } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { to } from "../route.ts";

const EFFECT_TONES: Record<string, Tone> = {
  open: "plain",
  staged: "warn",
  unknown: "doubt",
  executed: "good",
};

function Terms({ operation }: { operation: OperationDetail }) {
  const { operation_id: id, brief, claim, expected_artifact, handed_in, packet } = operation;
  return (
    <div className="flow">
      <Panel title="Handoff">
        {brief && <Prose>{brief.purpose}</Prose>}
        <Facts
          rows={[
            ["Parties", <Parties key="parties" {...operation} />],
            ["Pull request", operation.pull_request && <ForgeLink key="pull" {...operation.pull_request} />],
            ["Expects", expected_artifact && <Code key="expects">{expected_artifact}</Code>],
            ...(brief ? scopeOf(brief) : []),
            ["Handed in", handed_in.length > 0 && <Files key="files" id={id} files={handed_in} />],
            ["Claim", claim && `${claim.state.toLowerCase()}, epoch ${claim.epoch}`],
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
        <Panel title="Effects">
          {brief.effects.map(({ action, state, pins, params }) => (
            <p key={action}>
              <strong>
                <Text>{action}</Text>
              </strong>{" "}
              <span className="badge" data-tone={EFFECT_TONES[state]}>
                {state}
              </span>
              <br />
              <Code>{pins?.commit ? describeEffect({ action, pins }) : JSON.stringify(params)}</Code>
            </p>
          ))}
        </Panel>
      )}
    </div>
  );
}

export function Operation({ id }: { id: string }) {
  const shown = useLive("show", { key: id });
  return (
    <>
      <Heading title={id} badge={shown.data && <StateBadge state={shown.data.state} />}>
        <a className="button" href={to("receipts", { key: id })}>
          Its receipts
        </a>
      </Heading>
      <Loaded query={shown}>
        {(operation) => (
          <div className="split">
            <div className="flow">
              <NextStep operation={operation} />
              <AgentsAccount agent={operation.to} words={operation.last_words} usage={operation.usage} />
              {hasRelatives(operation) && <Graph operation={operation} />}
              <Timeline id={id} />
            </div>
            <Terms operation={operation} />
          </div>
        )}
      </Loaded>
    </>
  );
}
