import type { CommandSpec } from "../command.ts";
import { defineCi } from "../forge/ci.ts";
import { WAYBILL } from "../forge/session.ts";

export const spec: CommandSpec = {
  group: "agent",
  summary: "read the checks of a branch, a commit or a run, and their logs",
  examples: ["waybill ci view --log-failed"],
  define: (command) => defineCi(command, WAYBILL),
};
