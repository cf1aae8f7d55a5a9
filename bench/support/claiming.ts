// The three ways to claim, each as a contender whose every lap takes work that is new to it.
import { loadRegistry, openLedger } from "../../src/index.ts";
import type { Bench } from "./bench.ts";
import { enqueue } from "./fill.ts";
import type { BenchHome, InProcess, Served } from "./home.ts";
import { type Contender, expectDecision, timeEach } from "./measure.ts";
import { standalone } from "./packets.ts";
import { plainClaims } from "./plain-claims.ts";

export const MANY = 64;
export const ROUNDS = 5;

export interface Load {
  count: number;
  inFlight: number;
}

export const describeLoad = ({ inFlight }: Load) =>
  inFlight === 1 ? "one at a time" : `${inFlight} in flight`;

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

/** `openLedger` with a signing key. */
export async function libraryClaimer(bench: Bench, location: string): Promise<Claimer> {
  const { registry: text, workspace, packets } = standalone(bench);
  const registry = loadRegistry(text);
  const ledger = await openLedger(location, { signingKey: bench.seeded.key("ledger") });
  bench.defer(() => ledger.close());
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

export function httpClaimer(bench: Bench, { url, identities }: Served, keys: string[]): Claimer {
  const { claim, close } = plainClaims(url, identities.builder.token, MANY);
  bench.defer(close);
  return claimerOf(bench, keys, claim);
}
