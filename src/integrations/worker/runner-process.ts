// A claim's runner, from the worker's side. Nothing else of the worker touches a folder that the agent has been in.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { handoffTokenFor } from "../../api/handoff-token.ts";
import type { Brief } from "../../api/views.ts";
import { gitUrl } from "../../client/checkout.ts";
import type { ClientIdentity } from "../../client/client.ts";
import { withBoundedGit } from "../../client/git.ts";
import { openWorkFolder, WORK_FOLDER } from "../../mcp/workplace.ts";
import { builtinCrypto, generateKey } from "../../node/crypto.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseWith } from "../../protocol/schema.ts";
import { HOUR, SECOND } from "../../protocol/time.ts";
import type { Pipes } from "../../wall/options.ts";
import { shellWord } from "../../wall/paths.ts";
import { signalGroup } from "../../wall/processes.ts";
import { waybillFolder } from "../../wall/programs.ts";
import { forFirstClone } from "./environment.ts";
import { ANSWERS, type AnswerTo, fromRunnerSchema, type Orders, type RunnerSetup } from "./orders.ts";
import { remoteOf, WORKER_BRIEFING } from "./prompt.ts";
import { onLines } from "./transcript.ts";
import type { Worker, WorkerJob, WorkerWall } from "./worker.ts";

/** An order other than a run is several calls of git, each with its own limit. */
const GIT_CALLS_IN_AN_ORDER = 4;
/** These end the worker. */
export const FATAL_CODES = ["unauthorized", "wall_unavailable"];
const IDENTITY_INSIDE = "/tmp/.waybill/identity.json";

const RUNNER = [process.execPath, join(waybillFolder(), "dist/bin/worker/runner.cjs")] as const;

/** Holds the wall's caches for a claim. It is made before the agent first enters the claim's folder. */
export const wallFolderOf = (dir: string) => `${dir}.wall`;

const runnerFault = (message: string) => new WaybillError("runner_failed", message);

/** An identity that opens one claim. An identity file must have a key, so it has one that no broker knows. */
function identityFor({ name, role, url, broker, token }: ClientIdentity, job: WorkerJob): ClientIdentity {
  const { sha256 } = builtinCrypto;
  const handoffToken = handoffTokenFor({ key: job.key, claimToken: job.token }, sha256(token), sha256);
  return { name, role, url, broker, token: handoffToken, key: generateKey(name) };
}

/** What happens to one claim must not end the worker, which finds out by itself if its own token is refused. */
const errorOfRunner = ({ code, message }: { code: string; message: string }) =>
  FATAL_CODES.includes(code) ? runnerFault(message) : new WaybillError(code, message);

/** The first clone needs a config that can be written, so it is made outside the wall. No hook runs in it. */
async function cloneOnce(worker: Worker, { key, token, dir }: WorkerJob, brief: Brief): Promise<boolean> {
  if (lstatSync(dir, { throwIfNoEntry: false })?.isSymbolicLink())
    throw runnerFault(`${dir} is a link; remove it`);
  if (existsSync(dir) && existsSync(wallFolderOf(dir))) {
    if (worker.wall) return false;
    throw runnerFault(`an agent has worked in ${dir} behind a wall, so it is not entered without one`);
  }
  const isNew = !existsSync(dir);
  const bounds = {
    timeoutMs: Math.max(HOUR, worker.gitTimeoutMs),
    signal: worker.signal,
    env: forFirstClone(process.env, dir),
  };
  await withBoundedGit(bounds, () =>
    openWorkFolder(worker.client, worker.folder, brief, token, (line) => worker.log(`${key}: ${line}`)),
  );
  // It came from the user's template, and would hide files as their global ignores do.
  if (isNew) rmSync(join(dir, ".git", "info", "exclude"), { force: true });
  if (worker.wall) mkdirSync(wallFolderOf(dir), { recursive: true, mode: 0o700 });
  return true;
}

export class Runner {
  /** What the wall kept out of reach, known once the runner has ended. */
  readonly blockedHosts: string[] = [];
  readonly #worker: Worker;
  readonly #job: WorkerJob;
  readonly #awaited = new Map<number, (answer: unknown, error?: unknown) => void>();
  readonly #ended: Promise<unknown>;
  #pipes: Pipes | undefined;
  #hasPipes = () => {};
  #orders = 0;
  #group = 0;
  #complaint = "";

  private constructor(worker: Worker, job: WorkerJob, brief: Brief) {
    this.#worker = worker;
    this.#job = job;
    const ending = worker.wall ? this.#behind(worker.wall, brief) : this.#plainly();
    this.#ended = ending.then(
      (code) => runnerFault(`the worker's runner ended with code ${code}${this.#complaint}`),
      (error) => error,
    );
  }

  static async start(worker: Worker, job: WorkerJob, brief: Brief): Promise<Runner> {
    const isFresh = await cloneOnce(worker, job, brief);
    const runner = new Runner(worker, job, brief);
    try {
      if (!runner.#pipes) {
        const piped = new Promise<void>((resolve) => {
          runner.#hasPipes = resolve;
        });
        await Promise.race([piped, runner.#ended.then((error) => Promise.reject(error))]);
      }
      if (!isFresh) await runner.order("refresh", { brief });
      return runner;
    } catch (error) {
      await runner.close();
      throw error;
    }
  }

  get #variables(): Record<string, string> {
    const { key, token } = this.#job;
    return { ...this.#worker.env, WAYBILL_KEY: key, WAYBILL_CLAIM_TOKEN: token };
  }

  async #plainly(): Promise<unknown> {
    const { client, identityFile } = this.#worker;
    const env = { ...this.#variables, WAYBILL_IDENTITY: identityFile, WAYBILL_URL: client.url };
    const child = spawn(RUNNER[0], [RUNNER[1]], { env, detached: true });
    const { stdin, stdout, stderr } = child;
    this.#connect({ stdin, stdout, stderr, kill: () => signalGroup(child, "SIGKILL") });
    const [code, signal] = await once(child, "close");
    // A runner that was killed could not end its command.
    if (this.#group > 1) signalGroup({ pid: this.#group }, "SIGKILL");
    return code ?? signal;
  }

  async #behind({ hidden, allowedHostsFile, allowFlags }: WorkerWall, brief: Brief): Promise<number> {
    const { client, folder, command, shown, log } = this.#worker;
    const { key, token, dir } = this.#job;
    const { runBehindWall } = await import("../../wall/index.ts");
    const { exitCode, blockedHosts } = await runBehindWall({
      checkout: dir,
      hidden: [...hidden, join(folder, WORK_FOLDER)],
      allowedHostsFile,
      stateDir: wallFolderOf(dir),
      broker: {
        url: client.url,
        token,
        gitUrl: gitUrl(client.url, key, String(remoteOf(brief))),
        originUrls: [],
      },
      extraVariables: { ...this.#variables, WAYBILL_IDENTITY: IDENTITY_INSIDE },
      command: RUNNER,
      agent: command[0],
      briefing: WORKER_BRIEFING,
      shown,
      onPipes: (pipes) => this.#connect(pipes),
    });
    for (const host of blockedHosts)
      log(`${key}: blocked ${host}. To allow it: waybill allow ${shellWord(host)}${allowFlags}`);
    this.blockedHosts.push(...blockedHosts);
    return exitCode;
  }

  #connect(pipes: Pipes): void {
    const { client, folder, command, agent, gitTimeoutMs, wall } = this.#worker;
    const identity = wall ? identityFor(client.identity, this.#job) : client.identity;
    const setup: RunnerSetup = {
      ...this.#job,
      ...{ identity, folder, command, agent, gitTimeoutMs, isWalled: wall !== undefined },
    };
    pipes.stdin.on("error", () => {}).write(`${JSON.stringify(setup)}\n`);
    onLines(pipes.stdout, (line) => this.#hear(line));
    onLines(pipes.stderr, (line) => {
      this.#complaint = `${this.#complaint}; ${line}`.slice(-2000);
    });
    this.#pipes = pipes;
    this.#hasPipes();
  }

  #hear(line: string): void {
    try {
      const message = parseWith(fromRunnerSchema, JSON.parse(line), runnerFault);
      if ("log" in message) this.#worker.echo(this.#job.key, message.log);
      else if ("group" in message) this.#group = message.group;
      else if ("error" in message) this.#awaited.get(message.id)?.(undefined, errorOfRunner(message.error));
      else this.#awaited.get(message.id)?.(message.answer);
    } catch {
      this.#complaint = "; it wrote something that is no answer";
      this.#pipes?.kill();
    }
  }

  /** Only a run and its stop outlast the worker's signal, so that the command can end in good order. */
  async order<N extends keyof Orders>(name: N, order: Orders[N]): Promise<AnswerTo<N>> {
    const { signal, gitTimeoutMs } = this.#worker;
    const id = ++this.#orders;
    const answered = new AbortController();
    const answer = new Promise((resolve, reject) =>
      this.#awaited.set(id, (value, error) => (error ? reject(error) : resolve(value))),
    );
    this.#pipes?.stdin.write(`${JSON.stringify({ id, name, order })}\n`);
    const failures = [this.#ended];
    if (name !== "run" && name !== "stop") {
      const patience = { signal: AbortSignal.any([answered.signal, signal]) };
      const silence = runnerFault(`the worker's runner gave no answer to "${name}"`);
      failures.push(sleep(Math.min(GIT_CALLS_IN_AN_ORDER * gitTimeoutMs, 2 ** 31 - 1), silence, patience));
    }
    try {
      const value = await Promise.race([
        answer,
        Promise.race(failures).then((error) => Promise.reject(error)),
      ]);
      return parseWith<unknown>(ANSWERS[name], value, runnerFault) as AnswerTo<N>;
    } finally {
      answered.abort();
      this.#awaited.delete(id);
    }
  }

  /** Ends it, and all that it started. */
  async close(): Promise<void> {
    this.#pipes?.stdin.end();
    const overdue = setTimeout(() => this.#pipes?.kill(), 3 * SECOND);
    await this.#ended;
    clearTimeout(overdue);
  }
}
