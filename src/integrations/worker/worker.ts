import type { Client } from "../../client/client.ts";
import type { AgentName } from "./agents.ts";

/** What a worker's walls have in common. */
export interface WorkerWall {
  hidden: string[];
  allowedHostsFile: string;
  /** What `waybill allow` needs in order to find that file. */
  allowFlags: string;
}

export interface Worker {
  /** It is replaced if the broker moves. */
  client: Client;
  identityFile: string;
  folder: string;
  /** The folder is out of the person's sight, so what is verified is removed from it. */
  tidies: boolean;
  command: [string, ...string[]];
  /** Present if the command is a known agent's, with the flags that make it report in JSON. */
  agent: AgentName | undefined;
  wall: WorkerWall | undefined;
  /** The person's files that the command can read behind the wall. */
  shown: string[];
  /** Behind a wall, what is added to the wall's own variables. With none, the command's whole environment. */
  env: Record<string, string>;
  parallel: number;
  maxRuns: number;
  lookEveryMs: number;
  timeoutMs: number | undefined;
  gitTimeoutMs: number;
  signal: AbortSignal;
  log(line: string): void;
  /** A line of the command's output. */
  echo(key: string, line: string): void;
}

export interface WorkerJob {
  key: string;
  token: string;
  dir: string;
}
