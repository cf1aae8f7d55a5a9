import type { ReactNode } from "react";
import type { AgentView, Refused } from "../../../src/api/agents.ts";
import type { GrantView } from "../../../src/api/effects.ts";
import type { OperationView } from "../../../src/api/views.ts";
import { describeSummary } from "../../../src/api/wording.ts";
import { Code, counted, Hint, sentence, Text, visible } from "../../shared/text.tsx";
import type { Output } from "../api.ts";
import { Age, Moment, StateBadge } from "../parts/facts.tsx";
import { to } from "../route.ts";
import { HoldNotice } from "../stops/holds.tsx";
import { CancelButton, PauseButton, RevokeButton } from "../stops/stop-buttons.tsx";
import { coverOf, leewayOf } from "./grant-text.ts";
import { causesOf, requestOf } from "./refusal-text.ts";

const TOOLS_SHOWN = 5;

function Part({
  title,
  none,
  more,
  children,
}: {
  title: string;
  none: string;
  more?: ReactNode;
  children: ReactNode[];
}) {
  return (
    <div className="stack">
      <h3>{title}</h3>
      {children.length === 0 ? (
        <p className="muted">{none}</p>
      ) : (
        <ul className="plain entries">{children}</ul>
      )}
      {more && <p>{more}</p>}
    </div>
  );
}

function Work({ operation, agent }: { operation: OperationView; agent: string }) {
  const { operation_id: key, state, purpose, to: receiver } = operation;
  return (
    <li>
      <div>
        <StateBadge state={state} />{" "}
        <a href={to("operation", { key })}>
          <Text>{key}</Text>
        </a>{" "}
        <Text>{purpose}</Text>
        <p className="muted">
          <Text>{`${sentence(describeSummary(operation))}.${receiver === agent ? "" : ` It was passed on to ${receiver}.`}`}</Text>
        </p>
      </div>
      <CancelButton operation={operation} label="Cancel" />
    </li>
  );
}

function Grant({ grant }: { grant: GrantView }) {
  const { id, used, uses, expires_at, approver } = grant;
  return (
    <li>
      <div>
        <Text>{`${coverOf(grant)}. ${leewayOf(grant)}`}</Text>
        <p className="muted">
          {used.toLocaleString("en")} of {counted(uses, "use")} taken. Expires <Moment time={expires_at} />.{" "}
          <Text>{`Signed by ${approver}`}</Text> as <Code>{id}</Code>.
        </p>
      </div>
      <RevokeButton grant={grant} />
    </li>
  );
}

function Refusal({ refused }: { refused: Refused }) {
  const { key, time, codes } = refused;
  return (
    <li>
      <div>
        <Text>{`${requestOf(refused)} was refused.`}</Text> <Hint>{causesOf(refused)}</Hint>
        <p className="muted">
          <Moment time={time} />
          {key !== undefined && !codes.includes("operation_unknown") && (
            <>
              {" · "}
              <a href={to("receipts", { key })}>
                <Text>{`Receipts of ${key}`}</Text>
              </a>
            </>
          )}
        </p>
      </div>
    </li>
  );
}

function Tool({ tool: { name, is_read, is_suspended } }: { tool: AgentView["tools"][number] }) {
  const use = is_read ? "only reads, with no review" : "needs an approval or a grant";
  return (
    <li>
      <div>
        <Code>{name}</Code> <span className="muted">{is_suspended ? "is suspended" : use}</span>
      </div>
    </li>
  );
}

interface Props {
  agent: AgentView;
  session: Output<"session">;
  /** It has the page to itself. */
  isAlone: boolean;
  refusalsSince: string | undefined;
}

export function AgentCard({ agent, session, isAlone, refusalsSince }: Props) {
  const { name, is_absent, seen_at, work, grants, tools, refusals } = agent;
  const pause = session.holds.find((hold) => hold.agent === name);
  const rest = (what: string, command: string) =>
    isAlone ? (
      <>
        There is more. <Code>{command}</Code> lists it all.
      </>
    ) : (
      <a href={to("agents", { name })}>
        <Text>{`More ${what} of ${name}`}</Text>
      </a>
    );
  return (
    <section className="card panel agent" aria-label={visible(name)}>
      <div className="heading">
        <h2>
          <a href={to("agents", { name })}>
            <Text>{name}</Text>
          </a>
        </h2>
        <p className="muted">
          {is_absent && "The registry has no agent of this name now. "}
          {seen_at === undefined ? (
            "It has not been seen yet."
          ) : (
            <>
              Last seen <Age since={seen_at} /> ago
            </>
          )}
        </p>
        <div className="tools stops">{!is_absent && <PauseButton agent={name} />}</div>
      </div>
      {pause && <HoldNotice hold={pause} session={session} />}
      <div className="parts">
        <Part
          title="Open work"
          none="It has no open work."
          more={agent.has_more_work && rest("work", `waybill status --all --agent ${name}`)}
        >
          {work.map((operation) => (
            <Work key={operation.operation_id} operation={operation} agent={name} />
          ))}
        </Part>
        <Part
          title="Grants"
          none="It has no grant in force."
          more={agent.has_more_grants && rest("grants", "waybill grant list")}
        >
          {grants.map((grant) => (
            <Grant key={grant.id} grant={grant} />
          ))}
        </Part>
        <Part
          title="Latest refusals"
          none={
            refusalsSince
              ? "None of its requests was refused lately."
              : "None of its requests has been refused."
          }
        >
          {refusals.map((refused) => (
            <Refusal key={refused.receipt} refused={refused} />
          ))}
        </Part>
        <Part
          title="Tools"
          none="It is offered no tools."
          more={!isAlone && tools.length > TOOLS_SHOWN && rest("tools", "")}
        >
          {tools.slice(0, isAlone ? undefined : TOOLS_SHOWN).map((tool) => (
            <Tool key={tool.name} tool={tool} />
          ))}
        </Part>
      </div>
    </section>
  );
}
