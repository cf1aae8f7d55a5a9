/** Waybill's three hooks as Claude Code's settings hold them, each running `command`. */
export function claudeHooks(command: string) {
  const hook = { type: "command", command, timeout: 20 };
  return {
    // Without onFailure, a guard that crashes lets the call run.
    PreToolUse: { matcher: "Bash", hooks: [{ ...hook, onFailure: "block" }] },
    PostToolUse: { matcher: "Bash|Edit|Write|NotebookEdit", hooks: [{ ...hook, async: true }] },
    Stop: { hooks: [hook] },
  };
}
