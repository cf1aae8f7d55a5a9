// Which claim is worked on when. Workers may share a folder, and then go on with each other's claims.
import { setTimeout as sleep } from "node:timers/promises";
import type { OperationView } from "../../api/views.ts";
import { ENDED_STATES } from "../../api/vocabulary.ts";
import { claimHandoff } from "../../client/claim-handoff.ts";
import { ClaimTokens } from "../../client/claim-tokens.ts";
import { inReceivingSpan } from "../../client/tracing.ts";
import { waitFor } from "../../client/waiting.ts";
import { describeState } from "../../mcp/plan.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { type HeldWork, heldWork } from "../held.ts";
import { advance, isFatal, needsTending, type Rest } from "./advance.ts";
import { mayTakeWork } from "./failing.ts";
import { forgetClaim, lockClaim, notedKeys, readNotes } from "./notes.ts";
import type { Worker } from "./worker.ts";

/** How soon news of held work is noticed, while the worker waits for new work too. */
const ROUND_MS = 2 * SECOND;
const IDLE_ROUND_MS = 45 * SECOND;

const keyOf = ({ operation }: HeldWork) => operation.operation_id;

const ticketOf = ({ client, folder }: Worker, key: string) =>
  new ClaimTokens(client.identity).withoutCheckout(key, folder);

/** Only what was claimed in this very folder, and not in one above it. */
const ownWork = (worker: Worker) => heldWork(worker.client, (key) => ticketOf(worker, key)?.token);

async function claimNext(worker: Worker, timeoutMs: number): Promise<HeldWork | undefined> {
  const { client, folder, signal } = worker;
  const answer = await claimHandoff(client, { folder, signal, timeoutMs });
  if (answer.decision === "REJECT") return undefined;
  worker.log(`${answer.key}: claimed`);
  return { operation: await client.call("show", { key: answer.key }), token: answer.claim.token };
}

async function advanceHeld(worker: Worker, { operation, token }: HeldWork): Promise<Rest> {
  const key = operation.operation_id;
  const rest = await inReceivingSpan(worker.client, operation, () => advance(worker, key, token));
  const ticket = rest === "lost" ? ticketOf(worker, key) : undefined;
  if (ticket?.token === token) ticket.discard();
  return rest;
}

/** Goes on until the work has ended or needs a person. */
async function seeThrough(worker: Worker, job: HeldWork): Promise<void> {
  const { signal } = worker;
  for (;;) {
    const rest = await advanceHeld(worker, job);
    if (rest === "waiting") await waitFor(worker.client, keyOf(job), { claimToken: job.token, signal });
    else if (rest !== "backing off") return;
    while (rest === "backing off" && !needsTending(worker, job.operation))
      await sleep(SECOND / 4, undefined, { signal });
  }
}

/** Sees one handoff to its end, or to where it needs a person: one that this folder holds, else the next. */
export async function workOnce(worker: Worker): Promise<OperationView> {
  for (;;) {
    const held = await ownWork(worker);
    const isFailing = (job: HeldWork) => readNotes(worker.folder, keyOf(job))?.failing !== undefined;
    const isStalled = (job: HeldWork) =>
      job.operation.state === "uncertain" || (job.operation.question !== undefined && !isFailing(job));
    for (const candidate of [...held.filter((job) => !isStalled(job)), undefined]) {
      const job = candidate ?? (await claimNext(worker, Number.POSITIVE_INFINITY));
      const unlock = job && lockClaim(worker.folder, keyOf(job));
      if (!job || !unlock) continue;
      try {
        if (candidate && (await advanceHeld(worker, job)) === "lost") continue;
        await seeThrough(worker, job);
        const operation = await worker.client.call("show", { key: keyOf(job) });
        if (worker.tidies && operation.state === "verified") forgetClaim(worker.folder, keyOf(job));
        return operation;
      } finally {
        unlock();
      }
    }
  }
}

/** Runs up to `parallel` commands at a time, and takes new work while earlier work waits for review. */
class Shift {
  readonly #worker: Worker;
  readonly #running = new Map<string, Promise<void>>();
  /** Held at the last look, so that an ending is noticed. */
  readonly #known: Set<string>;
  /** How each claim stood before its last turn. A turn that changed nothing is not repeated. */
  readonly #tended = new Map<string, string>();
  readonly #fatal = new AbortController();
  #complaint: string | undefined;

  constructor(worker: Worker) {
    const signal = AbortSignal.any([worker.signal, this.#fatal.signal]);
    // It inherits, since the worker's client may be replaced.
    this.#worker = Object.create(worker, { signal: { value: signal } });
    this.#known = new Set(worker.tidies ? notedKeys(worker.folder) : []);
  }

  async #tolerating(step: () => Promise<unknown>): Promise<void> {
    const { signal, log } = this.#worker;
    try {
      await step();
    } catch (error) {
      if (isFatal(error)) this.#fatal.abort(error);
      if (signal.aborted) return;
      if (this.#complaint !== messageOf(error)) log(`${messageOf(error)}; trying again`);
      this.#complaint = messageOf(error);
      await sleep(ROUND_MS, undefined, { signal }).catch(() => {});
    }
  }

  #begin(job: HeldWork): void {
    const key = keyOf(job);
    const standing = JSON.stringify([job.operation, readNotes(this.#worker.folder, key)]);
    const unlock = standing !== this.#tended.get(key) && lockClaim(this.#worker.folder, key);
    if (!unlock) return;
    this.#known.add(key);
    const tend = () => advanceHeld(this.#worker, job).then(() => this.#tended.set(key, standing));
    const turn = this.#tolerating(tend).finally(() => {
      unlock();
      this.#running.delete(key);
    });
    this.#running.set(key, turn);
  }

  async #noticeEnd(key: string): Promise<void> {
    const { client, folder, tidies, log } = this.#worker;
    const unlock = lockClaim(folder, key);
    if (!unlock) return;
    try {
      this.#known.delete(key);
      this.#tended.delete(key);
      const job = {
        operation: await client.call("show", { key }),
        token: ticketOf(this.#worker, key)?.token,
      };
      const { operation, token } = job;
      if (!ENDED_STATES.includes(operation.state)) return;
      if (token && readNotes(folder, key)?.account) await advanceHeld(this.#worker, { operation, token });
      log(describeState(operation));
      if (tidies && operation.state === "verified") forgetClaim(folder, key);
    } finally {
      unlock();
    }
  }

  async #round(): Promise<void> {
    const worker = this.#worker;
    const hasRoom = () => this.#running.size < worker.parallel;
    const held = await ownWork(worker);
    const keys = new Set(held.map(keyOf));
    for (const key of [...this.#known].filter((known) => !keys.has(known))) await this.#noticeEnd(key);
    for (const job of held) {
      this.#known.add(keyOf(job));
      if (hasRoom() && !this.#running.has(keyOf(job)) && needsTending(worker, job.operation))
        this.#begin(job);
    }
    const failing = held
      .filter(({ operation }) => operation.state !== "uncertain")
      .flatMap((job) => readNotes(worker.folder, keyOf(job))?.failing ?? []);
    if (hasRoom() && mayTakeWork(failing, this.#running.size)) {
      const job = await claimNext(worker, held.length > 0 ? ROUND_MS : IDLE_ROUND_MS);
      if (job) this.#begin(job);
      return;
    }
    const woken = new AbortController();
    const pause = sleep(ROUND_MS, undefined, { signal: AbortSignal.any([woken.signal, worker.signal]) });
    await Promise.race([pause, ...this.#running.values()]).finally(() => woken.abort());
  }

  async work(): Promise<never> {
    const { signal, client, log } = this.#worker;
    await client.call("whoami", {});
    log(`waiting for work as ${client.identity.name}`);
    while (!signal.aborted) await this.#tolerating(() => this.#round());
    await Promise.all(this.#running.values());
    throw signal.reason;
  }
}

/** It ends only by its signal, or by a fault that no try can mend. */
export const workForever = (worker: Worker) => new Shift(worker).work();
