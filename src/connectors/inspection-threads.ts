// Work whose time an agent's input decides runs here, on threads that can be stopped.
import { Thread } from "../node/thread.ts";
import { Overdue, ThreadPool } from "../node/thread-pool.ts";
import { MINUTE, SECOND } from "../protocol/time.ts";
import type { InspectionJob, Tasks } from "./inspection-worker.ts";
import { refuseEffect } from "./request.ts";

const HEAP = { maxYoungGenerationSizeMb: 2, maxOldGenerationSizeMb: 96 };

const pool = new ThreadPool<InspectionJob>(() => new Thread("inspection-worker", HEAP), {
  runMs: 10 * SECOND,
  waitMs: MINUTE,
});

export const tooSlow = (work: string, limitMs: number) =>
  refuseEffect("time_limit_exceeded", `${work} took over ${limitMs / SECOND} s, the limit`);

/** `work` names the task in a refusal. */
export async function inspectAside<Task extends keyof Tasks>(
  agent: string | undefined,
  work: string,
  task: Task,
  input: Parameters<Tasks[Task]>[0],
): Promise<Awaited<ReturnType<Tasks[Task]>>> {
  try {
    return (await pool.run(agent ?? "", { task, input })) as Awaited<ReturnType<Tasks[Task]>>;
  } catch (error) {
    if (!(error instanceof Overdue)) throw error;
    throw tooSlow(error.hasStarted ? work : `waiting for a turn at ${work}`, error.limitMs);
  }
}

let isPrepared = false;

/** Loads and compiles the rules before the first push needs them. That push will report any fault. */
export function prepareToScan(): void {
  if (isPrepared) return;
  isPrepared = true;
  const sample = { path: "sample", encoding: "utf-8" as const, bytes: new Uint8Array([10]), overlap: 0 };
  pool.run("", { task: "findSecrets", input: [sample, sample] }).catch(() => {});
}
