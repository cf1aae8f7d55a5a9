// Everybody else, in a process of its own, so that making a large input does not delay it.
// One message starts it. The next stops it, and is answered with its longest waits.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Client as Connection } from "undici";
import { expectDecision, timeOnce } from "../support/measure.ts";
import { plainClaims } from "../support/plain-claims.ts";
import { Seeded } from "../support/seeded.ts";

export interface Waits {
  healthMs: number;
  claimMs: number;
}

const WARM_UPS = 20;
const PAUSE_MS = { health: 10, claim: 50 };

const [url = "", token = "", ...keys] = process.argv.slice(2);
const [connection, claims, seeded] = [new Connection(url), plainClaims(url, token, 1), new Seeded(token)];
let isWatching = true;

async function askHealth(): Promise<void> {
  const { statusCode, body } = await connection.request({ method: "GET", path: "/healthz" });
  await body.dump();
  if (statusCode !== 200) throw new Error(`/healthz gave ${statusCode}`);
}

async function claim(): Promise<void> {
  const key = keys.pop();
  if (key === undefined) throw new Error("the input took so long that no work is left to claim");
  expectDecision(await claims.claim(key, seeded.claimToken()), "ACCEPT");
}

async function longestOf(request: () => Promise<unknown>, pauseMs: number): Promise<number> {
  let longest = 0;
  while (isWatching) {
    longest = Math.max(longest, (await timeOnce(request)).ms);
    await sleep(pauseMs);
  }
  return longest;
}

process.on("disconnect", () => process.exit());
for (let count = 0; count < WARM_UPS; count++) await Promise.all([askHealth(), claim()]);
process.send?.("ready");

await once(process, "message");
const waits = Promise.all([longestOf(askHealth, PAUSE_MS.health), longestOf(claim, PAUSE_MS.claim)]);
process.send?.("watching");

await once(process, "message");
isWatching = false;
const [healthMs, claimMs] = await waits;
process.send?.({ healthMs, claimMs } satisfies Waits, () => process.exit());
