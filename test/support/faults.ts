import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { eventually } from "./world.ts";

/** A loopback HTTP server that lasts for the test. */
export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Stands between a broker and its upstream. `onPush` takes over the next push or other send, and is given the means to pass
 * it on and to answer. While `isDown`, every connection is cut, and otherwise those whose path `cuts` matches.
 */
export function faultyLink() {
  const link = { pushes: 0, isDown: false, cuts: undefined, onPush: undefined, via };
  function via(upstream) {
    return listen(async (incoming, outgoing) => {
      const cut = () => incoming.socket.destroy();
      const body = await buffer(incoming).catch(() => undefined);
      if (link.isDown || link.cuts?.test(incoming.url) || !body) return cut();
      async function forward() {
        const { host, "transfer-encoding": _, ...headers } = incoming.headers;
        const [response] = await once(
          request(upstream + incoming.url, { method: incoming.method, headers }).end(body),
          "response",
        );
        const answer = await buffer(response);
        return () => outgoing.writeHead(response.statusCode, response.headers).end(answer);
      }
      const isPush =
        incoming.method === "POST" && !incoming.url.endsWith("git-upload-pack") && body.length > 4;
      const fault = isPush ? link.onPush : undefined;
      if (isPush) link.pushes++;
      if (!fault) return forward().then((reply) => reply(), cut);
      link.onPush = undefined;
      return fault({ forward, cut, fail: (status) => outgoing.writeHead(status).end() });
    });
  }
  return link;
}

const KILL_AT = fileURLToPath(new URL("./kill-at.cjs", import.meta.url));

/**
 * Drives one new handoff after another, killing the broker one step later each time, until one gets through.
 * `begin` gives `advance`, which is repeated until it is true, and `check`. Gives the number of handoffs.
 */
export async function killAtEachStep(world, begin, env = {}) {
  await world.broker.stop();
  await startToDieAt(world, 1, env);
  for (let step = 1; ; step++) {
    const { advance, check } = await begin(`step-${step}`);
    world.broker.child.kill("SIGUSR2");
    await eventually(() => world.broker.log.includes("armed"));
    await advance().catch(() => {});
    const wasKilled = (await world.broker.stop()) === null;
    await startToDieAt(world, step + 1, env);
    await eventually(advance);
    await check();
    if (!wasKilled) return step;
  }
}

/** It works as usual until it is armed. */
async function startToDieAt(world, step, env) {
  await world.start({ env: { ...env, KILL_AT: String(step), NODE_OPTIONS: `--require "${KILL_AT}"` } });
}
