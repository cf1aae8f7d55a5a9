// Inside, loopback is the wall's own. Programs that ignore proxy settings reach an allowed local service, and the
// broker, through listeners here that pass each connection to the proxy.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Address, addressOf, PROXY_PORT } from "./hosts.ts";

export async function dial(...to: [port: number, host: string] | [path: string]): Promise<Socket> {
  const where = to.length === 1 ? { path: to[0] } : { port: to[0], host: to[1] };
  const socket = connect({ ...where, allowHalfOpen: true, noDelay: true });
  await once(socket, "connect");
  return socket.on("error", () => socket.destroy());
}

/** The library starts its relay beside this process, and does not wait for it. */
export async function untilProxyListens(): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return void (await dial(PROXY_PORT, "127.0.0.1")).destroy();
    } catch (error) {
      if (tries === 1000) throw error;
      await sleep(5);
    }
  }
}

export class Tunnels {
  readonly #login: string;
  readonly #listening = new Set<string>();

  constructor(login: string) {
    this.#login = Buffer.from(login).toString("base64");
  }

  /** A connection through the proxy, which alone decides whether it is allowed. */
  async open({ host, port }: Address): Promise<Socket> {
    const socket = await dial(PROXY_PORT, "127.0.0.1");
    const target = `${host}:${port}`;
    socket.write(
      `CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\nProxy-Authorization: Basic ${this.#login}\r\n\r\n`,
    );
    let head = "";
    // A byte at a time, since a database may speak first, right behind the proxy's answer.
    while (!head.endsWith("\r\n\r\n") && socket.readable) {
      const byte: Buffer | null = socket.read(1);
      if (byte) head += byte.toString("latin1");
      else await Promise.race([once(socket, "readable"), once(socket, "end")]);
    }
    const status = head.split(" ")[1];
    if (status === "200") return socket;
    socket.destroy();
    throw Object.assign(new Error(`the wall's proxy answered ${status} for ${target}`), { status });
  }

  /** Listens on each local address that is new. A port that the agent already uses stays the agent's. */
  async forward(addresses: readonly Address[]): Promise<void> {
    for (const address of addresses) {
      for (const host of address.host === "localhost" ? ["127.0.0.1", "::1"] : [address.host]) {
        const name = `${host} ${address.port}`;
        if (this.#listening.has(name)) continue;
        const options = { allowHalfOpen: true, noDelay: true };
        const server = createServer(options, (caller) => this.#carry(caller, address)).listen(
          address.port,
          host,
        );
        await once(server, "listening").then(
          () => this.#listening.add(name),
          () => {},
        );
      }
    }
  }

  /** A plain local address for a broker that is elsewhere or speaks TLS, since Waybill's client uses no proxy. */
  async relay(brokerUrl: string): Promise<string> {
    const [http, tls] = await Promise.all([import("node:http"), import("node:tls")]);
    const broker = new URL(brokerUrl);
    const address = addressOf(brokerUrl) as Address;
    const server = http.createServer({ requestTimeout: 0 }, async (request, response) => {
      const socket = await this.open(address).catch(() => undefined);
      if (!socket) return void response.writeHead(502).end();
      const host = broker.hostname.replace(/^\[|\]$/g, "");
      const servername = /^[\d.]+$|:/.test(host) ? "" : host;
      const createConnection = () =>
        broker.protocol === "https:" ? tls.connect({ socket, host, servername }) : socket;
      const headers = { ...request.headers, host: broker.host, connection: "close" };
      const onward = http.request({ method: request.method, path: request.url, headers, createConnection });
      onward.on("response", (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      request.pipe(onward.on("error", () => response.destroy()));
      response.on("close", () => socket.destroy());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}${broker.pathname.replace(/\/$/, "")}`;
  }

  async #carry(caller: Socket, address: Address): Promise<void> {
    caller.on("error", () => caller.destroy());
    const onward = await this.open(address).catch(() => undefined);
    if (!onward || caller.destroyed) return void [caller.destroy(), onward?.destroy()];
    caller.pipe(onward).pipe(caller);
    caller.on("close", () => onward.destroySoon());
    onward.on("close", () => caller.destroySoon());
  }
}
