import type { ToolEnding, WalledTool } from "../../wall/tool.ts";
import { type Redact, redactor, secretsWrittenIn } from "../redact.ts";
import type { Secrets, ServerSettings } from "./settings.ts";

/** One server or command, with all that it takes to reach it. */
export interface Launch {
  settings: ServerSettings;
  secrets: Secrets;
  /** Starts these words behind its wall. If this fails, nothing has run. */
  start(command: readonly string[]): Promise<WalledTool>;
}

/** With no shell to fill in a variable, an operator may have written a secret into the command or the address. */
export function redactorFor(
  { command = [], url = "" }: ServerSettings,
  secrets: Secrets = {},
  shortest?: number,
): Redact {
  return redactor({ ...secretsWrittenIn([...command, url].join(" ")), ...secrets }, shortest);
}

export function describeEnding(ending: ToolEnding): string {
  if ("failure" in ending) return ending.failure;
  const { exitCode, blockedHosts } = ending;
  const blocked = blockedHosts.length > 0 ? `; its wall blocked ${blockedHosts.join(", ")}` : "";
  return `it ended with code ${exitCode}${blocked}`;
}
