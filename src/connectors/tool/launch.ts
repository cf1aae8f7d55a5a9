import type { ToolEnding, WalledTool } from "../../wall/tool.ts";
import type { Secrets, ServerSettings } from "./settings.ts";

/** One server or command, with all that it takes to reach it. */
export interface Launch {
  settings: ServerSettings;
  secrets: Secrets;
  /** Starts these words behind its wall. If this fails, nothing has run. */
  start(command: readonly string[]): Promise<WalledTool>;
}

export function describeEnding(ending: ToolEnding): string {
  if ("failure" in ending) return ending.failure;
  const { exitCode, blockedHosts } = ending;
  const blocked = blockedHosts.length > 0 ? `; its wall blocked ${blockedHosts.join(", ")}` : "";
  return `it ended with code ${exitCode}${blocked}`;
}
