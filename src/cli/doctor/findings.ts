export type Topic = "wall" | "home" | "person" | "root" | "credentials" | "upstream" | "identity";

/** `open` is a way around the barrier, and `unchecked` a question with no answer. Neither text holds a secret. */
export interface ProbeResult {
  topic: Topic;
  state: "closed" | "open" | "unchecked";
  detail: string;
  fix?: string;
}

export type ProbeVerdict = "enforced" | "not_enforced" | "unknown";

export function findingsOn(topic: Topic) {
  return {
    closed: (detail: string): ProbeResult => ({ topic, state: "closed", detail }),
    open: (detail: string, fix: string): ProbeResult => ({ topic, state: "open", detail, fix }),
    unchecked: (detail: string, fix: string): ProbeResult => ({ topic, state: "unchecked", detail, fix }),
  };
}

export function verdictOf(findings: readonly ProbeResult[]): ProbeVerdict {
  if (findings.some(({ state }) => state === "open")) return "not_enforced";
  return findings.every(({ state }) => state === "closed") ? "enforced" : "unknown";
}

export const OWN_USER =
  "Start the agent with waybill run COMMAND. After waybill service install, that gives it a user of its own.";
