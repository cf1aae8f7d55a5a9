// Past its limits a broker should refuse at once, and say when to come back. These sizes ignore the scale.
import { Client as Connection } from "undici";
import { withMember } from "../src/api/registry-edits.ts";
import { editRegistry, readRegistry } from "../src/client/registry.ts";
import { builtinCrypto } from "../src/node/crypto.ts";
import { publicEntry } from "../src/node/key-file.ts";
import { MINUTE } from "../src/protocol/time.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision, timeEach, times, timingOf } from "./measure.ts";
import { bareServer, startServer } from "./processes.ts";

const RATE_LIMIT = 1000;
/** Far more than one token may have under way, which is the limit that they meet. */
const BURST = 12_000;
/** So many that none meets that limit, which leaves the one for a crowd. */
const CROWD = 30;
const QUICK_MS = 1000;
const REFUSING_ALL = bareServer('response.writeHead(503, { "retry-after": 1 }).end("{}")');

interface Reply {
  status: number;
  hasRetryAfter: boolean;
  ms: number;
}

/** The connections are opened beforehand and a few at a time, so that none waits in the kernel's backlog. */
async function connect(bench: Bench, url: string, count: number): Promise<Connection[]> {
  const connections = times(count, () => new Connection(url, { headersTimeout: 2 * MINUTE }));
  bench.defer(() => Promise.all(connections.map((connection) => connection.destroy())));
  await timeEach(
    connections,
    async (connection) => (await connection.request({ method: "GET", path: "/healthz" })).body.dump(),
    64,
  );
  return connections;
}

/** Every connection delegates new work `turns` times, and none waits for another. They share out the tokens. */
async function press(
  bench: Bench,
  tokens: string[],
  connections: Connection[],
  turns: number,
): Promise<Reply[]> {
  const body = JSON.stringify({ event: "delegated", to: "builder" });
  const replies: Reply[] = [];
  async function delegate(connection: Connection, index: number): Promise<void> {
    const headers = {
      authorization: `Bearer ${tokens[index % tokens.length]}`,
      "content-type": "application/json",
    };
    for (let turn = 0; turn < turns; turn++) {
      const began = performance.now();
      const response = await connection.request({
        method: "POST",
        path: `/v1/operations/op-${bench.seeded.hex(16)}/events`,
        headers,
        body,
      });
      await response.body.dump();
      const hasRetryAfter = Number(response.headers["retry-after"]) > 0;
      replies.push({ status: response.statusCode, hasRetryAfter, ms: performance.now() - began });
    }
  }
  await Promise.all(connections.map(delegate));
  return replies;
}

const isRefusal = ({ status, hasRetryAfter }: Reply) => [429, 503].includes(status) && hasRetryAfter;

const timingOver = (replies: Reply[], ms: number) =>
  timingOf([{ count: replies.length, ms, latencies: replies.map((reply) => reply.ms) }]);

/** What the burst costs by itself, at a server that reads nothing and admits nobody. */
async function floor(bench: Bench): Promise<void> {
  const { url, stop } = await startServer(bench, REFUSING_ALL);
  const open = await connect(bench, url, BURST);
  const began = performance.now();
  const replies = await press(bench, ["token"], open, 1);
  const timing = timingOver(replies, performance.now() - began);
  if (!replies.every(isRefusal)) throw new Error("the bare server did not refuse every request");
  const name = `${counted(BURST)} at once at a bare server: all refused`;
  bench.report({ name, timing, value: timing.p99Ms, unit: "ms at p99" });
  await stop();
}

async function judge(
  bench: Bench,
  what: string,
  served: Served,
  connections: number,
  turns: number,
  tokens = [served.identities.owner.token],
): Promise<void> {
  const open = await connect(bench, served.url, connections);
  const began = performance.now();
  const replies = await press(bench, tokens, open, turns);
  const ms = performance.now() - began;
  const timingFor = (some: Reply[]) => timingOver(some, ms);
  const admitted = replies.filter(({ status }) => status === 200);
  const refused = replies.filter(isRefusal);

  bench.report({
    name: `${what}: ${counted(admitted.length)} admitted`,
    timing: timingFor(admitted),
    peakMb: served.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
  });
  // With no refusal there is no figure, and the target is missed.
  const timing = refused.length > 0 ? timingFor(refused) : undefined;
  bench.report({
    name: `${what}: ${counted(refused.length)} refused with Retry-After`,
    timing,
    value: timing?.p99Ms,
    unit: "ms at p99",
    atMost: QUICK_MS,
  });
  bench.report({
    name: `${what}: any other answer`,
    value: replies.length - admitted.length - refused.length,
    atMost: 0,
  });
  await served.stop();
}

/** Enrols people, and gives their tokens. */
async function crowd({ seeded }: Bench, { owner }: Served): Promise<string[]> {
  const present = await readRegistry(owner);
  const people = times(CROWD, (index) => ({ name: `person-${index}`, token: seeded.hex(32) }));
  const next = people.reduce(
    (registry, { name }) =>
      withMember(registry, { name, role: "human", maySend: true, key: publicEntry(seeded.key(name)) }),
    present.document,
  );
  const digests = people.map(({ name, token }): [string, string] => [name, builtinCrypto.sha256(token)]);
  expectDecision(await editRegistry(owner, present, next, digests), "RECORDED");
  return people.map(({ token }) => token);
}

export const suite: Suite = {
  onlyWhenNamed: true,
  async run(bench) {
    const limited = await serve(
      bench,
      await makeHome(bench, { limits: { requests_per_minute: RATE_LIMIT } }),
    );
    await judge(bench, "over the rate limit", limited, 50, RATE_LIMIT / 10);
    await floor(bench);
    await judge(bench, `${counted(BURST)} at once`, await serve(bench, await makeHome(bench)), BURST, 1);
    const shared = await serve(bench, await makeHome(bench));
    await judge(
      bench,
      `${counted(BURST)} at once from ${CROWD} people`,
      shared,
      BURST,
      1,
      await crowd(bench, shared),
    );
  },
};
