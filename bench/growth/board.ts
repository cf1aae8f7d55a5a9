// Whether the board and its search keep their times as the ledger grows.
import { setTimeout as sleep } from "node:timers/promises";
import { CONSOLE, type ConsoleOutput } from "../../src/api/console.ts";
import { sendHandoff } from "../../src/client/index.ts";
import { type Bench, counted } from "../support/bench.ts";
import { ROUNDS } from "../support/claiming.ts";
import { fill } from "../support/fill.ts";
import { makeHome, type Served, serve } from "../support/home.ts";
import {
  durationOf,
  expectDecision,
  interleave,
  timeEach,
  timeOnce,
  timeRatio,
  times,
  timingOf,
} from "../support/measure.ts";

const FEW = 1000;
/** The oldest work of each ledger, and the only one that needs a person. */
const OLDEST = { key: "oldest", branch: "agent/spring-clean", word: "zebra" };

type Listing = Pick<ConsoleOutput<"search">, "operations" | "searched_back_to">;

async function search({ url, identities }: Served, text: string): Promise<Listing> {
  const response = await fetch(`${url}${CONSOLE.search.path}?${new URLSearchParams({ text })}`, {
    headers: { authorization: `Bearer ${identities.owner.token}` },
  });
  if (!response.ok) throw new Error(`the search failed: ${await response.text()}`);
  return (await response.json()) as Listing;
}

const startsWithOldest = ({ operations }: Listing) => operations[0]?.operation_id === OLDEST.key;

/** Each request, with the test that its answer must pass. */
const READS: Record<string, [(served: Served) => Promise<Listing>, (listing: Listing) => boolean]> = {
  "The board": [({ owner }) => owner.call("status", {}), startsWithOldest],
  "Search for a word in every purpose": [
    (served) => search(served, "change"),
    ({ operations }) => operations.length === 50,
  ],
  "Search for a word late in the oldest purpose": [(served) => search(served, OLDEST.word), startsWithOldest],
  "Search for the oldest branch": [(served) => search(served, OLDEST.branch), startsWithOldest],
  "Search for a commit that is not there": [
    (served) => search(served, "0123456789ab"),
    ({ operations, searched_back_to }) => operations.length === 0 && !searched_back_to,
  ],
};

async function brokerWith(bench: Bench, operations: number): Promise<Served> {
  const made = await makeHome(bench);
  const first = await serve(bench, made);
  const { key, branch, word } = OLDEST;
  const purpose = `Tidy up\n\n${"Keep every name as it is. ".repeat(40)}Then feed the ${word}.`;
  const holder = { key, claim_token: bench.seeded.claimToken() };
  expectDecision(
    await sendHandoff(first.owner, { key, to: "builder", purpose, push: { remote: "origin", branch } }),
    "RECORDED",
  );
  expectDecision(await first.builder.call("claim", holder), "ACCEPT");
  expectDecision(await first.builder.call("ask", { ...holder, text: "Which zebra?" }), "RECORDED");
  await first.stop();
  await fill(bench, made, operations - 1);
  return serve(bench, made);
}

/** The first search after a start, and the time until a search covers the whole ledger. */
async function warmUp(served: Served) {
  const first = await timeOnce(() => search(served, OLDEST.word));
  const rest = await timeOnce(async () => {
    while ((await search(served, OLDEST.word)).searched_back_to) await sleep(1000);
  });
  return { first: durationOf(timingOf([first])), rest: durationOf(timingOf([rest])) };
}

export async function boardAndSearch(bench: Bench): Promise<void> {
  const count = Math.max(FEW, bench.scaled(100_000));
  const size = `${counted(count)} operations`;
  const [many, few] = [await brokerWith(bench, count), await brokerWith(bench, FEW)];
  const [small, large] = [await warmUp(few), await warmUp(many)];
  bench.report({
    name: `The first search after a start, at ${size}`,
    measured: `${large.first}, and ${large.rest} more to reach the oldest work (${small.first} at ${counted(FEW)})`,
    peakMb: many.peakMb(),
  });
  for (const [name, [read, isRight]] of Object.entries(READS)) {
    const lapsOf = (served: Served) => () =>
      timeEach(times(bench.upTo(40), String), async () => {
        if (!isRight(await read(served))) throw new Error(`${name} gave a wrong answer`);
      });
    const timings = await interleave({ few: lapsOf(few), many: lapsOf(many) }, ROUNDS);
    bench.report({
      name: `${name}, at ${size}`,
      measured: durationOf(timings.many),
      result: {
        value: timeRatio(timings.many, timings.few),
        unit: `× the time at ${counted(FEW)}`,
        atMost: 2,
      },
      peakMb: many.peakMb(),
    });
  }
}
