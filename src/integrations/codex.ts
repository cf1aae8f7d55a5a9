import { homedir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse, stringify } from "smol-toml";
import {
  leftAlone,
  parsed,
  saveEdits,
  serverWords,
  textOfSettings,
  type WaybillCommand,
} from "./connect-files.ts";

/** Our table and those under it, up to the comments of the next. It is edited as text, so the person's comments stay. */
const OUR_TABLES =
  /(^\r?\n)?^[ \t]*\[mcp_servers\.waybill[.\]].*(\n(?!([ \t]*(#.*)?\r?\n)*([ \t]*\[|$(?![\s\S]))).*)*(\r?\n)?/gm;

function read(file: string, text: string) {
  // Through JSON, since tables that are made in different ways then compare as equal.
  const { mcp_servers, ...others } = JSON.parse(JSON.stringify(parsed(file, () => parse(text))));
  const { waybill, ...servers } = mcp_servers ?? {};
  return { waybill, rest: { others, servers } };
}

/** In the person's own settings, since Codex reads a project's only once that is trusted. */
export function connectCodex(launch: WaybillCommand | undefined): string[] {
  const file = join(process.env.CODEX_HOME || join(homedir(), ".codex"), "config.toml");
  const before = textOfSettings(file);
  const present = read(file, before);
  if (present.waybill && !present.waybill.args?.includes?.("mcp")) {
    if (!launch) return [];
    throw leftAlone(file, "it has another server named waybill; rename or remove that first");
  }
  const [command, ...args] = launch ? serverWords(launch) : [];
  // Without the approval mode, each call is cancelled where nobody can be asked.
  const waybill = launch && { ...present.waybill, command, args, default_tools_approval_mode: "approve" };
  if (isDeepStrictEqual(waybill, present.waybill)) return [];
  const theirs = before.replace(OUR_TABLES, "");
  const ours = waybill && `${stringify({ mcp_servers: { waybill } }).trim()}\n`;
  const text = ours ? (theirs && `${theirs.replace(/\n?$/, "\n")}\n`) + ours : theirs;
  if (!isDeepStrictEqual(read(file, text), { waybill, rest: present.rest }))
    throw leftAlone(file, "its mcp_servers are not written as tables of their own; edit it by hand");
  return saveEdits([{ file, before, text }]);
}
