// How each known agent is started for one task, and what its stream of JSON events says.
import type { Usage } from "../../api/views.ts";
import { isObject, isText, type JsonObject } from "../../protocol/values.ts";

/** What one event adds to the account of a run. */
export interface Heard {
  /** The agent's own text. */
  said?: string | undefined;
  /** A tool that it called, for the log. */
  did?: string | undefined;
  error?: string | undefined;
  /** The tools that its own permissions kept from it. */
  denied?: string[];
  /** The run has failed, whatever its exit code. */
  hasFailed?: boolean;
  /** For the whole run so far. */
  total?: Usage | undefined;
  /** For one step, to be added up. */
  spent?: Usage | undefined;
}

interface AgentProgram {
  /** The words for a run with no terminal, the usual one first. */
  modes: [string, ...string[]];
  flags: string[][];
  hear(event: JsonObject): Heard;
}

const at = (value: unknown, ...path: string[]) =>
  path.reduce((inner, name) => (isObject(inner) ? inner[name] : undefined), value);

function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = at(value, ...path);
  return isText(found) && found.trim() !== "" ? found : undefined;
}

/** Undefined if none of them is an amount. */
function sumOf(...values: unknown[]): number | undefined {
  const amounts = values.filter((value): value is number => typeof value === "number" && value >= 0);
  return amounts.length > 0 ? amounts.reduce((a, b) => a + b) : undefined;
}

export const addUsage = (...parts: (Usage | undefined)[]): Usage => ({
  input_tokens: sumOf(...parts.map((part) => part?.input_tokens)),
  output_tokens: sumOf(...parts.map((part) => part?.output_tokens)),
  usd: sumOf(...parts.map((part) => part?.usd)),
});

const callOf = (name: string | undefined, input: unknown) =>
  [name, ...["command", "file_path", "filePath"].map((member) => textAt(input, member))]
    .filter(Boolean)
    .join(" ");

function hearClaude(event: JsonObject): Heard {
  if (event.type === "result") {
    // `usage` leaves out what subagents have used.
    const models = Object.values(isObject(event.modelUsage) ? event.modelUsage : {});
    const count = (...names: string[]) =>
      sumOf(...models.flatMap((model) => names.map((name) => at(model, name))));
    const total = {
      input_tokens: count("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
      output_tokens: count("outputTokens"),
      usd: sumOf(event.total_cost_usd),
    };
    const denials = Array.isArray(event.permission_denials) ? event.permission_denials : [];
    const denied = denials.flatMap((denial) => textAt(denial, "tool_name") ?? []);
    if (event.is_error !== true) return { total, denied, said: textAt(event, "result") };
    return {
      total,
      hasFailed: true,
      error: textAt(event, "result") ?? textAt(event, "errors", "0") ?? textAt(event, "subtype"),
    };
  }
  const content = at(event, "message", "content");
  if (event.type !== "assistant" || event.parent_tool_use_id || !Array.isArray(content)) return {};
  const text = content.flatMap((part) => textAt(part, "text") ?? []).join("\n") || undefined;
  if (event.error !== undefined) return { error: text };
  const call = content.find((part) => at(part, "type") === "tool_use");
  return { said: text, did: call ? callOf(textAt(call, "name"), at(call, "input")) : undefined };
}

function hearCodex({ type, item, usage, ...event }: JsonObject): Heard {
  if (type === "error") return { error: textAt(event, "message") };
  if (type === "turn.failed") return { hasFailed: true, error: textAt(event, "error", "message") };
  if (type === "turn.completed")
    return {
      total: {
        input_tokens: sumOf(at(usage, "input_tokens")),
        output_tokens: sumOf(at(usage, "output_tokens")),
      },
    };
  const kind = textAt(item, "type");
  if (type !== "item.completed" || kind === "error" || kind === "reasoning") return {};
  return kind === "agent_message"
    ? { said: textAt(item, "text") }
    : { did: callOf(textAt(item, "tool") ?? kind, item) };
}

function hearOpencode({ type, part, error }: JsonObject): Heard {
  if (type === "error")
    return { hasFailed: true, error: textAt(error, "data", "message") ?? textAt(error, "name") };
  if (type === "text") return { said: textAt(part, "text") };
  if (type === "tool_use") return { did: callOf(textAt(part, "tool"), at(part, "state", "input")) };
  if (type !== "step_finish") return {};
  const tokens = (...path: string[]) => at(part, "tokens", ...path);
  return {
    spent: {
      input_tokens: sumOf(tokens("input"), tokens("cache", "read"), tokens("cache", "write")),
      output_tokens: sumOf(tokens("output"), tokens("reasoning")),
      usd: sumOf(at(part, "cost")),
    },
  };
}

export const AGENT_PROGRAMS = {
  claude: {
    modes: ["-p", "--print"],
    flags: [["--output-format", "stream-json"], ["--verbose"]],
    hear: hearClaude,
  },
  codex: { modes: ["exec", "e"], flags: [["--json"]], hear: hearCodex },
  opencode: { modes: ["run"], flags: [["--format", "json"], ["--auto"]], hear: hearOpencode },
} satisfies Record<string, AgentProgram>;

export type AgentName = keyof typeof AGENT_PROGRAMS;

export const isAgentName = (name: string): name is AgentName => Object.hasOwn(AGENT_PROGRAMS, name);

/** Whether the person wrote a whole command, such as `claude -p`, and not only the agent's name and options. */
export const namesMode = (agent: AgentName, args: readonly string[]) =>
  agent === "claude"
    ? args.some((word) => AGENT_PROGRAMS.claude.modes.includes(word))
    : AGENT_PROGRAMS[agent].modes.includes(args[0] ?? "");

/** The agent's arguments for a task on its standard input. The person's own come last, and none is given twice. */
export function argumentsFor(
  agent: AgentName,
  given: readonly string[],
  unattended: readonly string[],
): string[] {
  const { modes, flags } = AGENT_PROGRAMS[agent];
  const own = namesMode(agent, given) && modes.includes(given[0] ?? "") ? given.slice(1) : given;
  const isGiven = ([flag]: string[]) => own.some((word) => word.split("=")[0] === flag);
  return [modes[0], ...flags.filter((flag) => !isGiven(flag)).flat(), ...unattended, ...own];
}
