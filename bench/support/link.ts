// A network with a long way to go: relays on loopback that hold every byte back, and count the round trips.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import type { Bench } from "./bench.ts";

export const ROUND_TRIP_MS = 80;

export async function portOf(bench: Pick<Bench, "defer">, server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  await once(server.on("connection", (socket) => sockets.add(socket)).listen(0, "127.0.0.1"), "listening");
  bench.defer(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** It limits no bandwidth and loses nothing. */
export class Link {
  readonly #bench: Pick<Bench, "defer">;
  readonly #roundTripMs: number;
  /** The longest chain of round trips whose last answer has reached the near side. */
  #chain = 0;

  constructor(bench: Pick<Bench, "defer">, roundTripMs = ROUND_TRIP_MS) {
    this.#bench = bench;
    this.#roundTripMs = roundTripMs;
  }

  /** Gives a port at which the server on `port` is far away. */
  to(port: number): Promise<number> {
    return portOf(
      this.#bench,
      createServer({ allowHalfOpen: true }, (near) => this.#relay(near, port)),
    );
  }

  /**
   * The round trips in series during some work. What is sent after an answer has arrived, on any connection, counts
   * as having waited for it. So requests that travel side by side count once, and the count is never too low.
   */
  async count(work: () => Promise<unknown>): Promise<number> {
    // Whatever is still on its way from earlier work belongs to a chain far below this.
    this.#chain += 1000;
    const before = this.#chain;
    await work();
    return this.#chain - before;
  }

  #relay(near: Socket, port: number): void {
    const [towardsFar, towardsNear] = [delayLine(this.#roundTripMs / 2), delayLine(this.#roundTripMs / 2)];
    // TCP's handshake takes a round trip, before which the near side could send nothing.
    const opensAt = performance.now() + this.#roundTripMs;
    const afterHandshake = this.#chain + 2;
    let asked = afterHandshake;
    let far: Socket | undefined;
    towardsFar(() => {
      far = connect({ port, host: "127.0.0.1", allowHalfOpen: true, noDelay: true });
      far.on("error", () => {});
      far.on("data", (bytes) => {
        const answered = asked;
        towardsNear(() => {
          this.#chain = Math.max(this.#chain, answered);
          near.write(bytes);
        });
      });
      far.on("end", () => towardsNear(() => near.end()));
      far.on("close", (hadError) => hadError && towardsNear(() => near.destroy()));
    }, opensAt);
    near.setNoDelay().on("error", () => {});
    near.on("data", (bytes) => {
      const asking = Math.max(afterHandshake, this.#chain + 1);
      towardsFar(() => {
        asked = asking;
        far?.write(bytes);
      });
    });
    near.on("end", () => towardsFar(() => far?.end()));
    near.on("close", (hadError) => towardsFar(() => (hadError ? far?.destroy() : far?.destroySoon())));
  }
}

/** Does each act `delayMs` after it sets out, and in the order given. */
function delayLine(delayMs: number) {
  const waiting: { dueAt: number; act: () => void }[] = [];
  function run(): void {
    for (let next = waiting[0]; next; next = waiting[0]) {
      const left = next.dueAt - performance.now();
      // Timers count whole milliseconds, so this is right on average.
      if (left > 0.5) return void setTimeout(run, left);
      waiting.shift();
      next.act();
    }
  }
  return (act: () => void, setsOutAt = performance.now()) => {
    if (waiting.push({ dueAt: setsOutAt + delayMs, act }) === 1) run();
  };
}
