// What people wait for when their forge is 80 ms away, against plain git over the same link.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { approveReview } from "../../src/client/index.ts";
import { SECOND } from "../../src/protocol/time.ts";
import type { Bench } from "../support/bench.ts";
import { lacksSshd } from "../support/distant.ts";
import type { CountedLap, Transport } from "../support/distant-git.ts";
import { type Served, serve } from "../support/home.ts";
import { durationOf, expectDecision, timeRatio, times, timingOf } from "../support/measure.ts";
import { git, run } from "../support/processes.ts";
import { homeFor, type Lane, openLane, type Prepared } from "./lane.ts";

const TRANSPORTS: Transport[] = lacksSshd ? ["https"] : ["https", "ssh"];
/** Longer than the host or the broker keeps any idle connection. */
const LULL_SECONDS = 75;

type Laps = readonly CountedLap[];

/** The least, since a busy machine or a request in the background can only add to a count. */
const roundTripsOf = (laps: Laps) => Math.min(...laps.map(({ roundTrips }) => roundTrips));
const describe = (laps: Laps) => `${durationOf(timingOf(laps))}, ${roundTripsOf(laps)} in series`;

function compare(bench: Bench, name: string, gated: Laps, plain: Laps, atMost: number): void {
  bench.report({
    name,
    measured: `${describe(gated)}; plain git ${describe(plain)}`,
    result: { value: timeRatio(timingOf(gated), timingOf(plain)), unit: "× plain git", atMost },
  });
}

async function inTurn<T, R>(items: readonly T[], work: (item: T, index: number) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (const [index, item] of items.entries()) results.push(await work(item, index));
  return results;
}

/** A lap of each in every round. */
async function takeTurns(rounds: number, gated: Prepared, plain: Prepared): Promise<[Laps, Laps]> {
  const pairs = await inTurn(times(rounds, Number), async () => [await gated(), await plain()] as const);
  return [pairs.map(([lap]) => lap), pairs.map(([, lap]) => lap)];
}

function openLanes(bench: Bench, copies: number): Promise<Lane[]> {
  const kinds = TRANSPORTS.flatMap((transport) =>
    [true, false].map((ticket) => [transport, ticket] as const),
  );
  return inTurn(times(copies, () => kinds).flat(), (kind) => openLane(bench, ...kind));
}

/** Stages a push, reads its review, and times the approval until the broker says that it has landed. */
async function approval(served: Served, lane: Lane): Promise<CountedLap> {
  if (lane.hasTicket) await lane.claim(served, false);
  // A routine grant does not cover a change to how the project is built.
  const { branch, assertLanded } = await lane.commit(lane.work, "src/Makefile");
  const { stderr } = await run("git", ["push"], { cwd: lane.work, codes: [1] });
  const key = lane.hasTicket ? branch.slice("agent/".length) : /\bw-[\da-f]{12}/.exec(stderr)?.[0];
  const review = await served.owner.call("review", { key: key ?? stderr });
  assert("proposals" in review, stderr);
  // A person takes longer than the broker keeps anything that it has read or opened ahead.
  await sleep(lane.transport === "ssh" ? 5.2 * SECOND : 2.2 * SECOND);
  const lap = await lane.host.time(async () => {
    for (const answer of await approveReview(served.owner, review)) expectDecision(answer, "EXECUTED");
  });
  await assertLanded();
  return lap;
}

/** The rows that need no long wait. */
export async function inSteadyUse(bench: Bench): Promise<void> {
  const lanes = await openLanes(bench, 1);
  const made = await homeFor(bench, lanes);
  for (const lane of lanes) {
    const first = async () => {
      const served = await serve(bench, made);
      if (!lane.hasTicket) await lane.beginRun(served);
      const push = await lane.gatedPush(served);
      // No agent has written anything sooner after its fetch.
      await sleep(SECOND);
      return push().finally(served.stop);
    };
    const laps = await takeTurns(bench.upTo(3, 1), first, lane.plainPush);
    compare(bench, `A new broker's first push, after a fetch (${lane.label})`, ...laps, 0.65);
  }

  const served = await serve(bench, made);
  for (const lane of lanes) {
    await lane.settleIn(served);
    const push = async () => (await lane.gatedPush(served))();
    const [gated, plain] = await takeTurns(bench.upTo(5), push, lane.plainPush);
    compare(bench, `A push that needs no review (${lane.label})`, gated, plain, 0.65);

    const fetch = (dir: string) => () => lane.host.time(() => git(dir, "fetch", "--quiet"));
    if (!lane.hasTicket) {
      const laps = await takeTurns(bench.upTo(5), fetch(lane.work), fetch(lane.plainWork));
      compare(bench, `A fetch with nothing new (${lane.transport})`, ...laps, 0.25);
    }

    const approved = [await approval(served, lane)];
    // Over ssh the first of the three requests has to open a session, which is a round trip of its own.
    const [unit, atMost] =
      lane.transport === "ssh" ? ["round trips, one to open a session", 4] : ["round trips", 3];
    bench.report({
      name: `From a signed approval to "Landed" (${lane.label})`,
      measured: `${describe(approved)}; a plain push ${describe(plain)}`,
      result: { value: roundTripsOf(approved), unit, atMost },
    });

    if (lane.hasTicket) await compareClones(bench, served, lane);
  }
  await served.stop();
}

async function compareClones(bench: Bench, served: Served, lane: Lane): Promise<void> {
  async function timeClone(clone: (dir: string) => Promise<unknown>): Promise<CountedLap> {
    const dir = bench.folder("clone");
    const lap = await lane.host.time(() => clone(dir));
    assert.equal(await git(dir, "rev-parse", "HEAD"), await git(lane.work, "rev-parse", "main"));
    return lap;
  }
  async function claimed(): Promise<CountedLap> {
    const key = await lane.send(served, false);
    const lap = await timeClone((cwd) => served.command("builder", ["claim", key, "--clone", cwd], { cwd }));
    expectDecision(await served.owner.call("cancel", { key }), "RECORDED");
    return lap;
  }
  const { url, options } = lane.plain;
  const plain = () => timeClone((dir) => git(dir, "clone", "--quiet", ...options, url, "."));
  const laps = await takeTurns(bench.upTo(5), claimed, plain);
  compare(bench, `A first clone for a claim, the mirror warm (${lane.transport})`, ...laps, 0.5);
}

/** Each sample of a push after a pause has a remote of its own, so that all of them share one wait. */
export async function atADistance(bench: Bench): Promise<void> {
  const lanes = await openLanes(bench, bench.upTo(3, 1));
  const served = await serve(bench, await homeFor(bench, lanes));
  await Promise.all(lanes.map((lane) => lane.settleIn(served)));
  const prepare = async (lane: Lane) => ({
    lane,
    push: await lane.gatedPush(served),
    usedAt: performance.now(),
  });
  let waiting = await inTurn(lanes, prepare);

  async function gatedAfter(seconds: number): Promise<Laps> {
    const done = await inTurn(waiting, async ({ lane, push, usedAt }) => {
      await sleep(Math.max(0, usedAt + seconds * SECOND - performance.now()));
      const lap = await push();
      const pushedAt = performance.now();
      const next = await prepare(lane);
      // Only a claim uses the remote again.
      return { lap, next: lane.hasTicket ? next : { ...next, usedAt: pushedAt } };
    });
    waiting = done.map(({ next }) => next);
    return done.map(({ lap }) => lap);
  }
  const plainLaps = () => inTurn(lanes, (lane) => lane.plainPush());
  function report(when: string, gated: Laps, plain: Laps, atMost: number): void {
    for (const label of new Set(lanes.map((lane) => lane.label))) {
      const own = (laps: Laps) => laps.filter((_, index) => lanes[index]?.label === label);
      compare(bench, `A push ${when} (${label})`, own(gated), own(plain), atMost);
    }
  }

  // So that no pause but the one that is meant comes before the first laps.
  await gatedAfter(0);
  report("after 12 idle seconds", await gatedAfter(12), await plainLaps(), 0.65);
  const plain = await plainLaps();
  report("after 55 idle seconds", await gatedAfter(55), plain, 0.65);
  await inSteadyUse(bench);
  report(
    `after a lull of over ${LULL_SECONDS} seconds`,
    await gatedAfter(LULL_SECONDS),
    await plainLaps(),
    1.05,
  );
}
