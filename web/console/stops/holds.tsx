// What is stopped, and the way to start it again, which always takes a signature.
import type { HoldInForce } from "../../../src/api/agents.ts";
import { resumeCommand } from "../../../src/api/wording.ts";
import { Code, counted, Text } from "../../shared/text.tsx";
import type { Output } from "../api.ts";
import { Moment } from "../parts/facts.tsx";
import { Loaded, Notice } from "../parts/states.tsx";
import { passkeysThatMay, resumeWithPasskey } from "../passkey.ts";
import { useLive } from "../queries.ts";
import { type Params, to } from "../route.ts";
import { ask, EffectList } from "./confirm.tsx";

type Session = Output<"session">;

const PAUSES_SHOWN = 2;

function WhatGoesOut({ hold: { agent }, session }: { hold: HoldInForce; session: Session }) {
  const outgoing = useLive("outgoing", { agent });
  const others = session.holds.filter((each) => each.agent !== agent);
  if (others.some((each) => each.agent === undefined))
    return <p>The whole broker stays on hold, so nothing is claimed or sent until that is lifted too.</p>;
  return (
    <>
      <p>
        <Text>{`${agent ?? "Agents"} can claim work and land effects again.`}</Text>
        {others.length > 0 && <Text>{` Still paused: ${others.map((each) => each.agent).join(", ")}.`}</Text>}
      </p>
      <Loaded query={outgoing}>
        {({ going_out }) =>
          going_out.length === 0 ? (
            <p>Nothing that was approved is waiting to be sent.</p>
          ) : (
            <>
              <p>This was approved earlier, and the broker sends it if every check still passes:</p>
              <EffectList effects={going_out} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function WayOn({ hold, session }: { hold: HoldInForce; session: Session }) {
  const { agent, restored } = hold;
  const command = <Code>{resumeCommand(hold)}</Code>;
  const aim = agent === undefined ? "lift the hold" : "let it go on";
  if (session.role !== "operator")
    return (
      <p>
        An operator can {aim} with {command}.
      </p>
    );
  if (restored)
    return (
      <p>
        Run {command} in a terminal. It says what must be settled first, and a passkey cannot stand in for it.
      </p>
    );
  if (passkeysThatMay(session, "resume").length === 0)
    return (
      <p>
        To {aim}, run {command}.{" "}
        {session.passkeys.length > 0
          ? "Your passkey was not enrolled for this. For one that is"
          : "To do it here with a passkey"}
        , run <code>waybill console --enrol</code>.
      </p>
    );
  const question = {
    title: agent === undefined ? "Lift the hold?" : `Resume ${agent}?`,
    consequences: <WhatGoesOut hold={hold} session={session} />,
    action: "Sign with a passkey",
    run: () => resumeWithPasskey(session, hold),
  };
  return (
    <div className="heading stops">
      <button type="button" aria-haspopup="dialog" onClick={() => ask({ ...question, tone: "start" })}>
        <Text>{agent === undefined ? "Lift the hold" : `Resume ${agent}`}</Text>
      </button>
      <p>or run {command}</p>
    </div>
  );
}

export function HoldNotice({ hold, session }: { hold: HoldInForce; session: Session }) {
  const { agent, by, since, restored } = hold;
  const title =
    agent === undefined
      ? "The broker is on hold: nothing is claimed and nothing lands"
      : `${agent} is paused: none of its work is claimed, and none lands`;
  return (
    <Notice tone={agent === undefined ? "bad" : "warn"} title={<Text>{title}</Text>}>
      <p>
        <Text>{restored ? "The ledger was restored" : `It was stopped by ${by}`}</Text> on{" "}
        <Moment time={since} />.
      </p>
      <WayOn hold={hold} session={session} />
    </Notice>
  );
}

/** A hold shows on every page. So does a pause, except on the pages of other work, and where its agent's card shows it. */
export function Holds({ page, params, session }: { page: string; params: Params; session: Session }) {
  const { key = "" } = params;
  const whole = session.holds.find(({ agent }) => agent === undefined);
  const pauses = session.holds.filter((each) => each !== whole);
  const isOfWork = (page === "operation" || page === "review") && key !== "";
  const { data: work } = useLive("show", { key }, isOfWork && pauses.length > 0);
  const stopsWork = ({ agent }: HoldInForce) =>
    work?.operation_id === key && work.held !== undefined && [work.held.agent, work.to].includes(agent);
  const relevant = page === "agents" ? [] : isOfWork ? pauses.filter(stopsWork) : pauses;
  return (
    <>
      {whole && <HoldNotice hold={whole} session={session} />}
      {relevant.length <= PAUSES_SHOWN ? (
        relevant.map((pause) => <HoldNotice key={pause.id} hold={pause} session={session} />)
      ) : (
        <Notice tone="warn" title={`${counted(relevant.length, "agent")} are paused`}>
          <a href={to("agents")}>See the agents</a>
        </Notice>
      )}
    </>
  );
}
