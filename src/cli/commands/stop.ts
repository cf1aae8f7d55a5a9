import { setTimeout as sleep } from "node:timers/promises";
import { Home } from "../../broker/home/home.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions } from "../output.ts";
import { unwantBroker } from "../run/background.ts";
import { oneAtATime } from "../run/lock.ts";
import { refuseInsideWall } from "../run/places.ts";
import { isRunning, type RunningBroker, runningBrokers } from "../run/running.ts";

/** Longer than a broker waits for the requests that are under way. */
const PATIENCE_MS = 60_000;

/** A broker that is killed loses nothing that it has answered. */
async function end(broker: RunningBroker): Promise<number> {
  process.kill(broker.pid, "SIGTERM");
  for (const deadline = Date.now() + PATIENCE_MS; isRunning(broker); await sleep(20))
    if (Date.now() > deadline) process.kill(broker.pid, "SIGKILL");
  return broker.pid;
}

async function stop(options: HomeOptions & OutputOptions): Promise<void> {
  refuseInsideWall("stop");
  if (process.platform !== "linux")
    throw new WaybillError("bad_option", "waybill stop needs Linux; here, end waybill serve with Ctrl-C");
  const home = new Home(options.home);
  unwantBroker(home.settings.broker);
  // In turn with a start that is under way, whose broker has not been announced yet.
  const stopped = await oneAtATime("start", home.dir, () => Promise.all(runningBrokers(home.dir).map(end)));
  finish(
    options,
    { stopped },
    () =>
      `${stopped.length > 0 ? "Stopped the broker" : "The broker was not running"}. It stays stopped until waybill run or waybill serve.`,
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "stop the broker, until the next waybill run or waybill serve",
  examples: ["waybill stop"],
  define(command) {
    addHomeOption(command).action(stop);
  },
};
