// The three ways to claim, each as a contender whose every lap takes work that is new to it.
import { Pool } from "undici";
import { loadRegistry, openLedger } from "../src/index.ts";
import { sodiumCrypto } from "../src/node/sodium.ts";
import type { JsonObject } from "../src/protocol/values.ts";
import { enqueue, inBulk } from "./fill.ts";
import type { Bench } from "./frame.ts";
import type { BenchHome, InProcess, Served } from "./home.ts";
import { type Contender, expectDecision, timeEach } from "./measure.ts";
import { newParcel, standalone } from "./packets.ts";

export const MANY = 64;
export const ROUNDS = 5;

export interface Load {
  count: number;
  inFlight: number;
}

export type Claimer = (load: Load) => Contender;

export function loadsFor(bench: Bench): { one: Load; many: Load } {
  return {
    one: { count: bench.upTo(400, 20), inFlight: 1 },
    many: { count: bench.upTo(1280, 2 * MANY), inFlight: MANY },
  };
}

/** Sends as much as these loads will claim, with the warm-up. */
export function enqueueFor(bench: Bench, made: BenchHome, ...loads: Load[]): Promise<string[]> {
  return enqueue(bench, made, (ROUNDS + 1) * loads.reduce((sum, { count }) => sum + count, 0));
}

/** `openLedger` with a signing key, on a ledger that holds `held` claims already. */
export async function libraryClaimer(
  bench: Bench,
  location: string,
  { policy = {}, held = 0 }: { policy?: JsonObject; held?: number } = {},
): Promise<Claimer> {
  const { registry: text, workspace, owner, packets } = standalone(bench, policy);
  const registry = loadRegistry(text);
  const ledger = await openLedger(location, { signingKey: bench.seeded.key("ledger") });
  bench.defer(() => ledger.close());
  await inBulk(held, async () => {
    const { packet, file } = newParcel(bench.seeded, owner);
    const inMemory = { find: () => ({ sha256: sodiumCrypto.sha256(file.content) }) };
    expectDecision(await ledger.claim(packet, { registry, workspace: inMemory }), "ACCEPT");
  });
  const claim = async (packet: Buffer) =>
    expectDecision(await ledger.claim(packet, { registry, workspace }), "ACCEPT");
  return ({ count, inFlight }) =>
    () =>
      timeEach(packets(count), claim, inFlight);
}

function claimerOf(
  bench: Bench,
  keys: string[],
  claim: (key: string, token: string) => Promise<object>,
): Claimer {
  return ({ count, inFlight }) =>
    () => {
      if (keys.length < count) throw new Error("too little work was sent");
      const requests = keys.splice(0, count).map((key) => ({ key, token: bench.seeded.claimToken() }));
      return timeEach(
        requests,
        async ({ key, token }) => expectDecision(await claim(key, token), "ACCEPT"),
        inFlight,
      );
    };
}

export function brokerClaimer(bench: Bench, { call }: InProcess, keys: string[]): Claimer {
  return claimerOf(bench, keys, (key, claim_token) => call("builder", "claim", { key, claim_token }));
}

/** One claim as a plain request, with no retry. The client shares the broker's cores, so it is a lean one. */
export function plainClaims(bench: Bench, { url, identities }: Served, connections: number) {
  const pool = new Pool(url, { connections });
  bench.defer(() => pool.destroy());
  const headers = { authorization: `Bearer ${identities.builder.token}`, "content-type": "application/json" };
  return async (key: string, claim_token: string) => {
    const request = {
      method: "POST",
      path: `/v1/operations/${key}/claim`,
      headers,
      body: JSON.stringify({ claim_token }),
    };
    const response = await pool.request(request);
    const answer = (await response.body.json()) as object;
    return { status: response.statusCode, retryAfter: response.headers["retry-after"], answer };
  };
}

export function httpClaimer(bench: Bench, served: Served, keys: string[]): Claimer {
  const claim = plainClaims(bench, served, MANY);
  return claimerOf(bench, keys, async (key, token) => (await claim(key, token)).answer);
}
