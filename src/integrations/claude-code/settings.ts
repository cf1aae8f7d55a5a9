import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod/mini";
import { keyArgument as shellWord } from "../../api/wording.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseWith } from "../../protocol/schema.ts";
import { distinct } from "../../protocol/values.ts";
import { ALLOWED_TOOLS, claudeHooks } from "../../wall/claude-hooks.ts";
import {
  type FileEdit,
  leftAlone,
  parsed,
  saveEdits,
  serverWords,
  textOfSettings,
  type WaybillCommand,
} from "../connect-files.ts";
import { repositoryOf } from "./ignore.ts";

const hookSchema = z.looseObject({ command: z.optional(z.string()) });
const groupsSchema = z.array(z.looseObject({ hooks: z.array(hookSchema) }));
const names = z.optional(z.array(z.string()));
const mcpServers = z.optional(z.record(z.string(), z.looseObject({ args: names })));
const fileSchema = z.looseObject({
  hooks: z.optional(z.record(z.string(), groupsSchema)),
  permissions: z.optional(z.looseObject({ allow: names })),
  enabledMcpjsonServers: names,
  projects: z.optional(z.record(z.string(), z.looseObject({ mcpServers }))),
  mcpServers,
});
type ClaudeSettings = z.infer<typeof fileSchema>;

const OUR_HOOK = / hook claude-code( |$)/;

function hooksFor({ program, options }: WaybillCommand) {
  const words = [...program, "hook", "claude-code", ...options];
  const command = words.map((word) => (/^--[a-z]+$/.test(word) ? word : shellWord(word))).join(" ");
  return claudeHooks(command);
}

const unlessEmpty = <T extends object>(value: T) => (Object.keys(value).length > 0 ? value : undefined);

/** Everybody else's hooks stay as they are. With no launch, ours are only taken out. */
function withHooks(settings: ClaudeSettings, launch: WaybillCommand | undefined): ClaudeSettings {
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

function withServer(settings: ClaudeSettings, launch: WaybillCommand | undefined): ClaudeSettings {
  const { waybill: present, ...others } = settings.mcpServers ?? {};
  if (present && !present.args?.includes("mcp")) {
    if (!launch) return settings;
    throw new WaybillError(
      "bad_option",
      "Claude Code has another server named waybill here; rename or remove it first",
    );
  }
  if (!launch) return present ? { ...settings, mcpServers: unlessEmpty(others) } : settings;
  const [command, ...args] = serverWords(launch);
  // Otherwise Claude sees the tools only once it has searched for them.
  const waybill = { ...present, command, args, alwaysLoad: true };
  return { ...settings, mcpServers: { ...settings.mcpServers, waybill } };
}

/** With no launch they are taken out. An object that is left empty stays, since it may have been there before. */
function withPermissions(settings: ClaudeSettings, launch: WaybillCommand | undefined): ClaudeSettings {
  const edited = (present: string[] | undefined, ours: string[]) =>
    unlessEmpty(
      launch
        ? distinct([...(present ?? []), ...ours])
        : (present ?? []).filter((each) => !ours.includes(each)),
    );
  const allow = edited(settings.permissions?.allow, ALLOWED_TOOLS);
  const permissions = allow || settings.permissions ? { ...settings.permissions, allow } : undefined;
  const next = {
    ...settings,
    permissions,
    enabledMcpjsonServers: edited(settings.enabledMcpjsonServers, ["waybill"]),
  };
  return settings.permissions?.allow && JSON.stringify(next) === '{"permissions":{}}' ? {} : next;
}

/** Claude Code's own place for a server of one person in one project. */
function withLocalServer(
  settings: ClaudeSettings,
  project: string,
  launch: WaybillCommand | undefined,
): ClaudeSettings {
  const present = settings.projects?.[project];
  if (!launch && !present?.mcpServers?.waybill) return settings;
  return { ...settings, projects: { ...settings.projects, [project]: withServer(present ?? {}, launch) } };
}

function editOf(file: string, edit: (settings: ClaudeSettings) => ClaudeSettings): FileEdit {
  const before = textOfSettings(file);
  const settings = parsed(file, () => JSON.parse(before.trim() || "{}"));
  // The schema's own copy would put the members in another order.
  parseWith(fileSchema, settings, (fault) => leftAlone(file, fault));
  const text = JSON.stringify(edit(settings), null, 2);
  if (text === JSON.stringify(settings, null, 2)) return { file, before, text: before };
  return { file, before, text: text === "{}" ? "" : `${text}\n` };
}

/** Merges Waybill into a project's settings, or with no launch takes it out. Gives the files that changed. */
export async function connectClaudeCode(
  launch: WaybillCommand | undefined,
  project: string,
): Promise<string[]> {
  // They hold this machine's paths, and a guard that cannot start would block every command of somebody with no Waybill.
  const [shared, local] = [join(project, ".mcp.json"), join(project, ".claude", "settings.local.json")];
  const repository = await repositoryOf(project);
  if (launch && (await repository?.tracks(local)))
    throw leftAlone(
      local,
      "git tracks it, so this machine's paths would be committed; run git rm --cached on it first",
    );
  const hasOthers = /\S/.test(editOf(shared, (settings) => withServer(settings, undefined)).text);
  const isProjects = repository !== undefined && (hasOthers || (await repository.tracks(shared)));
  const personal = join(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json");
  const edits = [
    editOf(shared, (settings) => withServer(settings, isProjects ? undefined : launch)),
    editOf(local, (settings) => withPermissions(withHooks(settings, launch), launch)),
  ];
  if (repository)
    edits.push(
      editOf(personal, (settings) =>
        withLocalServer(settings, repository.top, isProjects ? launch : undefined),
      ),
    );
  const changed = saveEdits(edits);
  const isOursAlone = (file: string) =>
    file === local ? existsSync(local) : launch !== undefined && !isProjects;
  repository?.ignore([shared, local], isOursAlone);
  return changed;
}
