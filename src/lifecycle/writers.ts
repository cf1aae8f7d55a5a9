import type { Registry } from "../protocol/registry.ts";
import type { TimedEvent } from "./history.ts";

/** Whether an event's actor has the right to write it. `sender` delegated the event's attempt. */
export type Judge = (event: TimedEvent, sender?: string) => boolean;

/** With no registry, every writer is taken at its word. */
export function judgeBy(registry: Registry | undefined): Judge {
  if (!registry) return () => true;
  return ({ event, actor }, sender) => {
    const agent = actor === undefined ? undefined : registry.agents.get(actor);
    if (!agent) return false;
    if (event === "resolved") return agent.isOperator;
    return event !== "cancelled" || agent.isOperator || actor === sender;
  };
}
