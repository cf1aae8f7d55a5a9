import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { ErrorBoundary } from "../shared/boundary.tsx";
import icon from "../shared/icon.svg";
import { Text } from "../shared/text.tsx";
import { isSignedOut, type Output } from "./api.ts";
import { ConnectionLight, OutageNotice, useLedgerEvents } from "./connection.tsx";
import { Account } from "./pages/account.tsx";
import { Agents } from "./pages/agents.tsx";
import { Away } from "./pages/away.tsx";
import { Board } from "./pages/board.tsx";
import { Operation } from "./pages/operation.tsx";
import { Receipts } from "./pages/receipts.tsx";
import { ReviewPage } from "./pages/review.tsx";
import { SignedOut, SigningIn } from "./pages/sign-in.tsx";
import { Trends } from "./pages/trends.tsx";
import { Empty, Heading, Loaded } from "./parts/states.tsx";
import { liveQuery } from "./queries.ts";
import { type Params, to, useRoute } from "./route.ts";
import { Confirmation } from "./stops/confirm.tsx";
import { Holds } from "./stops/holds.tsx";

const TABS = { "": "Board", agents: "Agents", receipts: "Receipts", trends: "Trends" };

interface Place {
  page: string;
  params: Params;
  session: Output<"session">;
}

function Page({ page, params, session }: Place) {
  const { key } = params;
  if (page === "") return <Board params={params} />;
  if (page === "operation" && key) return <Operation id={key} />;
  if (page === "review" && key) return <ReviewPage id={key} session={session} />;
  if (page === "agents") return <Agents params={params} session={session} />;
  if (page === "receipts") return <Receipts params={params} />;
  if (page === "away") return <Away params={params} />;
  if (page === "trends") return <Trends params={params} />;
  if (page === "account") return <Account session={session} />;
  return (
    <>
      <Heading title="No such page" />
      <Empty title="The console has nothing at this address">
        <a href={to("")}>Go to the board</a>
      </Empty>
    </>
  );
}

function Shell(place: Place) {
  const { page, params, session } = place;
  const outage = useLedgerEvents();
  const main = useRef<HTMLElement>(null);
  const subject = `${page} ${page === "receipts" ? "" : params.key}`;
  const shown = useRef(subject);
  useEffect(() => {
    if (shown.current === subject) return;
    shown.current = subject;
    main.current?.focus();
    scrollTo(0, 0);
  }, [subject]);
  const current = (tab: string) => (tab === page ? "page" : undefined);
  return (
    <>
      <header className="top">
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <a className="brand" href={to("")} aria-label="Waybill">
          <img src={icon} alt="" width="24" height="24" />
          <span>Waybill</span>
        </a>
        <nav aria-label="Pages">
          {Object.entries(TABS).map(([tab, label]) => (
            <a key={tab} href={to(tab)} aria-current={current(tab)}>
              {label}
            </a>
          ))}
          <ConnectionLight outage={outage} />
          <a href={to("account")} aria-current={current("account")} aria-label={`Account: ${session.name}`}>
            <Text>{session.name}</Text>
          </a>
        </nav>
      </header>
      <main ref={main} tabIndex={-1} data-stale={outage && ""}>
        {outage && <OutageNotice outage={outage} />}
        <ErrorBoundary key={subject} place={to(page, params)}>
          <Holds {...place} />
          <Page {...place} />
          <Confirmation />
        </ErrorBoundary>
      </main>
    </>
  );
}

export function App() {
  const { page, params } = useRoute();
  const code = /^sign-in\/(.+)$/.exec(page)?.[1];
  const session = useQuery({ ...liveQuery("session", {}), enabled: code === undefined });
  if (code !== undefined) return <SigningIn code={code} />;
  if (isSignedOut(session.error)) return <SignedOut />;
  if (session.data) return <Shell page={page} params={params} session={session.data} />;
  return (
    <main className="alone">
      <Heading title="Waybill" />
      <Loaded query={session}>{() => null}</Loaded>
    </main>
  );
}
