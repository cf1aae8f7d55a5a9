import { EVENTS, type EventName } from "../api/vocabulary.ts";
import type { TimedEvent } from "./history.ts";

/** A row's cells. `EARLIER` is the operation's row before it, and the last five are places in the list of texts. */
const [EARLIER, EVENT, HANDOFF, ACTOR, REASON, ARTIFACT, TRACE] = [0, 1, 2, 3, 4, 5, 6];
const WIDTH = 7;
/** No row and no text has this number. */
const NONE = 0;

/**
 * Events by operation. Any later line may belong before them, so all are kept to the end. They are kept as rows
 * of numbers, which take half the memory of objects and give the garbage collector nothing to move.
 */
export class EventTable {
  /** Each operation's place in `#lastRows`, so that an event costs one look-up. */
  readonly #places = new Map<string, number>();
  readonly #lastRows: number[] = [];
  readonly #texts: (string | undefined)[] = [undefined];
  #times = new Float64Array(64);
  #cells = new Uint32Array(64 * WIDTH);
  #rows = 1;

  add(key: string, event: TimedEvent): void {
    if (this.#rows === this.#times.length) this.#grow();
    const row = this.#rows++;
    const place = this.#places.get(key) ?? this.#lastRows.length;
    const earlier = this.#lastRows[place] ?? NONE;
    if (earlier === NONE) this.#places.set(key, place);
    this.#lastRows[place] = row;
    this.#times[row] = event.time;
    this.#cells[row * WIDTH + EARLIER] = earlier;
    this.#cells[row * WIDTH + EVENT] = EVENTS.indexOf(event.event);
    this.#setText(row, HANDOFF, event.handoff_id);
    this.#setText(row, ACTOR, event.actor);
    this.#setText(row, REASON, event.reason);
    this.#setText(row, ARTIFACT, event.expected_artifact);
    this.#setText(row, TRACE, event.trace_id);
  }

  has(key: string): boolean {
    return this.#places.has(key);
  }

  /** Each operation with its events, both in the order that they were added. */
  *byOperation(): Generator<[key: string, events: TimedEvent[]]> {
    for (const [key, place] of this.#places) yield [key, this.#eventsAt(place)];
  }

  #eventsAt(place: number): TimedEvent[] {
    const events: TimedEvent[] = [];
    for (let row = this.#lastRows[place] ?? NONE; row !== NONE; row = this.#cell(row, EARLIER)) {
      events.push({
        event: EVENTS[this.#cell(row, EVENT)] as EventName,
        time: this.#times[row] as number,
        handoff_id: this.#text(row, HANDOFF) as string,
        actor: this.#text(row, ACTOR),
        reason: this.#text(row, REASON),
        expected_artifact: this.#text(row, ARTIFACT),
        trace_id: this.#text(row, TRACE),
      });
    }
    return events.reverse();
  }

  #cell(row: number, column: number): number {
    return this.#cells[row * WIDTH + column] ?? NONE;
  }

  #text(row: number, column: number): string | undefined {
    return this.#texts[this.#cell(row, column)];
  }

  /** A text that repeats the operation's row before is not kept again. */
  #setText(row: number, column: number, text: string | undefined): void {
    if (text === undefined) return;
    const before = this.#cell(this.#cell(row, EARLIER), column);
    this.#cells[row * WIDTH + column] = this.#texts[before] === text ? before : this.#texts.push(text) - 1;
  }

  #grow(): void {
    const [times, cells] = [new Float64Array(2 * this.#rows), new Uint32Array(2 * this.#rows * WIDTH)];
    times.set(this.#times);
    cells.set(this.#cells);
    [this.#times, this.#cells] = [times, cells];
  }
}
