import type { CommandSpec } from "../command.ts";
import { definePullRequest } from "../forge/pr.ts";
import { WAYBILL } from "../forge/session.ts";

export const spec: CommandSpec = {
  group: "agent",
  summary: "read pull requests, and propose to open, edit, comment on or merge one",
  examples: [
    "waybill pr create --title 'Add a version flag' --body 'Closes #12'",
    "waybill pr view --comments",
    "waybill pr checks --watch",
    "waybill pr merge --squash",
  ],
  define: (command) => definePullRequest(command, WAYBILL),
};
