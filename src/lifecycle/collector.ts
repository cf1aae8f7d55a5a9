import type { Status } from "../api/views.ts";
import { BARRIER, STATES } from "../api/vocabulary.ts";
import type { LifecycleLimits } from "../protocol/policy.ts";
import type { Registry } from "../protocol/registry.ts";
import { arrange, compareText } from "./arrange.ts";
import { foldReceipt } from "./chained.ts";
import { type ChainEntry, readLine } from "./event-line.ts";
import { EventText } from "./event-text.ts";
import { foldEvents, type History, type TimedEvent } from "./history.ts";
import type { Problem } from "./problems.ts";
import { Spellings } from "./spellings.ts";
import { statusOf } from "./status.ts";
import { type Judge, judgeBy } from "./writers.ts";

export interface CollectorOptions {
  /** Epoch milliseconds. */
  now: number;
  /** Later events have not happened yet. Without it all count, since another host's clock may be ahead. */
  until?: number | undefined;
  limits?: LifecycleLimits | undefined;
  /** Judges each event's writer. */
  registry?: Registry | undefined;
}

export interface Collected {
  /** What needs a person comes first; within a state, by key. */
  operations: Status[];
  problems: Problem[];
  unchecked: ("signatures" | "writers")[];
}

/** Takes the lines of event files and exported chains, in any order, and gives each operation's status. */
export class EventCollector {
  readonly #options: CollectorOptions;
  /** Any later line may belong before these, so all are kept to the end. */
  readonly #events = new Map<string, TimedEvent[]>();
  readonly #chains = new Map<string, ChainEntry[]>();
  readonly #problems: Problem[] = [];
  readonly #spellings = new Spellings();
  #hasReceipts = false;

  constructor(options: CollectorOptions) {
    this.#options = options;
  }

  /** `file` and `line` say where the text stands, in case it is bad. */
  add(text: string, file: string, line: number): void {
    const read = readLine(text);
    const until = this.#options.until ?? Number.POSITIVE_INFINITY;
    if (read.kind === "event") {
      const message = this.#spellings.faultIn(read.operation, read.event, { file, line });
      if (message) this.addProblem({ file, line, message });
      if (read.event.time <= until) append(this.#events, read.operation, read.event);
    } else if (read.kind === "bad") this.addProblem({ file, line, message: read.message });
    else if (read.kind !== "nothing") {
      this.#hasReceipts = true;
      if (read.kind !== "receipt") return;
      append(this.#chains, read.operation, read.entry);
      const message = this.#spellings.faultInKey(read.operation, { file, line, isReceipt: true });
      if (message) this.addProblem({ file, line, message });
    }
  }

  /** For a line that the reader could not even hand over as text. */
  addProblem(problem: Problem): void {
    this.#problems.push(problem);
  }

  result(): Collected {
    const { now, until = Number.POSITIVE_INFINITY, limits, registry } = this.#options;
    const judge = judgeBy(registry);
    const operations: Status[] = [];
    for (const key of new Set([...this.#events.keys(), ...this.#chains.keys()])) {
      const chain = entriesBy(this.#chains.get(key) ?? [], until);
      const events = this.#events.get(key);
      const history =
        chain.length > 0 ? foldChain(chain, events, judge) : events && foldEvents(arrange(events, judge));
      if (history) operations.push(statusOf(key, history, now, limits));
    }
    const unchecked: Collected["unchecked"] = this.#hasReceipts ? ["signatures"] : [];
    return {
      operations: operations.sort(compareStatuses),
      problems: [...this.#problems],
      unchecked: registry ? unchecked : [...unchecked, "writers"],
    };
  }
}

/** The same for files that are in memory already, by name. */
export function classifyTexts(texts: Record<string, string>, options: CollectorOptions): Collected {
  const collector = new EventCollector(options);
  for (const [file, text] of Object.entries(texts)) {
    const reader = new EventText(collector, file);
    reader.write(text);
    reader.endLine();
  }
  return collector.result();
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

const compareStatuses = (a: Status, b: Status) =>
  STATES.indexOf(a.state) - STATES.indexOf(b.state) || compareText(a.operation_id, b.operation_id);

const compareEntries = (a: ChainEntry, b: ChainEntry) =>
  a.seq - b.seq || compareText(JSON.stringify(a), JSON.stringify(b));

/** In order, up to the last that was written by `until`. Those before it count even if their clock was ahead. */
function entriesBy(chain: ChainEntry[], until: number): ChainEntry[] {
  chain.sort(compareEntries);
  return chain.slice(0, chain.findLastIndex(({ time }) => time <= until) + 1);
}

/** The chain's events, none of them later than a step back of the clock that followed it. */
function eventsIn(chain: ChainEntry[]): TimedEvent[] {
  let events: TimedEvent[] = [];
  for (const entry of chain) {
    const latest = entry.conditions?.no_later_than;
    if (latest !== undefined)
      events = events.map((event) => ({ ...event, time: Math.min(event.time, latest) }));
    events.push(...entry.events);
  }
  return events;
}

/** A chain has an order of its own. Only when plain lines add to its operation are the two merged by time. */
function foldChain(chain: ChainEntry[], plain: TimedEvent[] | undefined, judge: Judge): History | undefined {
  const senders = new Map<string, string | undefined>();
  const judged = (event: TimedEvent): TimedEvent => {
    if (event.event === "delegated") senders.set(event.handoff_id, event.actor);
    const isTrusted = event.actor === BARRIER || judge(event, senders.get(event.handoff_id));
    return isTrusted ? event : { ...event, fault: "untrusted_writer" };
  };
  let history: History | undefined;
  let last: ChainEntry | undefined;
  for (const entry of chain) {
    if (last && compareEntries(last, entry) === 0) continue;
    history = foldReceipt(history, { ...entry, events: entry.events.map(judged) }, entry.time);
    last = entry;
  }
  if (!plain) return history;
  const chained = eventsIn(chain);
  const byBarrier = new Set(chained.filter(({ actor }) => actor === BARRIER));
  const merged = foldEvents(
    arrange([...chained, ...plain], (event, sender) => byBarrier.has(event) || judge(event, sender)),
  );
  return foldReceipt(merged, { conditions: history?.conditions }, 0);
}
