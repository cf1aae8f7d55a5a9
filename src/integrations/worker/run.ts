// One run of the command, in the runner.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { headOf } from "../../client/work-tree.ts";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { signalGroup } from "../../wall/processes.ts";
import { contentOf, hasAdvanced } from "../progress.ts";
import type { AnswerTo, FromRunner, RunnerSetup } from "./orders.ts";
import { promptFileOf } from "./prompt.ts";
import { onLines, Transcript } from "./transcript.ts";

export const GRACE_MS = 5 * SECOND;
/** A plain command that fails later than this may have spent much, so it is not tried without end. */
const AT_ONCE_MS = MINUTE;

export interface RunControl {
  /** Asks the command to end, and then ends it. */
  stop: AbortSignal;
  /** Ends it at once. */
  kill: AbortSignal;
  tell(message: FromRunner): void;
}

function secretsOf({ token, identity }: RunnerSetup): string[] {
  const keys = Object.entries(process.env).filter(([name]) =>
    /(API_?KEY|TOKEN|SECRET|PASSWORD)$/i.test(name),
  );
  return [identity.token, token, ...keys.map(([, value = ""]) => value)].filter(({ length }) => length >= 12);
}

/** Runs the command with the prompt on its standard input. Nothing that it started outlasts it. */
export async function runCommand(
  setup: RunnerSetup,
  prompt: string,
  { stop, kill, tell }: RunControl,
): Promise<AnswerTo<"run">> {
  const { dir, agent, command } = setup;
  const promptFile = promptFileOf(dir);
  rmSync(promptFile, { force: true, recursive: true });
  writeFileSync(promptFile, prompt);
  // A work tree that git cannot read is for the command to mend.
  const content = () => contentOf(dir).catch(() => undefined);
  const before = await content();
  if (before) await hasAdvanced(dir, before).catch(() => {});
  kill.throwIfAborted();

  const [program, ...args] = command;
  const input = openSync(promptFile, "r");
  const startedAt = performance.now();
  const child = spawn(program, args, {
    cwd: dir,
    env: { ...process.env, WAYBILL_PROMPT_FILE: promptFile },
    stdio: [input, "pipe", "pipe"],
    // A group of its own, so that what it starts ends with it.
    detached: true,
  });
  closeSync(input);
  const killAll = () => signalGroup(child, "SIGKILL");
  kill.addEventListener("abort", killAll);
  tell({ group: child.pid ?? 0 });
  const transcript = new Transcript(agent, secretsOf(setup), (log) => tell({ log }));
  const streams = (["stdout", "stderr"] as const).map((name) => {
    const stream = child[name] as Readable;
    onLines(stream, (line) => transcript.read(name, line));
    return { stream, closed: once(stream, "close").catch(() => {}) };
  });
  const exit = once(child, "exit").catch((cause) => {
    throw new WaybillError("command_failed", `cannot run ${program}: ${causeOf(cause)}`, { cause });
  });
  await Promise.race([exit, stop.aborted || once(stop, "abort")]);
  signalGroup(child, "SIGTERM");
  await Promise.race([exit, sleep(GRACE_MS)]);
  killAll();
  const [code, killedBy] = await exit;
  kill.removeEventListener("abort", killAll);
  tell({ group: 0 });
  const wasQuick = performance.now() - startedAt < AT_ONCE_MS;
  // Something that has left the group may hold the output open.
  const closed = Promise.all(streams.map((each) => each.closed));
  await Promise.race([closed, sleep(SECOND)]);
  for (const { stream } of streams) stream.destroy();
  await closed;

  const { words, error, usage, hasWorked, hasFailed, wasSilent, deniedTools } = transcript;
  const isUnchanged = async () => (await content()) === before;
  // Agents exit with 0 after some errors, which must not pass for a finding that nothing needs changing.
  const flaw = hasFailed
    ? "an error"
    : wasSilent && (await isUnchanged()) && "no answer from the agent's model";
  const ending = code === 0 ? flaw : (killedBy ?? `exit code ${code}`);
  const wasIdle = Boolean(ending) && (agent ? !hasWorked : wasQuick) && (await isUnchanged());
  const head = await headOf(dir).catch(() => undefined);
  return {
    fault: ending ? `The run ended with ${ending}.` : undefined,
    error,
    words,
    usage,
    wasIdle,
    head,
    deniedTools,
  };
}
