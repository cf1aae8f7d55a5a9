import type { CommandSpec } from "../command.ts";
import { defineIssue } from "../forge/issue.ts";
import { WAYBILL } from "../forge/session.ts";

export const spec: CommandSpec = {
  group: "agent",
  summary: "read the repository's issues, and propose a comment on one",
  examples: ["waybill issue view 12 --comments", "waybill issue list --label bug --json number,title"],
  define: (command) => defineIssue(command, WAYBILL),
};
