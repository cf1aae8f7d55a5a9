import { setTimeout as sleep } from "node:timers/promises";
import type { OutputOf } from "../api/endpoints.ts";
import { subjectOf } from "../api/ticketless-text.ts";
import type { OperationView } from "../api/views.ts";
import { type OperationState, STATES } from "../api/vocabulary.ts";
import { describeSummary, resumeCommand } from "../api/wording.ts";
import type { Client } from "../client/client.ts";
import { followReceipts } from "../client/waiting.ts";
import { printable } from "../protocol/printable.ts";
import { SECOND } from "../protocol/time.ts";
import { type ConnectionOptions, connect } from "./connect.ts";
import { finish, paint, say } from "./output.ts";
import { exitCodeFor, statusTable } from "./status-table.ts";

export interface BoardOptions extends ConnectionOptions {
  state?: OperationState[];
  agent?: string;
  limit?: number;
  all?: boolean;
  watch?: boolean;
}

type Board = OutputOf<"status">;

async function readBoard(client: Client, { state, agent, limit, all }: BoardOptions): Promise<Board> {
  const query = { state, agent, limit: all ? 1000 : limit };
  const board = await client.call("status", query);
  while (all && board.next !== undefined) {
    const page = await client.call("status", { ...query, after: board.next });
    board.operations.push(...page.operations);
    board.next = page.next;
  }
  return board;
}

/** A row says what the work is for, or what it asks. */
function withSubject(operation: OperationView): OperationView {
  const { question, purpose, need } = operation;
  const summary = describeSummary(operation);
  const asked = need?.action === "answer" && question?.text.slice(0, 200).replace(/\s*\n\s*/g, " ");
  const subject = subjectOf(operation);
  const parts = asked ? [`${summary}:`, asked] : [summary, !subject && purpose && `(${purpose})`];
  return { ...operation, summary: [subject && `${subject}:`, ...parts].filter(Boolean).join(" ") };
}

function describeBoard({ operations, now, counts, hold, pauses = [], warnings = [], next }: Board): string {
  const tally = STATES.filter((state) => counts?.[state]).map((state) => `${counts?.[state]} ${state}`);
  return [
    hold &&
      paint(
        "red",
        `The broker is on hold since ${hold.since}, ${hold.restored ? "after a restore" : `by ${printable(hold.by)}`}; waybill resume lifts it.`,
      ),
    ...pauses.map((pause) =>
      paint(
        "red",
        `${pause.by} paused ${pause.agent} at ${pause.since}; ${resumeCommand(pause)} lets it go on.`,
      ),
    ),
    ...warnings.map((warning) => paint("red", printable(warning))),
    statusTable(operations.map(withSubject), Date.parse(now)),
    next &&
      `There is more; see --state, --limit and --all.${tally.length > 0 ? ` In all: ${tally.join(", ")}.` : ""}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** Redraws on a terminal. Into a pipe it prints the list again whenever something has happened. */
async function watch(client: Client, options: BoardOptions): Promise<void> {
  const isScreen = process.stdout.isTTY && !options.json;
  let shown = "";
  async function draw(): Promise<void> {
    const board = await readBoard(client, options);
    const content = JSON.stringify([board.operations, board.hold, board.pauses]);
    if (isScreen) say(`\x1b[H\x1b[J${describeBoard(board)}`);
    else if (content !== shown) say(options.json ? JSON.stringify(board) : `${describeBoard(board)}\n`);
    shown = content;
  }
  await draw();
  let hasNews = true;
  async function listen(): Promise<void> {
    for await (const _receipt of followReceipts(client, { signal })) hasNews = true;
  }
  async function redraw(): Promise<void> {
    for (let ticks = 1; !signal.aborted; ticks++) {
      await sleep(SECOND / 4);
      if (!hasNews && ticks % 20 !== 0) continue;
      hasNews = false;
      // While the broker restarts, the list must not pass for current.
      await draw().catch((error) => {
        shown = "";
        process.stderr.write(`waybill: ${printable(error.message)}\n`);
      });
    }
  }
  const stop = new AbortController();
  const { signal } = stop;
  await Promise.all([listen().finally(() => stop.abort()), redraw()]);
}

export async function statusAtBroker(options: BoardOptions): Promise<void> {
  const client = connect(options, "human", "agent");
  if (options.watch) return watch(client, options);
  const board = await readBoard(client, options);
  finish(options, board, () => describeBoard(board), exitCodeFor(board.operations));
}
