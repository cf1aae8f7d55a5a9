import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { OperationView } from "../../api/views.ts";
import { claimHandoff } from "../../client/claim-handoff.ts";
import { ClaimTokens } from "../../client/claim-tokens.ts";
import { inReceivingSpan } from "../../client/tracing.ts";
import { waitFor } from "../../client/waiting.ts";
import { describeState } from "../../mcp/plan.ts";
import { WORK_FOLDER } from "../../mcp/workplace.ts";
import { causeOf } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { lockFile } from "../../store/file-lock.ts";
import { type HeldWork, heldWork } from "../held.ts";
import { advance, type Rest } from "./advance.ts";
import type { Worker } from "./run.ts";

/** How soon news of held work is noticed, while the worker waits for new work too. */
const ROUND_MS = 3 * SECOND;
const FATAL = ["unauthorized", "command_failed"];

/** A folder's claims are one worker's. */
async function inOwnFolder<T>({ folder }: Worker, work: () => Promise<T>): Promise<T> {
  let unlock: () => void;
  try {
    mkdirSync(join(folder, WORK_FOLDER), { recursive: true });
    unlock = lockFile(join(folder, WORK_FOLDER, ".lock"), 2 * SECOND);
  } catch (cause) {
    const isTaken = (cause as { code?: string }).code === "SQLITE_BUSY";
    const fault = isTaken ? "another worker is there; give each its own --dir" : causeOf(cause);
    throw new WaybillError("bad_option", `cannot work in ${folder}: ${fault}`, { cause });
  }
  return work().finally(unlock);
}

/** Only what was claimed in this very folder, and not in one above it. */
function ownWork({ client, folder }: Worker): Promise<HeldWork[]> {
  const tokens = new ClaimTokens(client.identity);
  return heldWork(client, (key) => tokens.withoutCheckout(key, folder)?.token);
}

async function claimNext(worker: Worker, timeoutMs: number): Promise<HeldWork | undefined> {
  const { client, folder, signal } = worker;
  const answer = await claimHandoff(client, { folder, signal, timeoutMs });
  if (answer.decision === "REJECT") return undefined;
  worker.log(`${answer.key}: claimed`);
  return { operation: await client.call("show", { key: answer.key }), token: answer.claim.token };
}

function advanceHeld(worker: Worker, { operation, token }: HeldWork): Promise<Rest> {
  return inReceivingSpan(worker.client, operation, () => advance(worker, operation.operation_id, token));
}

/** Sees one handoff to its end, or to where it needs a person: one that this folder holds, else the next. */
export function workOnce(worker: Worker): Promise<OperationView> {
  const { client, signal } = worker;
  return inOwnFolder(worker, async () => {
    let job: HeldWork | undefined;
    for (const held of await ownWork(worker)) {
      const rest = await advanceHeld(worker, held);
      const wasStalled = held.operation.question !== undefined || held.operation.state === "uncertain";
      if (rest === "lost" || (rest === "needs a person" && wasStalled)) continue;
      job = held;
      break;
    }
    while (!job) job = await claimNext(worker, Number.POSITIVE_INFINITY);
    const key = job.operation.operation_id;
    while ((await advanceHeld(worker, job)) === "waiting")
      await waitFor(client, key, { claimToken: job.token, signal });
    return client.call("show", { key });
  });
}

/** Runs one command at a time, and takes new work while earlier work waits for review. It ends only by its signal. */
export function workForever(worker: Worker): Promise<never> {
  const { client, signal, log } = worker;
  let complaint: string | undefined;
  async function tolerating(step: () => Promise<unknown>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (signal.aborted || (error instanceof WaybillError && FATAL.includes(error.code))) throw error;
      if (complaint !== messageOf(error)) log(`${messageOf(error)}; trying again`);
      complaint = messageOf(error);
      await sleep(ROUND_MS, undefined, { signal });
    }
  }
  async function tend(held: HeldWork): Promise<void> {
    if ((await advanceHeld(worker, held)) === "ended")
      log(describeState(await client.call("show", { key: held.operation.operation_id })));
  }
  return inOwnFolder(worker, async () => {
    await client.call("whoami", {});
    log(`waiting for work as ${client.identity.name}`);
    for (;;) {
      await tolerating(async () => {
        const held = await ownWork(worker);
        for (const each of held) {
          const { staged, question } = each.operation;
          if (!staged?.length && !question) await tolerating(() => tend(each));
        }
        const claimed = await claimNext(worker, held.length > 0 ? ROUND_MS : Number.POSITIVE_INFINITY);
        if (claimed) await tend(claimed);
      });
    }
  });
}
