import { printable } from "../../protocol/printable.ts";
import { formatDuration } from "../../protocol/time.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish, table } from "../output.ts";

async function inbox(options: ConnectionOptions & { limit?: number }): Promise<void> {
  const page = await connect(options, "agent").call("inbox", { limit: options.limit });
  finish(options, page, () => {
    if (page.operations.length === 0) return "Nothing is waiting to be taken.";
    const rows = page.operations.map(
      ({ operation_id, from, since, purpose = "(no packet: accept it with waybill report)" }) =>
        [operation_id, from, formatDuration(Date.now() - Date.parse(since)), purpose].map(printable),
    );
    return (
      table([["KEY", "FROM", "AGE", "PURPOSE"], ...rows]) +
      (page.next ? "\nThere is more; raise --limit." : "")
    );
  });
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "list the work that is waiting for you",
  examples: ["waybill inbox"],
  define(command) {
    addBrokerOptions(
      command.option("--limit <n>", "list at most this many (default: 50)", wholeNumber(1, 1000)),
    ).action(inbox);
  },
};
