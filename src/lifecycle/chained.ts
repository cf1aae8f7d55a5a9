import type { EventName } from "../api/vocabulary.ts";
import { type Conditions, foldEvent, type History, noLaterThan, type TimedEvent } from "./history.ts";

/** A lifecycle event as it is written, in a receipt or on a line of its own. */
export interface LifecycleEvent {
  time: string;
  operation_id: string;
  handoff_id: string;
  event: EventName;
  actor?: string | undefined;
  expected_artifact?: string | undefined;
  trace_id?: string | undefined;
  reason?: string | undefined;
}

/** The members of a receipt that bear on its operation's state. */
export interface LifecycleNews {
  events?: LifecycleEvent[] | undefined;
  conditions?: Conditions | undefined;
}

/**
 * The broker derives its status with this as it writes each receipt, so replaying the chain gives the same.
 * `time` is the receipt's, which all its events share.
 */
export function foldReceipt(
  history: History | undefined,
  news: LifecycleNews | { events: TimedEvent[]; conditions: Conditions | undefined },
  time: number,
): History | undefined {
  let next = history;
  for (const event of news.events ?? []) next = foldEvent(next, { ...event, time });
  if (!next || !news.conditions) return next;
  const { no_later_than, ...lasting } = news.conditions;
  if (no_later_than !== undefined) next = noLaterThan(next, no_later_than);
  // An undefined member is left out of the receipt, so it must not clear a condition here either.
  const stated = Object.entries(lasting).filter(([, value]) => value !== undefined);
  return { ...next, conditions: { ...next.conditions, ...Object.fromEntries(stated) } };
}
