// The broker's memory under a very large push, and under far more requests than it takes at once.
import { Client as Connection } from "undici";
import { type Bench, counted } from "../support/bench.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, timeEach, times, timingOf } from "../support/measure.ts";
import { gatedPusher } from "../support/pushing.ts";
import { SMALL, startHost } from "../support/repositories.ts";

async function largePush(bench: Bench): Promise<void> {
  const megabytes = bench.upTo(200);
  const upstream = await startHost(bench, SMALL);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  // Random bytes do not compress, so the pack is as large as the files.
  const files = times(10, (index) => [`src/0/0/large-${index}.bin`, bench.seeded.bytes(megabytes * 100_000)]);
  const push = await gatedPusher(bench, upstream, served);
  const measured = durationOf(timingOf([await push(Object.fromEntries(files))]));
  bench.report({ name: `A push of ${megabytes} MB`, measured, peakMb: served.peakMb() });
  await served.stop();
}

async function burst(bench: Bench): Promise<void> {
  const served = await serve(bench, await makeHome(bench));
  const connections = times(bench.upTo(12_000), () => new Connection(served.url));
  bench.defer(() => Promise.all(connections.map((connection) => connection.destroy())));
  // Opened beforehand and a few at a time, so that none waits in the kernel's backlog.
  await timeEach(
    connections,
    async (each) => (await each.request({ method: "GET", path: "/healthz" })).body.dump(),
    64,
  );

  const headers = {
    authorization: `Bearer ${served.identities.owner.token}`,
    "content-type": "application/json",
  };
  const body = JSON.stringify({ event: "delegated", to: "builder" });
  let taken = 0;
  async function delegate(connection: Connection): Promise<void> {
    const path = `/v1/operations/op-${bench.seeded.hex(16)}/events`;
    const response = await connection.request({ method: "POST", path, headers, body });
    const answer = await response.body.text();
    if (answer.includes('"RECORDED"')) taken++;
    else if (response.statusCode !== 503) throw new Error(`neither taken nor told to come back: ${answer}`);
  }
  await Promise.all(connections.map(delegate));
  if (taken === 0) throw new Error("no request was taken");
  bench.report({
    name: `${counted(connections.length)} requests at once`,
    measured: `${counted(taken)} taken, ${counted(connections.length - taken)} told to come back`,
    peakMb: served.peakMb(),
  });
}

export async function memory(bench: Bench): Promise<void> {
  await largePush(bench);
  await burst(bench);
}
