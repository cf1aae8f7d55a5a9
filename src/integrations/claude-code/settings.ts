import { existsSync, mkdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { keyArgument as shellWord } from "../../api/wording.ts";
import { readText, writeDurably } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { parseWith } from "../../protocol/schema.ts";
import { claudeHooks } from "../../wall/claude-hooks.ts";

const hookSchema = z.looseObject({ command: z.optional(z.string()) });
const groupsSchema = z.array(z.looseObject({ hooks: z.array(hookSchema) }));
const fileSchema = z.looseObject({
  hooks: z.optional(z.record(z.string(), groupsSchema)),
  mcpServers: z.optional(z.record(z.string(), z.looseObject({ args: z.optional(z.array(z.string())) }))),
});
type ClaudeSettings = z.infer<typeof fileSchema>;

/** How this machine starts Waybill as the agent. */
export interface Launch {
  program: [string, ...string[]];
  options: string[];
}

const OUR_HOOK = / hook claude-code( |$)/;

function hooksFor({ program, options }: Launch) {
  const words = [...program, "hook", "claude-code", ...options];
  const command = words.map((word) => (/^--[a-z]+$/.test(word) ? word : shellWord(word))).join(" ");
  return claudeHooks(command);
}

const unlessEmpty = <T extends object>(value: T) => (Object.keys(value).length > 0 ? value : undefined);

/** Everybody else's hooks stay as they are. With no launch, ours are only taken out. */
function withHooks(settings: ClaudeSettings, launch: Launch | undefined): ClaudeSettings {
  const events = new Map(Object.entries(settings.hooks ?? {}));
  const isOurs = ({ command = "" }: z.infer<typeof hookSchema>) => OUR_HOOK.test(command);
  for (const [event, groups] of events) {
    const others = groups.flatMap((group) => {
      const hooks = group.hooks.filter((hook) => !isOurs(hook));
      return hooks.length === 0 && group.hooks.length > 0 ? [] : [{ ...group, hooks }];
    });
    events.set(event, others);
    if (!launch && others.length === 0 && groups.length > 0) events.delete(event);
  }
  for (const [event, group] of Object.entries(launch ? hooksFor(launch) : {}))
    events.set(event, [...(events.get(event) ?? []), group]);
  return { ...settings, hooks: unlessEmpty(Object.fromEntries(events)) };
}

function withServer(settings: ClaudeSettings, launch: Launch | undefined): ClaudeSettings {
  const { waybill: present, ...others } = settings.mcpServers ?? {};
  if (present && !present.args?.includes("mcp")) {
    if (!launch) return settings;
    throw new WaybillError(
      "bad_option",
      ".mcp.json has another server named waybill; rename or remove it first",
    );
  }
  if (!launch) return { ...settings, mcpServers: unlessEmpty(others) };
  const [command, ...args] = launch.program;
  const waybill = { ...present, command, args: [...args, "mcp", ...launch.options] };
  return { ...settings, mcpServers: { ...settings.mcpServers, waybill } };
}

function readSettings(file: string): ClaudeSettings {
  const malformed = (fault: string) =>
    new WaybillError("file_unreadable", `${file} was left as it is: ${fault}`);
  const text = existsSync(file) ? readText(file, "the settings") : "";
  let settings: ClaudeSettings;
  try {
    settings = JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw malformed(messageOf(error));
  }
  // The schema's own copy would put the members in another order.
  parseWith(fileSchema, settings, malformed);
  return settings;
}

function save(file: string, text: string): void {
  const isNew = !existsSync(file);
  const real = isNew ? file : realpathSync(file);
  mkdirSync(dirname(real), { recursive: true });
  if (text === "{}" && real === file) rmSync(file);
  else writeDurably(real, `${text}\n`, { replace: true, mode: isNew ? 0o644 : statSync(real).mode });
}

/** Merges Waybill into a project's settings, or with no launch takes it out. Gives the files that changed. */
export function connectClaudeCode(project: string, launch: Launch | undefined): string[] {
  const edits = [
    { file: join(project, ".mcp.json"), edit: withServer },
    // The local file, since a guard that cannot start would block every command of somebody with no Waybill.
    { file: join(project, ".claude", "settings.local.json"), edit: withHooks },
  ];
  const changes = edits.flatMap(({ file, edit }) => {
    const before = readSettings(file);
    const text = JSON.stringify(edit(before, launch), null, 2);
    return text === JSON.stringify(before, null, 2) ? [] : [{ file, text }];
  });
  for (const { file, text } of changes) save(file, text);
  return changes.map(({ file }) => file);
}
