import { type Trends as Sums, TREND_WINDOWS } from "../../../src/api/console.ts";
import { explain } from "../../../src/protocol/reasons.ts";
import { formatDuration, MINUTE, SECOND } from "../../../src/protocol/time.ts";
import { Code, Hint } from "../../shared/text.tsx";
import { Heading, Loaded, Panel } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { type Params, to } from "../route.ts";

const WINDOW_LABELS = { "24h": "24 hours", "7d": "7 days", "30d": "30 days" };
const OUTCOMES = [
  { name: "verified", label: "verified", tone: "good" },
  { name: "troubled", label: "ran into trouble", tone: "bad" },
  { name: "closed", label: "closed", tone: "plain" },
] as const;
const PERIOD = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

function duration(ms: number): string {
  if (ms < SECOND) return `${ms}ms`;
  return ms < MINUTE ? `${(ms / SECOND).toFixed(1)}s` : formatDuration(ms);
}

function Times({ times }: Sums) {
  return (
    <div className="tiles">
      {Object.entries(times).map(([step, spread]) => (
        <Panel key={step} title={`Time to ${step}`}>
          <p>
            <strong className="figure">{spread ? duration(spread.median) : "–"}</strong>{" "}
            {spread && <span className="muted">median</span>}
          </p>
          <p className="muted">
            {spread
              ? `95% within ${duration(spread.p95)} · ${spread.count.toLocaleString("en")} measured`
              : "None in this period"}
          </p>
        </Panel>
      ))}
    </div>
  );
}

function Outcomes({ periods }: Sums) {
  const tallest = Math.max(...periods.map(({ verified, troubled, closed }) => verified + troubled + closed));
  const labelOf = (index: number) => PERIOD.format(new Date(periods.at(index)?.start ?? 0));
  return (
    <Panel title="Outcomes">
      <p className="legend">
        {OUTCOMES.map(({ name, label, tone }) => (
          <span key={name} data-tone={tone}>
            <strong>{periods.reduce((sum, period) => sum + period[name], 0).toLocaleString("en")}</strong>{" "}
            {label}
          </span>
        ))}
      </p>
      {tallest === 0 ? (
        <p className="muted">No operation ended or ran into trouble in this period.</p>
      ) : (
        <div>
          <p className="axis">{tallest.toLocaleString("en")}</p>
          <div className="columns">
            {periods.map((period, index) => {
              const summary = `${labelOf(index)}: ${OUTCOMES.map(({ name, label }) => `${period[name]} ${label}`).join(", ")}`;
              return (
                <div key={period.start} role="img" aria-label={summary} title={summary}>
                  {OUTCOMES.map(({ name, tone }) => (
                    <span
                      key={name}
                      data-tone={tone}
                      style={{ height: `${(100 * period[name]) / tallest}%` }}
                    />
                  ))}
                </div>
              );
            })}
          </div>
          <p className="axis">
            <span>{labelOf(0)}</span>
            <span>{labelOf(-1)}</span>
          </p>
        </div>
      )}
    </Panel>
  );
}

function Refusals({ refusals }: Sums) {
  const most = refusals[0]?.count ?? 1;
  return (
    <Panel title="Refusals by code">
      {refusals.length === 0 && <p className="muted">Nothing was refused in this period.</p>}
      {refusals.map(({ code, count }) => (
        <div key={code} className="refusal">
          <a href={to("receipts", { word: code })}>
            <Code>{code}</Code>
          </a>
          <strong>{count.toLocaleString("en")}</strong>
          <span className="bar" style={{ width: `${(100 * count) / most}%` }} />
          <p className="muted">
            <Hint>{explain(code)?.hint ?? ""}</Hint>
          </p>
        </div>
      ))}
    </Panel>
  );
}

export function Trends({ params }: { params: Params }) {
  const chosen = TREND_WINDOWS.find((each) => each === params.window) ?? "24h";
  const trends = useLive("trends", { window: chosen });
  return (
    <>
      <Heading title="Trends">
        <nav className="segments" aria-label="Period">
          {TREND_WINDOWS.map((each) => (
            <a key={each} href={to("trends", { window: each })} aria-current={each === chosen}>
              {WINDOW_LABELS[each]}
            </a>
          ))}
        </nav>
      </Heading>
      <Loaded query={trends}>
        {(sums) => (
          <>
            <Times {...sums} />
            <div className="split">
              <Outcomes {...sums} />
              <Refusals {...sums} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
