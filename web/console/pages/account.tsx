import { useMutation } from "@tanstack/react-query";
import { keyArgument } from "../../../src/api/wording.ts";
import { Code, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { TraceViewerSetting } from "../operation/trace.tsx";
import { Facts, Moment } from "../parts/facts.tsx";
import { Heading, Notice, Panel, Setback } from "../parts/states.tsx";
import { enrolPasskey, hasAllPowers } from "../passkey.ts";
import { refresh, useLive } from "../queries.ts";
import { to } from "../route.ts";
import { wantedPlace } from "./sign-in.tsx";

function Passkeys({ session }: { session: Output<"session"> }) {
  const { name, passkeys, enrolment_challenge: challenge } = session;
  const enrol = useMutation({
    mutationFn: (given: string) => enrolPasskey(session, given),
    onSettled: refresh,
  });
  return (
    <Panel title="Passkeys">
      <p>
        A passkey signs you in, with no terminal. Each approval needs it again, and it then signs exactly what
        you were shown.
      </p>
      {enrol.data?.decision === "RECORDED" && (
        <Notice tone="good" title="Your passkey is enrolled">
          <a href={wantedPlace() ?? to("")}>
            {wantedPlace() ? "Go on to where you were" : "Go to the board"}
          </a>
        </Notice>
      )}
      <Setback of={enrol} />
      {passkeys.map((passkey) => (
        <p key={passkey.kid}>
          <strong>
            <Text>{passkey.kid}</Text>
          </strong>
          {!hasAllPowers(passkey) &&
            (passkey.may.length === 0
              ? " only approves. Enrol again to sign in, to let routine pushes land, or to lift a hold."
              : " cannot lift a hold or resume an agent. Enrol again for that.")}
          <br />
          <span className="muted">
            To revoke it, an operator runs{" "}
            <Code>{`waybill agent revoke ${keyArgument(name)} --kid ${keyArgument(passkey.kid)}`}</Code>
          </span>
        </p>
      ))}
      {challenge === undefined ? (
        <p className="muted">
          {passkeys.length === 0 ? "You have none here. To enrol one" : "To enrol another"}, run{" "}
          <code>waybill console --enrol</code> and open its link.
        </p>
      ) : (
        <button
          type="button"
          className="primary"
          disabled={enrol.isPending}
          onClick={() => enrol.mutate(challenge)}
        >
          Enrol a passkey
        </button>
      )}
    </Panel>
  );
}

function OtherSessions() {
  const others = useLive("sessions", {}).data?.sessions.filter(({ is_current }) => !is_current) ?? [];
  const end = useMutation({ mutationFn: (id: string) => call("endSession", { id }), onSettled: refresh });
  if (others.length === 0) return null;
  return (
    <Panel title="Your other sessions">
      <Setback of={end} />
      {others.map(({ id, device, origin, passkey, started_at }) => (
        <div key={id} className="stack">
          <p>
            <strong>{device}</strong>, since <Moment time={started_at} />
            <br />
            <span className="muted">
              <Text>{`At ${origin}, with ${passkey ?? "a link"}`}</Text>
            </span>
          </p>
          <p>
            <button type="button" disabled={end.isPending} onClick={() => end.mutate(id)}>
              End this session
            </button>
          </p>
        </div>
      ))}
    </Panel>
  );
}

export function Account({ session }: { session: Output<"session"> }) {
  const signOut = useMutation({ mutationFn: () => call("signOut", {}), onSuccess: () => location.reload() });
  return (
    <div className="narrow flow">
      <Heading title="Account" />
      <Passkeys session={session} />
      <Panel title="Session">
        <Facts
          rows={[
            ["Signed in as", <Text key="name">{`${session.name} (${session.role})`}</Text>],
            ["Broker", <Text key="broker">{session.broker}</Text>],
            ["Until", <Moment key="until" time={session.expires_at} />],
          ]}
        />
        <Setback of={signOut} />
        <button type="button" onClick={() => signOut.mutate()}>
          Sign out
        </button>
      </Panel>
      <OtherSessions />
      <Panel title="Traces">
        <TraceViewerSetting />
      </Panel>
    </div>
  );
}
