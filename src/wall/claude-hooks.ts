/** Every tool of Claude Code that runs a shell command, which each takes as `command`. */
const SHELL_TOOLS = "Bash|PowerShell|Monitor";

/** What Claude Code may use with no question. */
export const ALLOWED_TOOLS = ["mcp__waybill", "Bash(waybill wait:*)"];

/** Waybill's three hooks as Claude Code's settings hold them, each running `command`. */
export function claudeHooks(command: string) {
  const hook = { type: "command", command, timeout: 20 };
  return {
    // Without onFailure, a guard that crashes lets the call run.
    PreToolUse: { matcher: SHELL_TOOLS, hooks: [{ ...hook, onFailure: "block" }] },
    PostToolUse: { matcher: `${SHELL_TOOLS}|Edit|Write|NotebookEdit`, hooks: [{ ...hook, async: true }] },
    Stop: { hooks: [hook] },
  };
}
