import { answerJobs } from "../node/thread.ts";
import type { SchemaJob } from "./http/body-schema.ts";
import type { Scanned } from "./secrets/find.ts";
import type { TextWindow } from "./secrets/windows.ts";

/** Each loads its own libraries, so a broker pays only for the kind of work that it does. */
const TASKS = {
  async findSecrets(windows: TextWindow[]): Promise<Scanned[]> {
    const { findSecrets } = await import("./secrets/find.ts");
    const scanned: Scanned[] = [];
    for (const window of windows) scanned.push(await findSecrets(window));
    return scanned;
  },
  async schemaFault(job: SchemaJob): Promise<string | undefined> {
    return (await import("./http/body-schema.ts")).schemaFault(job);
  },
  async schemaDefect(schema: string): Promise<string | undefined> {
    return (await import("./http/body-schema.ts")).schemaDefect(schema);
  },
};

export type Tasks = typeof TASKS;

export interface InspectionJob {
  task: keyof Tasks;
  input: unknown;
}

answerJobs(({ task, input }: InspectionJob) => TASKS[task](input as never));
