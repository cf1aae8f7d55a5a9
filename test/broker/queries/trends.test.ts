import { createHash } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { periodStarts } from "../../../src/broker/queries/trends/periods.ts";
import { percentile } from "../../../src/broker/queries/trends/series.ts";
import { approveReview, sendHandoff } from "../../../src/client/index.ts";
import { startServer } from "../../../src/server/start.ts";
import { shopWorld } from "../../support/effect-worlds.ts";
import { decisionsIn, figuresOf, namer } from "./trends-oracle.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const WINDOWS = { "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY };
/** New York's clocks go forward on 11 March 2040, and those of Adelaide, at +10:30, go back on 1 April. */
const ZONES = ["America/New_York", "Australia/Adelaide", "Pacific/Kiritimati"];
const START = Date.parse("2040-02-25T00:00Z");
const LOOKS = ["2040-03-11T20:07Z", "2040-04-01T03:41Z", "2040-04-04T13:00Z"].map(Date.parse);

function seeded(seed) {
  let drawn = 0;
  return (below) => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() % below;
}

/** The lives that a task may have. Each pauses where it yields, and notes each decision that it asks of a person. */
function livesFor({ owner, builder }, random, asks) {
  const must = async (answer) =>
    expect((await answer).decision, JSON.stringify(await answer)).not.toBe("REJECT");
  async function* reported(key) {
    const report = (client, event) => client.call("report", { key, event });
    await must(owner.call("report", { key, event: "delegated", to: "builder" }));
    yield;
    if (random(6) === 0) return must(report(builder, "rejected"));
    await must(report(builder, "accepted"));
    for (let round = random(4); round > 0; round--) {
      yield;
      // An agent's own word that it waits for somebody asks nothing of them.
      await must(
        builder.call("report", {
          key,
          event: round === 2 ? "waiting" : "progress",
          reason: "approval:owner",
        }),
      );
    }
    await must(report(builder, "completed"));
    yield;
    await must(report(owner, random(4) === 0 ? "outcome_failed" : "outcome_verified"));
  }
  async function* planned(key) {
    const holder = { key, claim_token: `ct_${key.padEnd(32, "x")}` };
    const actions = ["first", "second"].map((name) => ({
      name,
      tool: "http_request",
      params: { endpoint: "refund" },
    }));
    const propose = (action) =>
      must(
        builder.call("propose", { ...holder, action, params: { charge: key, amount: 501 + random(499) } }),
      );
    await must(sendHandoff(owner, { key, to: "builder", purpose: "Refund", actions, expires: "60d" }));
    yield;
    await must(builder.call("claim", holder));
    if (random(5) === 0) return must(owner.call("cancel", { key }));
    for (const together of random(2) === 0 ? [["first", "second"]] : [["first"], ["second"]]) {
      yield;
      if (random(3) === 0) await builder.call("propose", { ...holder, action: "unplanned" });
      for (let isApproved = false; !isApproved; ) {
        for (const action of together) await propose(action);
        asks(key);
        yield;
        // It replaces what is waiting, so nobody is asked twice.
        if (random(4) === 0) await propose(together[0]);
        if (random(3) === 0) {
          const { receipt } = await builder.call("ask", { ...holder, text: `May I, at ${Date.now()}?` });
          asks(key);
          yield;
          await must(owner.call("answer", { key, text: "Yes", question: receipt }));
        }
        if (random(8) === 0) return must(owner.call("cancel", { key }));
        isApproved = random(4) > 0;
        if (!isApproved) await must(owner.call("deny", { key, text: "No" }));
      }
      for (const answer of await approveReview(owner, await owner.call("review", { key })))
        await must(answer);
    }
  }
  async function* ticketless(key) {
    const answer = await builder.call("call", {
      name: "refund",
      params: { charge: key, amount: 1 + random(600) },
    });
    yield answer;
  }
  return [reported, reported, planned, planned, ticketless];
}

test.each([1, 2])(
  "every figure equals one worked out from the exported receipts, in history %i",
  async (seed) => {
    const random = seeded(seed);
    const { world } = await shopWorld();
    await world.must(
      "owner",
      "grant",
      "builder",
      "--tool",
      "refund",
      "--max",
      "amount=500",
      "--expires",
      "2041-01-01T00:00:00Z",
    );
    await world.broker.stop();
    vi.useFakeTimers({ toFake: ["Date"], now: START });
    onTestFinished(() => void vi.useRealTimers());
    const start = () =>
      startServer({
        home: world.home,
        port: Number(new URL(world.broker.url).port),
        logLevel: "silent",
        clock: () => Date.now(),
      });
    let server = await start();
    onTestFinished(() => server.stop());
    const [owner, builder] = [world.client("owner"), world.client("builder")];
    const trends = (window, zone) =>
      owner.transport.json({
        method: "GET",
        path: `/v1/console/trends?${new URLSearchParams({ window, zone })}`,
      });

    const asked = new Map();
    const lives = livesFor({ owner, builder }, random, (key) => asked.set(key, (asked.get(key) ?? 0) + 1));
    // Tasks begin all through the history, and more of them on the day before each look.
    const beginnings = [
      ...Array.from({ length: 25 }, () => START + random(39 * DAY)),
      ...LOOKS.flatMap((look) => Array.from({ length: 7 }, () => look - random(30 * HOUR))),
    ];
    const agenda = beginnings.map((time, index) => ({
      time,
      life: lives[index % lives.length](`task-${index}`),
    }));
    async function passTo(time) {
      vi.setSystemTime(time);
      await server.broker.catchUp();
    }

    let receipts = [];
    for (const look of LOOKS) {
      for (;;) {
        const [next] = agenda.sort((a, b) => a.time - b.time);
        if (!next || next.time > look) break;
        await passTo(next.time);
        if ((await next.life.next()).done) agenda.shift();
        else next.time += 1 + random([MINUTE, 10 * MINUTE, 5 * HOUR, 5 * HOUR, 2 * DAY][random(5)]);
      }
      await passTo(look);
      // The last look is at a broker that has read nothing yet, and the second at one that reads only what is new.
      if (look === LOOKS.at(-1)) server = await server.stop().then(start);
      receipts = (await (await owner.receipts()).toArray())
        .join("")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      for (const [window, length] of Object.entries(WINDOWS)) {
        for (const zone of ZONES) {
          const nameOf = namer(zone, window === "24h" ? "hour" : "day");
          const { from, until, periods, refusals, times, decisions } = await trends(window, zone);
          expect([from, periods[0].start, until].map(Date.parse)).toEqual([
            look - length,
            look - length,
            look,
          ]);
          const starts = periods.map(({ start }) => Date.parse(start));
          // Each period is one local hour or day, from its first millisecond to its last.
          expect([...starts.slice(1), look + 1].map((end) => nameOf(end - 1))).toEqual(starts.map(nameOf));
          expect(new Set(starts.map(nameOf)).size).toBe(starts.length);
          const filled = periods.filter(({ verified, troubled, closed }) => verified + troubled + closed > 0);
          expect(
            {
              periods: Object.fromEntries(
                filled.map(({ start, ...counts }) => [nameOf(Date.parse(start)), counts]),
              ),
              refusals: Object.fromEntries(refusals.map(({ code, count }) => [code, count])),
              times,
              decisions,
            },
            `${window} in ${zone} at ${until}`,
          ).toEqual(figuresOf(receipts, look - length, nameOf, ["owner"]));
        }
      }
    }

    // The history had something of everything, and the receipts hold the very decisions that its tasks asked for.
    const { periods, refusals, times, decisions } = await trends("30d", "UTC");
    const total = (outcome) => periods.reduce((sum, period) => sum + period[outcome], 0);
    const amounts = [
      ...["verified", "troubled", "closed"].map(total),
      refusals.length - 1,
      ...Object.values(decisions),
    ];
    expect(Math.min(...amounts, ...Object.values(times).map(({ count }) => count - 9))).toBeGreaterThan(0);
    for (const [key, count] of asked)
      expect(
        decisionsIn(
          receipts.filter(({ handoff }) => handoff?.idempotency_key === key),
          ["owner"],
        ),
        key,
      ).toBe(count);
    await expect(trends("7d", "Mars/Olympus")).rejects.toThrow("a time zone such as");
  },
  240_000,
);

test.each([
  ["America/New_York", "2040-03-11T05:00Z", 23],
  ["Australia/Adelaide", "2040-03-31T13:30Z", 25],
  ["Australia/Lord_Howe", "2040-03-31T13:00Z", 24.5],
  ["Asia/Kathmandu", "2040-03-10T18:15Z", 24],
])("in %s the day that starts at %s lasts %d hours", (zone, midnight, hours) => {
  const start = Date.parse(midnight);
  expect(periodStarts(start - HOUR, start + 30 * HOUR, "day", zone)).toEqual([
    start - HOUR,
    start,
    start + hours * HOUR,
  ]);
});

test("a percentile is the measured time at its rank", async () => {
  const random = seeded("percentiles");
  for (let length = 1; length <= 60; length++) {
    const times = Array.from({ length }, () => random([3, 1000, 2 ** 32][length % 3]));
    const sorted = times.toSorted((a, b) => a - b);
    for (const percent of [50, 95])
      expect(await percentile(times, percent)).toBe(
        sorted.find((_, index) => (index + 1) * 100 >= percent * length),
      );
  }
});
