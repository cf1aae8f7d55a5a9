// Each way to stop something. A session is enough for these, and each is drawn only for a person who may use it.
import type { GrantView } from "../../../src/api/effects.ts";
import type { Answer, OperationView } from "../../../src/api/views.ts";
import { ENDED_STATES } from "../../../src/api/vocabulary.ts";
import { resumeCommand } from "../../../src/api/wording.ts";
import { Code, Text, visible } from "../../shared/text.tsx";
import { coverOf } from "../agents/grant-text.ts";
import { call } from "../api.ts";
import { Panel } from "../parts/states.tsx";
import { useLive, useSession } from "../queries.ts";
import { to } from "../route.ts";
import { ask, type Question } from "./confirm.tsx";

/** `name` tells the button from others with the same label. */
function StopButton({ label, name, ...question }: { label: string; name?: string } & Omit<Question, "tone">) {
  return (
    <button
      type="button"
      className="stop"
      aria-label={name && visible(`${label} ${name}`)}
      aria-haspopup="dialog"
      onClick={() => ask({ ...question, tone: "stop" })}
    >
      <Text>{label}</Text>
    </button>
  );
}

/** Adds what the stop came too late for. The stop stands even if that cannot be read. */
async function withInFlight(stopping: Promise<Answer>, agent: string | undefined): Promise<Answer> {
  const answer = await stopping;
  if (answer.decision === "REJECT") return answer;
  const outgoing = await call("outgoing", { agent, only: "in_flight" }).catch(() => undefined);
  return { ...answer, in_flight: outgoing?.in_flight };
}

export function CancelButton({
  operation,
  label = "Cancel this work",
}: {
  operation: OperationView;
  label?: string;
}) {
  const session = useSession();
  const { operation_id: key, from, to: agent, sponsor, state, staged } = operation;
  const mayCancel = session && (session.role === "operator" || [from, sponsor].includes(session.name));
  if (!mayCancel || ENDED_STATES.includes(state)) return null;
  return (
    <StopButton
      label={label}
      name={key}
      title={`Cancel ${key}?`}
      action="Cancel the work"
      run={() => call("cancel", { key })}
      consequences={
        <ul>
          <li>The work ends for good, and so does all work that was passed on from it.</li>
          {staged && <li>What it has staged is dropped, and never sent.</li>}
          <li>Whatever has landed stays.</li>
          <li>
            <Text>{`If ${agent} has a grant to land without a review in the same place, it needs a review there again, until a person approves something of it.`}</Text>
          </li>
        </ul>
      }
    />
  );
}

/** Any person may, since it only takes authority away. */
export function RevokeButton({ grant, label = "Revoke" }: { grant: GrantView; label?: string }) {
  const { id, receiver, start, ticketless } = grant;
  return (
    <StopButton
      label={label}
      name={id}
      title={`Revoke this grant of ${receiver}?`}
      action="Revoke the grant"
      run={() => withInFlight(call("revokeGrant", { id }), receiver)}
      consequences={
        <>
          <p>
            <Code>{id}</Code>: <Text>{coverOf(grant)}</Text>
          </p>
          <ul>
            <li>Nothing more is sent under it. Whatever has landed stays.</li>
            {(start || ticketless) && (
              <li>
                <Text>{`The work that ${receiver} began under it cannot go on.`}</Text>
              </li>
            )}
            {ticketless && (
              <li>
                A <code>waybill run</code> that uses it can no longer fetch or push.
              </li>
            )}
            <li>This cannot be undone, but a person can sign a new grant.</li>
          </ul>
        </>
      }
    />
  );
}

function WayBack({ agent }: { agent?: string }) {
  return (
    <li>
      Starting again takes an operator's signature: a passkey here, or <Code>{resumeCommand({ agent })}</Code>
      .
    </li>
  );
}

export function PauseButton({ agent }: { agent: string }) {
  const session = useSession();
  if (session?.role !== "operator" || session.holds.some((hold) => hold.agent === agent)) return null;
  return (
    <StopButton
      label={`Pause ${agent}`}
      title={`Pause ${agent}?`}
      action="Pause the agent"
      run={() => withInFlight(call("hold", { agent }), agent)}
      consequences={
        <ul>
          <li>It can claim no work, and its new pushes and tool calls are refused.</li>
          <li>What it has staged is kept. None of that is sent, even if somebody approves it.</li>
          <li>The same goes for work that it has passed on. All other work goes on.</li>
          <li>Its program keeps running, and can still fetch and read its work.</li>
          <WayBack agent={agent} />
        </ul>
      }
    />
  );
}

export function HoldButton() {
  const session = useSession();
  if (session?.role !== "operator" || session.holds.some(({ agent }) => agent === undefined)) return null;
  return (
    <StopButton
      label="Hold everything"
      title="Put the broker on hold?"
      action="Put it on hold"
      run={() => withInFlight(call("hold", {}), undefined)}
      consequences={
        <ul>
          <li>No agent can claim work, and new pushes and other effects are refused.</li>
          <li>What is staged is kept. None of that is sent, even if somebody approves it.</li>
          <li>Agents keep running. They can still fetch, and use tools that only read.</li>
          <WayBack />
        </ul>
      }
    />
  );
}

/** All the ways to stop one open operation, from the narrowest to the widest. */
export function StopButtons({ operation }: { operation: OperationView }) {
  const { to: name, grant: id, state } = operation;
  const isOpen = !ENDED_STATES.includes(state);
  const agent = useLive("agents", { name }, isOpen).data?.agents.find((each) => each.name === name);
  const grant = agent?.grants.find((each) => each.id === id);
  if (!isOpen) return null;
  return (
    <Panel title="Stop">
      <div className="heading stops">
        <CancelButton operation={operation} />
        {grant && <RevokeButton grant={grant} label="Revoke its grant" />}
        {agent?.is_absent === false && <PauseButton agent={name} />}
        <HoldButton />
      </div>
      <a href={to("agents", { name })}>
        <Text>{`All work and grants of ${name}`}</Text>
      </a>
    </Panel>
  );
}
