import { useMutation } from "@tanstack/react-query";
import { keyArgument } from "../../../src/api/wording.ts";
import { Code, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { TraceViewerSetting } from "../operation/trace.tsx";
import { Facts, Moment } from "../parts/facts.tsx";
import { Heading, Notice, Panel, Setback } from "../parts/states.tsx";
import { enrolPasskey } from "../passkey.ts";
import { refresh } from "../queries.ts";
import { to } from "../route.ts";

function Passkeys({ session }: { session: Output<"session"> }) {
  const { name, passkeys, enrolment_challenge: challenge } = session;
  const enrol = useMutation({
    mutationFn: (given: string) => enrolPasskey(session, given),
    onSettled: refresh,
  });
  return (
    <Panel title="Passkeys">
      <p>
        Signing in lets you read and send work back. Each approval needs a passkey, which signs exactly what
        you were shown.
      </p>
      {enrol.data?.decision === "RECORDED" && (
        <Notice tone="good" title="Your passkey is enrolled">
          <a href={to("")}>Go to the board</a>
        </Notice>
      )}
      <Setback of={enrol} />
      {passkeys.map(({ kid }) => (
        <p key={kid}>
          <strong>
            <Text>{kid}</Text>
          </strong>
          <br />
          <span className="muted">
            To revoke it, an operator runs{" "}
            <Code>{`waybill agent revoke ${keyArgument(name)} --kid ${keyArgument(kid)}`}</Code>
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
      <Panel title="Traces">
        <TraceViewerSetting />
      </Panel>
    </div>
  );
}
