import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { WaybillError } from "../../protocol/errors.ts";

/** Below those that the system gives to outgoing connections, so that it is likely to be free after a restart too. */
const PORTS = [20_000, 30_000] as const;
const TRIES = 100;

export const urlAt = (port: number) => `http://127.0.0.1:${port}`;

export function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, "127.0.0.1");
  return once(server, "listening").then(
    () => once(server.close(), "close").then(() => true),
    () => false,
  );
}

export async function freePort(): Promise<number> {
  for (let tries = 0; tries < TRIES; tries++) {
    const port = randomInt(...PORTS);
    if (await isFree(port)) return port;
  }
  throw new WaybillError("listen_failed", `found no free port on 127.0.0.1 from ${PORTS.join(" to ")}`);
}
