import { Option } from "commander";
import { WaybillError } from "../../protocol/errors.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, type HomeOptions } from "../home-option.ts";
import { type OutputOptions, say } from "../output.ts";
import { homeFlagFor } from "../run/notices.ts";
import { announce, runningBrokers } from "../run/running.ts";

interface ServeFlags extends HomeOptions, OutputOptions {
  host?: string;
  port?: number;
  behindProxy?: boolean;
  detach?: boolean;
}

/** The port is most often taken by the broker that `waybill run` started. */
function explain(error: unknown, home: string): never {
  const [other] = error instanceof WaybillError && error.code === "listen_failed" ? runningBrokers(home) : [];
  if (!other) throw error;
  const message = `this home's broker listens on ${other.url} already; waybill stop${homeFlagFor(home)} ends it, or choose another --port`;
  throw new WaybillError("listen_failed", message, { cause: error });
}

async function serve(options: ServeFlags): Promise<void> {
  if (options.detach) return (await import("../run/detach.ts")).detachBroker(options.home);
  const { startServer } = await import("../../server/start.ts");
  const { setFlagsFromString } = await import("node:v8");
  // Undici parses HTTP in WebAssembly, and optimising that takes 35 MB for no gain that a broker can feel.
  setFlagsFromString("--liftoff-only");
  // On a large machine V8 would let garbage pile up to four times what is live before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  // Mirrors, checkpoints and journals are then private from the moment that they exist.
  process.umask(0o077);
  const signalled = new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
  const server = await startServer(options).catch((error) => explain(error, options.home));
  const { closeTokensOfEndedRuns } = await import("../run/run-tokens.ts");
  const { closeEndedRun } = await import("../../broker/identity/runs.ts");
  const endWatch = await closeTokensOfEndedRuns(options.home, (digest) =>
    closeEndedRun(server.broker, digest),
  );
  announce(options.home, server.url);
  say(options.json ? JSON.stringify({ url: server.url }) : `listening on ${server.url}`);
  await signalled;
  endWatch();
  await server.stop();
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "run the broker",
  examples: ["waybill serve --home H --port 7420"],
  define(command) {
    addHomeOption(command)
      .option(
        "--port <number>",
        "the port to listen on; 0 picks a free one (default: 7420)",
        wholeNumber(0, 65_535),
      )
      .option(
        "--host <address>",
        "the address to listen on; any but loopback needs TLS or --behind-proxy (default: 127.0.0.1)",
      )
      .option("--behind-proxy", "declare that a proxy in front of the broker provides TLS")
      // How the other commands start it in the background.
      .addOption(new Option("--detach").hideHelp())
      .action(serve);
  },
};
