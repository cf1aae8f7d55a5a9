// A caller that came through MCP may have no command line, so the commands that are meant for it become tool calls.
import { own } from "../protocol/values.ts";

/** For each command: its tool, the names of its arguments in order, and the options that the tool has too. */
const TOOLS: Record<string, [tool: string, positional?: string[], options?: Record<string, string>]> = {
  ask: ["ask", ["key", "text"]],
  claim: ["claim", ["key"], { "--takeover": "takeover" }],
  complete: ["complete", ["key"], { "--no-change": "no_change", "--attach": "files" }],
  feedback: ["feedback", ["key"]],
  inbox: ["inbox"],
  propose: ["propose", ["key", "action"]],
  report: ["report", ["key", "event"]],
  send: ["send", ["to", "purpose"], { "--parent": "parent" }],
  show: ["status", ["key"]],
  status: ["status"],
  wait: ["wait", ["key"]],
  "issue list": ["issue_list"],
  "pr checks": ["pr_checks"],
  "pr edit": ["pr_edit"],
  "pr list": ["pr_list"],
  "pr view": ["pr_view"],
};

/** The words of a command that api/commands.ts has quoted. */
const wordsOf = (command: string) =>
  (command.match(/(?:'[^']*'|\\['\\]|[^\s'])+/g) ?? []).map((word) =>
    word.replace(/'([^']*)'|\\(['\\])/g, (_, quoted, escaped) => quoted ?? escaped),
  );

function asToolCall(command: string): string | undefined {
  const words = wordsOf(command).slice(1);
  const nameLength = own(TOOLS, words[0] ?? "") ? 1 : 2;
  const [tool, positional = [], options = {}] = own(TOOLS, words.splice(0, nameLength).join(" ")) ?? [];
  if (tool === undefined) return undefined;
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const firstOption = words.findIndex((word) => word.startsWith("--"));
  const values = [...words.slice(0, firstOption < 0 ? end : firstOption), ...words.slice(end + 1)];
  const given = positional.slice(0, values.length).map((name, index) => [name, values[index]]);
  const flags = words.slice(0, end).flatMap((word, index) => {
    const [name, value = "--"] = [own(options, word), words[index + 1]];
    return name === undefined ? [] : [[name, value.startsWith("--") ? true : value]];
  });
  const input = [...given, ...flags];
  return `the ${tool} tool${input.length > 0 ? ` (${JSON.stringify(Object.fromEntries(input))})` : ""}`;
}

/** A step for the agent or for any reader. Other people's text never starts a line, so it is left as it is. */
const OWN_STEP = /^ {4}next(?: \(the agent\))?: .*$/gm;
const COMMAND = /(\b[Rr]un )?`(waybill (?:'[^']*'|\\['\\]|[^`'\\])*)`/g;

export function withToolCalls(text: string): string {
  const inStep = (whole: string, verb: string | undefined, command: string) => {
    const call = asToolCall(command);
    return call === undefined ? whole : `${verb?.replace("Run", "Call").replace("run", "call") ?? ""}${call}`;
  };
  return text
    .replace(OWN_STEP, (step) => step.replace(COMMAND, inStep))
    .replace(
      /^(To hear how it ends): (waybill wait .*)$/gm,
      (_, lead, wait) => `${lead}, call ${asToolCall(wait)}.`,
    );
}

/** Errors about a checkout are shared with the command line, and name its options for choosing one. */
export const withToolArguments = (message: string) =>
  message.replace("use --clone DIR", "set here to false").replace("use --here", "set here to true");
