// `waybill serve --detach`: starts a broker that outlives this process and its terminal, and waits until it listens.
import { spawn } from "node:child_process";
import { existsSync, fstatSync, openSync, readFileSync, realpathSync, renameSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Home } from "../../broker/home/home.ts";
import { writeJson } from "../../node/files.ts";
import { readIdentity } from "../../node/identity.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { oneAtATime } from "./lock.ts";
import { anyPortMarkIn, identityFilesFor } from "./places.ts";
import { freePort, isFree, urlAt } from "./port.ts";
import { runningBrokers } from "./running.ts";

const PATIENCE_MS = 120_000;
const LONGEST_LOG_BYTES = 16 * 2 ** 20;

/** Another program may have taken the port since the broker last ran. */
async function moveIfPortIsTaken(home: Home): Promise<void> {
  const { port: old, broker } = home.settings;
  if (!old || !existsSync(anyPortMarkIn(home.dir)) || (await isFree(old))) return;
  const port = await freePort();
  for (const file of identityFilesFor(home.dir)) {
    const identity = readIdentity(file);
    if (identity.broker === broker)
      writeJson(realpathSync(file), { ...identity, url: urlAt(port) }, { replace: true });
  }
  home.save({ ...home.settings, port });
}

async function start(home: Home): Promise<void> {
  if (runningBrokers(home.dir).length > 0) return;
  await moveIfPortIsTaken(home);
  const logFile = home.path("broker.log");
  if (existsSync(logFile) && statSync(logFile).size > LONGEST_LOG_BYTES) renameSync(logFile, `${logFile}.1`);
  const log = openSync(logFile, "a", 0o600);
  const earlier = fstatSync(log).size;
  const broker = spawn(process.execPath, [process.argv[1] as string, "serve", "--home", home.dir], {
    stdio: ["ignore", log, log],
    detached: true,
  });
  broker.unref();
  for (const deadline = Date.now() + PATIENCE_MS; runningBrokers(home.dir).length === 0; await sleep(10)) {
    if (broker.exitCode === null && broker.signalCode === null && Date.now() < deadline) continue;
    broker.kill("SIGKILL");
    const said = /^waybill: (.*)/m.exec(readFileSync(logFile).subarray(earlier).toString())?.[1];
    const cause = said?.replace("with --port", `as "port" in ${home.path("waybill.json")}`);
    throw new WaybillError("broker_unreachable", cause ?? `it does not listen; see ${logFile}`);
  }
}

export const detachBroker = (dir: string) => oneAtATime("start", dir, () => start(new Home(dir)));
