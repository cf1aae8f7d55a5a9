import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { applyEdits, modify, type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { isObject } from "../protocol/values.ts";
import {
  type FileEdit,
  leftAlone,
  saveEdits,
  serverWords,
  textOfSettings,
  type WaybillCommand,
} from "./connect-files.ts";

const edited = (text: string, path: string[], value: unknown) =>
  applyEdits(text, modify(text, path, value, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));

/** The person's comments and layout stay. */
function editOf(file: string, launch: WaybillCommand | undefined): FileEdit {
  const before = textOfSettings(file);
  const errors: ParseError[] = [];
  const settings = parse(before, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  if (errors[0])
    throw leftAlone(file, `${printParseErrorCode(errors[0].error)} at character ${errors[0].offset}`);
  const servers = isObject(settings) ? (settings.mcp ?? {}) : undefined;
  if (!isObject(servers)) throw leftAlone(file, "it and its mcp must be objects");
  const { waybill: present, ...others } = servers;
  const isOurs = isObject(present) && Array.isArray(present.command) && present.command.includes("mcp");
  if (present !== undefined && !isOurs && launch)
    throw leftAlone(file, "it has another server named waybill; rename or remove that first");
  if (!launch) {
    const path = Object.keys(others).length > 0 ? ["mcp", "waybill"] : ["mcp"];
    const text = isOurs ? edited(before, path, undefined) : before;
    return { file, before, text: isOurs && /^\s*\{\s*\}\s*$/.test(text) ? "" : text };
  }
  const waybill = { ...(isOurs && present), type: "local", command: serverWords(launch) };
  const isSame = isDeepStrictEqual(waybill, isOurs && { ...present });
  return {
    file,
    before,
    text: isSame ? before : edited(before.trim() ? before : "{}\n", ["mcp", "waybill"], waybill),
  };
}

/** In the person's own settings, since a project's would be committed. opencode allows a server's tools unasked. */
export function connectOpencode(launch: WaybillCommand | undefined): string[] {
  const folder = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode");
  const [plain, commented] = [join(folder, "opencode.json"), join(folder, "opencode.jsonc")];
  const chosen = existsSync(commented) ? commented : plain;
  return saveEdits([plain, commented].map((file) => editOf(file, file === chosen ? launch : undefined)));
}
