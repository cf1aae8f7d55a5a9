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
    lead: "An agent gets its work as a signed packet: what to do, where, and with what authority. Seven checks decide whether it may start. Break one.",
    Page: ChecksPage,
  },
  {
    name: "Race",
    title: "Race two agents",
    lead: "Agents hold no credentials. They propose, and the broker performs exactly what a person approved, at most once.",
    Page: RacePage,
  },
  {
    name: "Receipts",
    title: "Tamper with the receipts",
    lead: "Every decision leaves a signed receipt that names the one before it. These are from the race. Try to rewrite its history.",
    Page: ReceiptsPage,
  },
  {
    name: "States",
    title: "See who is stuck",
    lead: "The same records tell who is working, waiting, stuck, or reporting a success that never happened.",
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
          Waybill's own rules and real signatures run in this page. Nothing that you give it leaves it.
        </p>
        {next ? (
          <a className="button" href={linkTo(next)}>
            Next: {next.title.toLowerCase()} →
          </a>
        ) : (
          <p>
            Next, with real git: <code>waybill demo</code>
          </p>
        )}
      </footer>
    </>
  );
}
