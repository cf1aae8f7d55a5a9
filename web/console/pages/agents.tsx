import { useQuery } from "@tanstack/react-query";
import { SECOND } from "../../../src/protocol/time.ts";
import { AgentCard } from "../agents/card.tsx";
import type { Output } from "../api.ts";
import { Moment } from "../parts/facts.tsx";
import { Pager } from "../parts/pager.tsx";
import { Empty, Heading, Loaded } from "../parts/states.tsx";
import { liveQuery } from "../queries.ts";
import { type Params, to } from "../route.ts";
import { HoldButton } from "../stops/stop-buttons.tsx";

/** A request that changes nothing leaves no receipt, so no event says that an agent was seen. */
const ASK_AGAIN_MS = 10 * SECOND;

export function Agents({ params: { name, after }, session }: { params: Params; session: Output<"session"> }) {
  const page = useQuery({ ...liveQuery("agents", { name, after }), refetchInterval: ASK_AGAIN_MS });
  return (
    <>
      <Heading title="Agents">
        {name && (
          <a className="button" href={to("agents")}>
            All agents
          </a>
        )}
        <HoldButton />
      </Heading>
      <Loaded query={page}>
        {({ agents, next, refusals_since: since }) => (
          <>
            {agents.length === 0 && (
              <Empty title={after ? "No more agents" : "No agents yet"}>
                <p>
                  An operator adds one with <code>waybill agent add NAME</code>.
                </p>
              </Empty>
            )}
            {agents.map((agent) => (
              <AgentCard
                key={agent.name}
                agent={agent}
                session={session}
                isAlone={Boolean(name)}
                refusalsSince={since}
              />
            ))}
            <Pager first={after && to("agents")} next={next && to("agents", { after: next })} />
            <p className="muted">
              An agent is seen whenever the broker accepts one of its tokens, for a fetch, a push, a tool call
              or any other request. The time is right to within a minute. An agent that works without asking
              for anything is not seen, and earlier versions of Waybill kept no such record.{" "}
              {since && (
                <>
                  Refusals from before <Moment time={since} /> are only among the{" "}
                  <a href={to("receipts")}>receipts</a>.
                </>
              )}
            </p>
          </>
        )}
      </Loaded>
    </>
  );
}
