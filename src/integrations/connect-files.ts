// What `waybill connect` does alike for every agent: it edits settings that are somebody else's, or none of them.
import { existsSync, mkdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { readText, writeDurably } from "../node/files.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";

/** How this machine starts Waybill as the agent. */
export interface WaybillCommand {
  program: [string, ...string[]];
  options: string[];
}

export const serverWords = ({ program, options }: WaybillCommand): WaybillCommand["program"] => [
  ...program,
  "mcp",
  ...options,
];

export interface FileEdit {
  file: string;
  before: string;
  /** Empty if nothing is left in it. */
  text: string;
}

export const leftAlone = (file: string, fault: string) =>
  new WaybillError("file_unreadable", `${file} was left as it is: ${fault}`);

export const textOfSettings = (file: string) => (existsSync(file) ? readText(file, "the settings") : "");

export function parsed<T>(file: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    // Parsers quote the text around a fault, which may be a key.
    throw leftAlone(file, messageOf(error).split(/\n|, (?:\.\.\.)?"/)[0] ?? "");
  }
}

/** Gives the files that changed. A link stays a link, and a file keeps its mode. */
export function saveEdits(edits: readonly FileEdit[]): string[] {
  const changes = edits.filter(({ before, text }) => text !== before);
  for (const { file, text } of changes) {
    const isNew = !existsSync(file);
    const real = isNew ? file : realpathSync(file);
    const emptied = file.endsWith(".toml") ? "" : "{}\n";
    mkdirSync(dirname(real), { recursive: true });
    if (text === "" && real === file) rmSync(file);
    else writeDurably(real, text || emptied, { replace: true, mode: isNew ? 0o600 : statSync(real).mode });
  }
  return changes.map(({ file }) => file);
}
