import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A loopback HTTP server that lasts for the test. */
export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Stands between a broker and its upstream. `onPush` takes over the next push, and is given the means to pass
 * it on and to answer. While `isDown`, every connection is cut.
 */
export function faultyLink() {
  const link = { pushes: 0, isDown: false, onPush: undefined, via };
  function via(upstream) {
    return listen(async (incoming, outgoing) => {
      const cut = () => incoming.socket.destroy();
      const body = await buffer(incoming).catch(() => undefined);
      if (link.isDown || !body) return cut();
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
        incoming.method === "POST" && incoming.url.endsWith("git-receive-pack") && body.length > 4;
      const fault = isPush ? link.onPush : undefined;
      if (isPush) link.pushes++;
      if (!fault) return forward().then((reply) => reply(), cut);
      link.onPush = undefined;
      return fault({ forward, cut, fail: (status) => outgoing.writeHead(status).end() });
    });
  }
  return link;
}
