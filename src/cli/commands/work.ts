import { constants } from "node:os";
import type { Command } from "commander";
import type { Worker } from "../../integrations/worker/worker.ts";
import { SECOND } from "../../protocol/time.ts";
import { collect, secondsArgument, wholeNumber } from "../arguments.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, connect } from "../connect.ts";
import { addHomeOption } from "../home-option.ts";
import { finish } from "../output.ts";
import { wakeBroker } from "../run/background.ts";
import type { WorkOptions } from "../work/set-up.ts";

const BROKER_LOOK_MS = 2 * SECOND;

/** Nobody is there to start a background broker that has died. Whoever starts it again may move it to another port. */
function keepAwake(worker: Worker, options: WorkOptions): void {
  setInterval(() => {
    try {
      wakeBroker(worker.client.identity.broker);
      const client = connect({ ...options, as: worker.identityFile }, "agent");
      if (client.url !== worker.client.url) worker.client = client;
    } catch {
      // The next call says that the broker is out of reach.
    }
  }, BROKER_LOOK_MS).unref();
}

async function work(command: Worker["command"], options: WorkOptions, given: Command): Promise<void> {
  const { proveWall, workerFor } = await import("../work/set-up.ts");
  const { describeState } = await import("../../mcp/plan.ts");
  const { workForever, workOnce } = await import("../../integrations/worker/work.ts");
  const stop = new AbortController();
  const worker = workerFor(command, options, given.getOptionValueSource("home") === "cli", stop.signal);
  if (!options.once) await proveWall(worker);
  // A night's work must not end with the terminal that it was started from.
  process.stderr.on("error", () => {});
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(name, () => stop.abort(name));
  keepAwake(worker, options);
  try {
    const operation = await (options.once ? workOnce : workForever)(worker);
    const exitCode = operation.state === "verified" ? EXIT.done : EXIT.refused;
    finish(options, operation, () => describeState(operation), exitCode);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    worker.log("stopped; it resumes its claims when it is started again in the same way");
    if (options.once) process.exitCode = 128 + constants.signals[stop.signal.reason as NodeJS.Signals];
  }
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "run an agent on each piece of work that is sent, unattended and sandboxed",
  examples: ["waybill work claude", "waybill work --parallel 3 codex", "waybill work --once -- ./agent.sh"],
  define(command) {
    addHomeOption(command)
      .argument(
        "<command...>",
        "claude, codex or opencode, or a command that takes the task on its standard input",
      )
      .passThroughOptions()
      .option(
        "--parallel <n>",
        "how many handoffs to work on at once, each in a sandbox of its own",
        wholeNumber(1, 64),
        1,
      )
      .option("--once", "work on one handoff until it ends, and exit with 0 if it is verified")
      .option(
        "--dir <dir>",
        "where clones are made (default: Waybill's state folder, or for a command, here)",
      )
      .option("--env <name>", "pass this environment variable to the agent; can be repeated", collect)
      .option(
        "--read <path>",
        "a file or folder of yours that the agent may read from its sandbox; can be repeated",
        collect,
      )
      .option(
        "--runs <n>",
        "how many times to run the agent on one handoff before asking its sender",
        wholeNumber(1, 100),
        3,
      )
      .option(
        "--timeout <duration>",
        "stop a run that takes longer (default: 2h, or for a command, none)",
        secondsArgument,
      )
      .option("--look-every <duration>", "how often to look for progress (default: 30s)", secondsArgument)
      .option("--no-wall", "use no sandbox, for an agent that has an OS user or a container of its own");
    addBrokerOptions(command).action(work);
  },
};
