import { expect, test } from "vitest";
import { Thread } from "../../dist/node/thread.js";
import { giveWay, inOwnTurn } from "../../src/node/give-way.ts";
import { ThreadPool } from "../../src/node/thread-pool.ts";

const poolOf = (limits) => new ThreadPool(() => new Thread("inspection-worker", {}), limits);
const check = (pattern, note) => ({
  task: "schemaFault",
  input: { schema: JSON.stringify({ properties: { note: { pattern } } }), body: { note } },
});
const ENDLESS = check("^(?=a)(a+)+$", `${"a".repeat(60)}!`);
const QUICK = check("^a$", "a");

test("one owner's endless jobs hold up only that owner, and each is refused at a limit", async () => {
  const pool = poolOf({ runMs: 6000, waitMs: 4000 });
  const ended = [];
  const run = (owner, job) =>
    pool.run(owner, job).then(
      () => ended.push(`${owner} is answered`),
      ({ message }) => ended.push(`${owner}: ${message}`),
    );
  await Promise.all([run("a", ENDLESS), run("a", ENDLESS), run("b", QUICK)]);
  await run("a", QUICK);
  expect(ended).toEqual([
    "b is answered",
    "a: the job waited for over 4000 ms",
    "a: the job ran for over 6000 ms",
    "a is answered",
  ]);
});

test("owners take turns", async () => {
  const pool = poolOf({ runMs: 60_000, waitMs: 60_000 });
  const ended = [];
  await pool.run("a", QUICK);
  await Promise.all([..."aaaaab"].map((owner) => pool.run(owner, QUICK).then(() => ended.push(owner))));
  expect(ended.at(-1)).toBe("a");
});

test("loops that give way let a timer fire, and each other go on", async () => {
  const steps = [0, 0];
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  }, 30);
  await Promise.all(
    steps.map(async (_, index) => {
      for (; !hasFired && steps[index] < 2e7; steps[index]++) await giveWay();
    }),
  );
  expect([hasFired, Math.min(...steps) > 0]).toEqual([true, true]);
});

test("steps run one at a time with the event loop turning between them, even after one fails", async () => {
  const seen = [];
  const step = (name) =>
    inOwnTurn(async () => {
      seen.push(`${name} begins`);
      await new Promise((resolve) => setTimeout(resolve, 5));
      setImmediate(() => seen.push("a request"));
      throw new Error(name);
    }).catch(({ message }) => message);
  expect(await Promise.all([step("a"), step("b")])).toEqual(["a", "b"]);
  expect(seen.slice(0, 3)).toEqual(["a begins", "a request", "b begins"]);
});
