// Trends and the list of unreviewed landings, over a month of a very busy broker.
import { setTimeout as sleep } from "node:timers/promises";
import { callConsole } from "../../src/client/console.ts";
import { rule } from "../../src/decide/core/draft.ts";
import type { ReceiptBody } from "../../src/ledger/receipt.ts";
import { type Bench, counted, figure } from "../support/bench.ts";
import { makeHome, openInProcess, type Served, serve } from "../support/home.ts";
import { durationOf, timeOnce, timingOf } from "../support/measure.ts";

const TASKS_AT_ONCE = 250;

/** The receipts of one push, from sending to landing. Every tenth lands under a grant, and the rest are reviewed. */
function receiptsOf(index: number): ReceiptBody[] {
  const commit = index.toString(16).padStart(40, "0");
  const pins = { remote: "origin", branch: `agent/task-${index}`, commit, expected_old: "new" };
  const effect = {
    ...pins,
    action: "push",
    type: "git_push",
    fingerprint: `sha256:${commit.padStart(64, "0")}`,
  };
  const approval = { action: "push", approver: "owner", params: pins, sig: commit.padStart(86, "A") };
  const allowed =
    index % 10 === 0 ? { approvals: [], grant: "g-1", granted_by: "owner" } : { approvals: [approval] };
  const waiting = { event: "waiting", actor: "waybill", reason: "approval:owner" };
  const took = (index * 7919) % 3_600_000;
  const handoff = { idempotency_key: `task-${index}`, from: "owner", to: "builder" };
  return [
    { kind: "send", decision: "delivered", status: { state: "queued", was: null } },
    {
      kind: "claim",
      decision: "accepted",
      status: { state: "working", was: "queued" },
      latency: { accept: took },
    },
    {
      kind: "effect",
      decision: "staged",
      effect,
      events: [waiting],
      status: { state: "waiting", was: "working" },
    },
    { kind: "approval", decision: "approval_accepted", approval, waited_ms: took, registry_version: 1 },
    {
      kind: "effect",
      decision: "executed",
      effect,
      ...allowed,
      status: { state: "verified", was: "waiting" },
      latency: { verify: took },
    },
  ].map((body) => ({ ...body, actor: "builder", reasons: [], handoff }));
}

/** Only receipts are written, which are all that these pages read. Through the handlers it would take an hour. */
const writeTasks = rule((draft, first: number) => {
  for (let index = first; index < first + TASKS_AT_ONCE; index++)
    // The approval's receipt stands in for that of the intent, which says which registry was in force.
    for (const body of receiptsOf(index))
      draft.receipt(body.decision === "executed" ? { ...body, intent: draft.nextSeq - 1 } : body);
});

/** Times a request, and the longest that another one waits meanwhile. */
async function report(bench: Bench, served: Served, name: string, ask: () => Promise<unknown>) {
  let isDone = false;
  const asking = timeOnce(ask).finally(() => {
    isDone = true;
  });
  let longest = 0;
  do {
    longest = Math.max(longest, (await timeOnce(() => served.builder.call("whoami", {}))).ms);
    await sleep(5);
  } while (!isDone);
  const measured = `${durationOf(timingOf([await asking]))}; others waited ${figure(longest)} ms at most`;
  bench.report({ name, measured, peakMb: served.peakMb() });
}

export async function lookingBack(bench: Bench): Promise<void> {
  const made = await makeHome(bench);
  const filling = await openInProcess(made);
  let tasks = 0;
  for (; tasks * 5 < bench.scaled(1_000_000); tasks += TASKS_AT_ONCE)
    await filling.broker.ledger.submit(writeTasks, tasks);
  await filling.close();
  const served = await serve(bench, made);
  await served.builder.call("whoami", {});
  async function trends() {
    const { decisions } = await callConsole(served.owner, "trends", { window: "30d", zone: "Asia/Kolkata" });
    if (decisions.tasks !== tasks) throw new Error(`Trends counted ${decisions.tasks} of ${tasks} tasks`);
  }
  async function unseen() {
    const { count } = await callConsole(served.owner, "unseen", {});
    if (count !== tasks / 10) throw new Error(`${count} of ${tasks} landings were listed as unreviewed`);
  }
  const size = `${counted(tasks * 5)} receipts`;
  await report(bench, served, `Trends over ${size}, after a start`, trends);
  await report(bench, served, `Trends over ${size}, again`, trends);
  await report(bench, served, `Unreviewed landings in ${size}, after a start`, unseen);
  await report(bench, served, `Unreviewed landings in ${size}, again`, unseen);
}
