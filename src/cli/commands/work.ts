import { constants } from "node:os";
import { resolve } from "node:path";
import { withoutCredentials } from "../../integrations/worker/environment.ts";
import type { Worker } from "../../integrations/worker/run.ts";
import { findIdentityFile } from "../../node/identity.ts";
import { printableLines } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { collect, secondsArgument, wholeNumber } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

interface WorkFlags extends ConnectionOptions {
  once?: boolean;
  dir: string;
  env?: string[];
  runs: number;
  timeout?: number;
  lookEvery?: number;
}

/** The longest that a timer can wait. */
const LONGEST_MS = 2 ** 31 - 1;

async function work([program, ...args]: Worker["command"], options: WorkFlags): Promise<void> {
  const { requireAgent } = await import("../../mcp/local-tools.ts");
  const { describeState } = await import("../../mcp/plan.ts");
  const { workForever, workOnce } = await import("../../integrations/worker/work.ts");
  const client = requireAgent(connect(options, "agent"));
  const own = { WAYBILL_IDENTITY: resolve(findIdentityFile(options.as, ["agent"])), WAYBILL_URL: client.url };
  // The worker drops them too, since its git runs whatever hooks the command leaves in the clone.
  const env = { ...withoutCredentials(process.env, options.env ?? []), ...own };
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);

  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(name, () => stop.abort(name));
  const worker: Worker = {
    client,
    env,
    folder: resolve(options.dir),
    // The command runs in each claim's folder, and its path was written for this one.
    command: [program.includes("/") ? resolve(program) : program, ...args],
    maxRuns: options.runs,
    lookEveryMs: Math.min((options.lookEvery || 30) * SECOND, LONGEST_MS),
    timeoutMs: options.timeout && Math.min(options.timeout * SECOND, LONGEST_MS),
    signal: stop.signal,
    log: (line) => process.stderr.write(`waybill: ${printableLines(line)}\n`),
  };
  try {
    const operation = await (options.once ? workOnce : workForever)(worker);
    const exitCode = operation.state === "verified" ? EXIT.done : EXIT.refused;
    finish(options, operation, () => describeState(operation), exitCode);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    worker.log("stopped; it resumes its claims when it is started in this folder again");
    if (options.once) process.exitCode = 128 + constants.signals[stop.signal.reason as NodeJS.Signals];
  }
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "turn a command-line agent into a worker that takes handoffs",
  examples: ["waybill work --env ANTHROPIC_API_KEY -- claude -p", "waybill work --once -- ./agent.sh"],
  define(command) {
    command
      .argument("<command...>", "runs in the claim's folder, with the task on its standard input")
      .passThroughOptions()
      .option("--once", "see one handoff to its end, and exit 0 if it is verified")
      .option("--dir <dir>", "this worker's folder, under which clones are made", ".")
      .option("--env <name>", "pass this variable on, such as the model's API key; repeats", collect)
      .option("--runs <n>", "runs for one handoff, before its sender is asked", wholeNumber(1, 100), 3)
      .option("--timeout <duration>", "stop a run that takes longer", secondsArgument)
      .option("--look-every <duration>", "how often to look for progress (default: 30s)", secondsArgument);
    addBrokerOptions(command).action(work);
  },
};
