import { isTimeZone, type Trends as Sums, TREND_WINDOWS, type TrendWindow } from "../../../src/api/trends.ts";
import { explain } from "../../../src/protocol/reasons.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/protocol/time.ts";
import { Code, counted, Hint } from "../../shared/text.tsx";
import { Moment } from "../parts/facts.tsx";
import { Heading, Loaded, Panel } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { type Params, to } from "../route.ts";

const WINDOW_LABELS: Record<TrendWindow, string> = { "24h": "24 hours", "7d": "7 days", "30d": "30 days" };
const OUTCOMES = [
  { name: "verified", label: "verified", tone: "good" },
  { name: "troubled", label: "ran into trouble", tone: "bad" },
  { name: "closed", label: "cancelled or rejected", tone: "plain" },
] as const;
const STEPS = [
  { name: "accept", noun: "claim", meaning: "From sending work until an agent claims it" },
  { name: "approve", noun: "approval", meaning: "From proposing an effect until it is approved" },
  { name: "verify", noun: "verdict", meaning: "From a report that work is done until its outcome is judged" },
] as const;

const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
/** A browser that cannot tell where it is may name a zone that does not exist. */
const ZONE = timeZone && isTimeZone(timeZone) ? timeZone : "UTC";
const DAYS = new Intl.DateTimeFormat(undefined, {
  timeZone: ZONE,
  weekday: "short",
  month: "short",
  day: "numeric",
});
const HOURS = new Intl.DateTimeFormat(undefined, {
  timeZone: ZONE,
  weekday: "short",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** It is rounded up, so that "within" stays true. */
function duration(ms: number): string {
  if (ms < SECOND) return `${ms} ms`;
  if (ms < MINUTE) return `${Math.ceil(ms / 100) / 10} s`;
  const [large, largeName, small, smallName] =
    ms < HOUR ? [MINUTE, "min", SECOND, "s"] : ms < DAY ? [HOUR, "h", MINUTE, "min"] : [DAY, "d", HOUR, "h"];
  const rounded = Math.ceil(ms / small) * small;
  const rest = (rounded % large) / small;
  return `${Math.floor(rounded / large)} ${largeName}${rest > 0 ? ` ${rest} ${smallName}` : ""}`;
}

function Decisions({ decisions: { tasks, asked, none, one, more } }: Sums) {
  const count = (amount: number) => amount.toLocaleString("en");
  return (
    <Panel title="Decisions asked of people">
      {tasks === 0 ? (
        <p className="muted">No task finished in this period.</p>
      ) : (
        <>
          <p>
            <strong className="figure">
              {(asked / tasks).toLocaleString("en", { maximumSignificantDigits: 3 })}
            </strong>{" "}
            <span className="muted">for each finished task</span>
          </p>
          <p>
            {counted(asked, "decision")} in {counted(tasks, "task")}
          </p>
          <p className="muted">
            Tasks that asked for none: {count(none)}. For one: {count(one)}. For more: {count(more)}.
          </p>
        </>
      )}
    </Panel>
  );
}

function Times({ times }: Sums) {
  return STEPS.map(({ name, noun, meaning }) => {
    const spread = times[name];
    return (
      <Panel key={name} title={`Time to ${name}`}>
        {spread ? (
          <>
            <p>
              <strong className="figure">{duration(spread.median)}</strong>{" "}
              <span className="muted">median</span>
            </p>
            <p>95% within {duration(spread.p95)}</p>
            <p className="muted">
              {meaning}. Measured for {counted(spread.count, noun)}.
            </p>
          </>
        ) : (
          <p className="muted">No {noun} was timed in this period.</p>
        )}
      </Panel>
    );
  });
}

function Outcomes({ periods, from, until }: Sums) {
  const isByHour = Date.parse(until) - Date.parse(from) <= DAY;
  const tallest = Math.max(...periods.map(({ verified, troubled, closed }) => verified + troubled + closed));
  const labelOf = (index: number) =>
    (isByHour ? HOURS : DAYS).format(new Date(periods.at(index)?.start ?? 0));
  return (
    <Panel title={`Operations by ${isByHour ? "hour" : "day"}`}>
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
            <Hint>{explain(code)?.meaning ?? ""}</Hint>
          </p>
        </div>
      ))}
    </Panel>
  );
}

function Definitions() {
  return (
    <details className="card panel definitions">
      <summary>How these figures are counted</summary>
      <ul className="stack">
        <li>
          The period ends now and is exactly as long as its name says. So its first and last columns cover
          only part of an hour or a day.
        </li>
        <li>
          An operation counts once for each outcome, in the column in which it last had it. It runs into
          trouble when it becomes stuck, orphaned or uncertain, or its outcome fails.
        </li>
        <li>
          A finished task is an operation that was verified, cancelled or rejected in the period. Its
          decisions are counted from its start: each review, each question for a person, and each time that it
          was left to an operator. Effects that wait together are one review, however many people must sign.
          Merging a pull request at the forge is not counted.
        </li>
        <li>
          The median is the shortest measured time that at least half of the times did not exceed, and the 95%
          figure is found in the same way. Both are rounded up.
        </li>
        <li>
          Work that an agent began by itself with no ticket has no time to accept. An approval that was given
          in advance has no time to approve.
        </li>
        <li>
          A refusal counts once under each code that it names. Work that a person sent back counts as refused.
        </li>
      </ul>
    </details>
  );
}

export function Trends({ params }: { params: Params }) {
  const chosen = TREND_WINDOWS.find((each) => each === params.window) ?? "24h";
  const trends = useLive("trends", { window: chosen, zone: ZONE });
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
            <p className="muted period">
              From <Moment time={sums.from} /> until <Moment time={sums.until} />. Hours and days are those of{" "}
              {sums.zone}.
            </p>
            <div className="tiles">
              <Decisions {...sums} />
              <Times {...sums} />
            </div>
            <div className="split">
              <Outcomes {...sums} />
              <Refusals {...sums} />
            </div>
            <Definitions />
          </>
        )}
      </Loaded>
    </>
  );
}
