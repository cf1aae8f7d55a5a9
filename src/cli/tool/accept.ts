// What the operator is shown of a server's tools, and says about them.
import { quoted } from "../../api/wording.ts";
import type { Listed } from "../../connectors/tool/session.ts";
import { type Definition, wordingOf } from "../../connectors/tool/settings.ts";
import { canonical, formatJson } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { listed as joined } from "../../protocol/reasons.ts";
import { answered, confirmed, hasTerminal } from "../confirm.ts";
import type { ToolServerOptions } from "./options.ts";

const summaryOf = ({ description }: Listed) => printable(/^.{0,70}/u.exec(description.trim())?.[0] ?? "");

/** Agents read these words as instructions, so a change is shown whole. */
export function describeChanges(before: readonly Definition[], now: readonly Listed[]): string[] {
  const gone = before.filter(({ name }) => !now.some((tool) => tool.name === name));
  const changes = now.flatMap((tool) => {
    const old = before.find(({ name }) => name === tool.name);
    if (old && wordingOf(old) === wordingOf(tool)) return [];
    const part = (title: string, was: string | undefined, is: string) =>
      was === is
        ? []
        : [...(was === undefined ? [] : [`Its ${title} was:`, quoted(was)]), `Its ${title} is:`, quoted(is)];
    const schemaOf = ({ input_schema }: Listed | Definition) =>
      formatJson(JSON.parse(canonical(input_schema)));
    return [
      `${printable(tool.name)} ${old ? "has changed" : "is new"}${old?.is_read ? ", and is a read" : ""}.`,
      ...part("description", old?.description, tool.description),
      ...part("schema", old && schemaOf(old), schemaOf(tool)),
    ];
  });
  return [...changes, ...gone.map(({ name }) => `${printable(name)} is gone.`)];
}

async function askForReads(tools: readonly Listed[]): Promise<string[]> {
  if (!hasTerminal()) {
    const hinted = tools.filter(({ hintsRead }) => hintsRead).map(({ name }) => name);
    const hint = hinted.length > 0 ? ` The server says that these only read: ${hinted.join(", ")}.` : "";
    throw new WaybillError(
      "confirmation_required",
      `its tools are ${tools.map(({ name }) => name).join(", ")}.${hint} Name each read with --read, or add --yes to have every call reviewed`,
    );
  }
  const { multiselect } = await import("@clack/prompts");
  const options = tools.map((tool) => ({
    value: tool.name,
    label: `${printable(tool.name)}${tool.hintsRead ? " (the server says that it only reads)" : ""}`,
    hint: summaryOf(tool),
  }));
  const message =
    "Which of these tools only read? They will need no approval. Space marks one, and Enter goes on.";
  return answered(await multiselect({ message, options, required: false, output: process.stderr }));
}

/** The tools as they are to be kept. A read stays one, and a new tool is one only on the operator's word. */
export async function acceptTools(
  server: string,
  tools: readonly Listed[],
  before: readonly Definition[] | undefined,
  options: ToolServerOptions & { isCommand: boolean },
): Promise<Definition[]> {
  const namesIn = (given: readonly string[] = []) =>
    given.map((name) => {
      const tool = tools.find((each) => [each.name, `${server}__${each.name}`].includes(name));
      if (tool) return tool.name;
      throw new WaybillError(
        "bad_option",
        `${server} has no tool ${name}, only ${joined(tools.map((each) => each.name))}`,
      );
    });
  const [reads, writes] = [namesIn(options.read), namesIn(options.write)];
  const changes = before && !options.isCommand ? describeChanges(before, tools) : [];
  if (changes.length > 0) {
    process.stderr.write(`${changes.join("\n")}\n`);
    if (!(await confirmed("Accept these changes?", options)))
      throw new WaybillError("cancelled", "nothing was changed");
  }
  const fresh = tools.filter(({ name }) => !before?.some((old) => old.name === name));
  if (fresh.length > 0 && !options.read && !options.yes && !options.isCommand)
    reads.push(...(await askForReads(fresh)));
  reads.push(...(before ?? []).filter(({ is_read }) => is_read).map(({ name }) => name));
  return tools.map(({ name, description, input_schema }) => ({
    ...{ name, description, input_schema },
    is_read: reads.includes(name) && !writes.includes(name),
  }));
}
