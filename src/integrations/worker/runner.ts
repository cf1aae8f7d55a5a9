// The process that does all that is done in a claim's folder: the command, the worker's git and its hooks. The folder
// is the agent's, so behind a wall this runs inside, with no more rights than the agent. It ends when its input does.
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Brief } from "../../api/views.ts";
import { Client } from "../../client/client.ts";
import { saveFiles } from "../../client/files.ts";
import { tryGit, withBoundedGit } from "../../client/git.ts";
import { filesFolderOf, openWorkFolder } from "../../mcp/workplace.ts";
import { writeJson } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { lockFile } from "../../store/file-lock.ts";
import { hasAdvanced } from "../progress.ts";
import { forWorkersGit } from "./environment.ts";
import { commit, handIn } from "./hand-in.ts";
import type { AnswerTo, FromRunner, Orders, RunnerSetup } from "./orders.ts";
import { remoteOf } from "./prompt.ts";
import { runCommand } from "./run.ts";

type Handlers = { [N in keyof Orders]: (order: Orders[N]) => Promise<AnswerTo<N>> };

const ended = new AbortController();
const tell = (message: FromRunner) => void process.stdout.write(`${JSON.stringify(message)}\n`);

function end(): never {
  ended.abort();
  process.exit(0);
}

function handlersFor(setup: RunnerSetup): Handlers {
  const { dir, folder, token, isWalled } = setup;
  const { WAYBILL_URL: url, WAYBILL_IDENTITY: identityFile = "" } = process.env;
  const client = new Client(setup.identity, { url });
  if (isWalled) writeJson(identityFile, setup.identity, { replace: true });
  let stopping = new AbortController();

  async function refresh(brief: Brief): Promise<void> {
    if (!isWalled) return void (await openWorkFolder(client, folder, brief, token));
    // The config is read-only here, and the wall's variables carry the token and the broker's address.
    await saveFiles(client, brief.key, brief.files, filesFolderOf(dir), { replace: true });
    const fetched =
      remoteOf(brief) !== undefined &&
      (await tryGit(dir, ["fetch", "--quiet", "--prune", "--no-auto-gc", "origin"]));
    if (fetched && !fetched.isOk)
      throw new WaybillError("git_failed", `git fetch failed: ${fetched.stderr.trim()}`);
  }

  return {
    refresh: ({ brief }) => refresh(brief).then(() => ({})),
    run({ prompt }) {
      stopping = new AbortController();
      return runCommand(setup, prompt, { stop: stopping.signal, kill: ended.signal, tell });
    },
    async stop() {
      stopping.abort();
      return {};
    },
    look: async () => ({ hasAdvanced: await hasAdvanced(dir) }),
    commit: ({ brief }) => commit(setup, brief),
    handIn: (order) => handIn(client, setup, order),
  };
}

async function main(): Promise<void> {
  process.stdout.on("error", end);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, end);
  process.on("exit", () => ended.abort());
  const input = createInterface({ input: process.stdin });
  const lines = input[Symbol.asyncIterator]();
  void once(input, "close").then(end);
  const setup: RunnerSetup = JSON.parse((await lines.next()).value);
  // The runner of a worker that was killed a moment ago has its command ended before it lets go of this.
  const unlock = lockFile(join(setup.dir, ".git", "waybill-runner.lock"), 20 * SECOND);
  const handlers = handlersFor(setup);
  const bounds = {
    timeoutMs: setup.gitTimeoutMs,
    signal: ended.signal,
    env: forWorkersGit(process.env, setup.dir),
  };
  for await (const line of lines) {
    const { id, name, order } = JSON.parse(line);
    withBoundedGit<unknown>(bounds, () => handlers[name as keyof Orders](order)).then(
      (answer) => tell({ id, answer }),
      (error) => {
        const code = error instanceof WaybillError ? error.code : "runner_failed";
        tell({ id, error: { code, message: messageOf(error).slice(0, 16_000) } });
      },
    );
  }
  unlock();
}

main().catch((error) => {
  process.stderr.write(`${messageOf(error)}\n`);
  process.exit(1);
});
