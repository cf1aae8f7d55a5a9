import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { tempFolder } from "./git.ts";
import { needs } from "./needs.ts";

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

/** A handler that passes each request on to a port of this machine. */
export const relayTo = (origin) => (incoming, outgoing) => {
  const { port, pathname, search } = new URL(incoming.url, origin);
  const { method, headers } = incoming;
  const onward = request({ host: "127.0.0.1", port, path: pathname + search, method, headers }, (answer) =>
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
  );
  incoming.pipe(onward.on("error", () => outgoing.destroy()));
};

/** A private authority. `serve` starts a server with its certificate, and gives that server's URL under a name. */
export function privateAuthority() {
  needs("openssl");
  const cwd = tempFolder();
  const certify = (name, more = "") => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 ${key} -subj /CN=${name} -out ${name}.pem ${more}`;
    execFileSync("openssl", args.trim().split(" "), { cwd, stdio: "pipe" });
  };
  certify("authority");
  certify(
    "host",
    "-CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:*.corp.test,IP:127.0.0.1",
  );
  const [key, cert] = ["host.key", "host.pem"].map((name) => readFileSync(join(cwd, name)));
  return {
    file: join(cwd, "authority.pem"),
    serve: async (name, handle) =>
      `https://${name}.corp.test:${await portOf(createTlsServer({ key, cert }, handle))}`,
  };
}

/** A proxy to this machine's ports. `seen` has the method and host of each request; `onConnect` takes tunnels over. */
export async function startProxy() {
  const proxy = { url: "", seen: [], onConnect: undefined };
  const server = createServer((incoming, outgoing) => {
    proxy.seen.push(`${incoming.method} ${new URL(incoming.url).hostname}`);
    relayTo(undefined)(incoming, outgoing);
  }).on("connect", ({ url }, socket) => {
    const [host, port] = url.split(":");
    proxy.seen.push(`CONNECT ${host}`);
    onTestFinished(() => void socket.destroy());
    if (proxy.onConnect) return proxy.onConnect(socket.on("error", () => {}));
    const onward = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket.on("error", () => onward.destroy()).pipe(onward);
    onward.on("error", () => socket.destroy()).pipe(socket);
  });
  proxy.url = `http://127.0.0.1:${await portOf(server)}`;
  return proxy;
}
