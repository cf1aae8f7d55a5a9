import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/**
 * Stands between a client and the test's own PostgreSQL. `fault` sees each chunk that a client sends, and may answer
 * "cut" (it never arrives), "deafen" (it arrives, and no answer does) or "stall" (it never arrives, and nothing closes).
 */
export async function proxyTo(database) {
  const url = new URL(database);
  const upstream = Number(url.port);
  const sockets = new Set();
  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  const proxy = { url: "", cutAll, fault: (_text) => undefined };
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ port: upstream, host: "127.0.0.1", noDelay: true });
    let state: string | undefined;
    for (const socket of [client, server]) sockets.add(socket.on("error", () => {}));
    client.on("close", () => server.end());
    server.on("close", () => client.destroy());
    server.on("data", (chunk) => state || client.write(chunk));
    client.on("data", (chunk) => {
      if (state === "stall") return;
      state ??= proxy.fault(chunk.toString("latin1"));
      if (state === "cut") client.destroy();
      else if (state !== "stall") server.write(chunk);
      if (state === "deafen") setTimeout(() => client.destroy(), 100);
    });
  }).listen(0, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => {
    cutAll();
    listener.close();
  });
  url.port = listener.address().port;
  return Object.assign(proxy, { url: url.href });
}
