// What the worker and its runner say to each other, as lines of JSON on the runner's standard input and output.
// The runner is behind the wall with the agent, so the worker believes no more of it than of the agent.
import * as z from "zod/mini";
import { LONGEST_WORDS } from "../../api/accounts.ts";
import { type Brief, usageSchema } from "../../api/views.ts";
import type { ClientIdentity } from "../../client/client.ts";
import type { AgentName } from "./agents.ts";

/** The first line. It comes over a pipe, so no token is on a command line. */
export interface RunnerSetup {
  identity: ClientIdentity;
  key: string;
  token: string;
  /** The worker's folder, and the claim's under it. */
  folder: string;
  dir: string;
  command: [string, ...string[]];
  agent: AgentName | undefined;
  gitTimeoutMs: number;
  isWalled: boolean;
}

/** A commit that a person sent back, which they are not asked to read again. */
export interface DeniedCommit {
  commit: string | undefined;
  text: string;
}

export interface Orders {
  /** Fetches, and saves the task's files, in a folder that was cloned earlier. */
  refresh: { brief: Brief };
  run: { prompt: string };
  /** Ends the run, whose order is then answered. */
  stop: object;
  /** Whether the work tree holds something new. */
  look: object;
  commit: { brief: Brief };
  handIn: {
    brief: Brief;
    denial: DeniedCommit | undefined;
    deniedTools: string | undefined;
    /** To answer UNTOUCHED, and not report, if nothing has changed. */
    stopsIfUntouched: boolean;
  };
}

const text = z.string().check(z.maxLength(2 ** 16));
const commit = z.optional(z.string().check(z.regex(/^[0-9a-f]{40,64}$/)));

export const ANSWERS = {
  refresh: z.object({}),
  run: z.object({
    /** Absent if it went well. */
    fault: z.optional(text),
    error: text,
    words: z.optional(z.string().check(z.minLength(1), z.maxLength(LONGEST_WORDS))),
    usage: z.optional(usageSchema),
    /** The tools that the agent says it was not allowed to use. */
    deniedTools: z.optional(text),
    /** It left no sign of work: no change, and no answer from its model. */
    wasIdle: z.boolean(),
    head: commit,
  }),
  stop: z.object({}),
  look: z.object({ hasAdvanced: z.boolean() }),
  /** `fault` is what git or a hook said, for the agent. */
  commit: z.object({ head: commit, fault: z.optional(text) }),
  handIn: z.object({ decision: text, text, codes: z.optional(z.array(text)), head: commit }),
};

export type AnswerTo<N extends keyof Orders> = z.infer<(typeof ANSWERS)[N]>;

export const fromRunnerSchema = z.union([
  z.object({ log: text }),
  /** The command's process group, or 0 once that has ended. */
  z.object({ group: z.int().check(z.gte(0)) }),
  z.object({ id: z.int(), error: z.object({ code: text, message: text }) }),
  z.object({ id: z.int(), answer: z.unknown() }),
]);
export type FromRunner = z.infer<typeof fromRunnerSchema>;
