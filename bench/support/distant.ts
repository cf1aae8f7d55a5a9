// A host that is far away: TLS, behind a link on loopback that holds every byte back.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import type { Bench } from "./bench.ts";
import { run } from "./processes.ts";

export const ROUND_TRIP_MS = 80;

async function portOf(bench: Bench, server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  await once(server.on("connection", (socket) => sockets.add(socket)).listen(0, "127.0.0.1"), "listening");
  bench.defer(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

function relayLate(from: Socket, to: Socket): void {
  const later = (act: () => void) => setTimeout(act, ROUND_TRIP_MS / 2);
  from.setNoDelay().on("error", () => {});
  from.on("data", (bytes) => later(() => to.write(bytes))).on("close", () => later(() => to.destroy()));
}

/** `ca` is the certificate to trust. TCP's own handshake is not delayed, so a new connection costs one round trip less. */
export async function distantHost(
  bench: Bench,
  handle: RequestListener,
): Promise<{ url: string; ca: string }> {
  const cwd = bench.folder("certificate");
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem";
  await run(
    "openssl",
    [...request.split(" "), "-subj", "/CN=host", "-addext", "subjectAltName=IP:127.0.0.1"],
    { cwd },
  );
  const [key, ca] = [readFileSync(join(cwd, "key.pem")), readFileSync(join(cwd, "cert.pem"), "utf8")];
  const port = await portOf(bench, createTlsServer({ key, cert: ca, keepAliveTimeout: 60_000 }, handle));
  const link = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    relayLate(near, far);
    relayLate(far, near);
  });
  return { url: `https://127.0.0.1:${await portOf(bench, link)}`, ca };
}
