import { Activity, lazy, Suspense, useEffect, useRef, useSyncExternalStore } from "react";
import { ErrorBoundary } from "../shared/boundary.tsx";
import icon from "../shared/icon.svg";
import { ChecksPage } from "./pages/checks.tsx";
import { StatesPage } from "./pages/states.tsx";

// These two bring the broker's rules with them, which the first page need not wait for.
const RacePage = lazy(async () => ({ default: (await import("./pages/race.tsx")).RacePage }));
const ReceiptsPage = lazy(async () => ({ default: (await import("./pages/receipts.tsx")).ReceiptsPage }));

const PAGES = [
  {
    name: "Checks",
    title: "Check a handoff",
    lead: "A handoff is a task given to an agent. It travels as a signed file, the packet, which says what to do and what is allowed. Seven checks decide whether the agent may start. Pick an example or edit a file to make one fail.",
    Page: ChecksPage,
  },
  {
    name: "Race",
    title: "Race two agents",
    lead: "Agents have no password or key for the repository. Only Waybill's server, the broker, has one. An agent asks for a push, and the broker makes exactly the push that a person approved, at most once.",
    Page: RacePage,
  },
  {
    name: "Receipts",
    title: "Tamper with the receipts",
    lead: "The broker signs a receipt for every decision. Each receipt holds a hash of the one before it, so together they form a chain. These are the receipts of the race. Try to change them without being caught.",
    Page: ReceiptsPage,
  },
  {
    name: "States",
    title: "See who is stuck",
    lead: "Agents report events, such as accepting or completing a task. From those events or from receipts, Waybill works out which tasks are going well and which need a person.",
    Page: StatesPage,
  },
] as const;

const linkTo = ({ name }: { name: string }) => `#${name.toLowerCase()}`;

function onHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function App() {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  const current = PAGES.find((page) => linkTo(page) === hash) ?? PAGES[0];
  const isAstray = hash !== "" && hash !== linkTo(current);
  const next = PAGES[PAGES.indexOf(current) + 1];
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(
    () =>
      onHashChange(() => {
        heading.current?.focus();
        scrollTo(0, 0);
      }),
    [],
  );

  return (
    <>
      <header className="top">
        <p className="brand">
          <img src={icon} alt="" width="24" height="24" /> Waybill <span className="muted">playground</span>
        </p>
        <nav aria-label="Chapters">
          {PAGES.map((page, index) => (
            <a key={page.name} href={linkTo(page)} aria-current={page === current ? "page" : undefined}>
              <span className="disc">{index + 1}</span> {page.name}
            </a>
          ))}
        </nav>
      </header>
      <main>
        {isAstray && (
          <p className="notice astray" data-tone="warn" role="status">
            The playground has no chapter at this address, so here is the first one.
          </p>
        )}
        <hgroup>
          <h1 ref={heading} tabIndex={-1}>
            {current.title}
          </h1>
          <p className="muted">{current.lead}</p>
        </hgroup>
        {PAGES.map((page) => (
          <Activity key={page.name} mode={page === current ? "visible" : "hidden"}>
            <ErrorBoundary>
              <Suspense fallback={<p className="muted">Loading…</p>}>
                <page.Page />
              </Suspense>
            </ErrorBoundary>
          </Activity>
        ))}
      </main>
      <footer>
        <p className="muted">
          This page runs Waybill's own rules, with real signatures. What you type or drop here stays in your
          browser.
        </p>
        {next ? (
          <a className="button" href={linkTo(next)}>
            Next: {next.title.toLowerCase()} →
          </a>
        ) : (
          <p>
            To see the same with real git, run <code>waybill demo</code> in a terminal.
          </p>
        )}
      </footer>
    </>
  );
}
