// Proposed HTTP requests that take long to check, or whose endpoint does not answer.
import assert from "node:assert/strict";
import { approveReview } from "../../src/client/index.ts";
import type { Bench } from "../support/bench.ts";
import { expectDecision, times } from "../support/measure.ts";
import { listen } from "../support/repositories.ts";
import { openScene, outcomeOf, until } from "./scene.ts";

const WORDS = String.raw`^([a-zA-Z0-9]+\s?)*$`;
const SENTENCE = "Please refund this order because the parcel never reached the customer.";
/** As many as the broker sends to one endpoint at once. */
const HANGING = 8;

const endpointAt = (origin: string) =>
  ({ origin, method: "POST", path: "/", confirm: "response", timeout: "100s" }) as const;
const requestTo = (endpoint: string) => ({
  actions: [{ name: "call", tool: "http_request", params: { endpoint } }],
});

async function schemaPattern(bench: Bench, name: string, pattern: string, refusal: string): Promise<void> {
  const body_schema = { type: "object", properties: { note: { type: "string", pattern } } };
  const shop = { ...endpointAt(await listen(bench, (_, response) => response.end())), body_schema };
  const scene = await openScene(bench, { settings: { endpoints: { shop } } });
  const held = await scene.claim("refund", requestTo("shop"));
  const propose = async (note: string) =>
    outcomeOf(await scene.heavy.call("propose", { ...held, action: "call", params: { note } }));
  await scene.watch(name, async () => {
    assert.equal(await propose(SENTENCE), refusal);
    assert.equal(await propose("Please refund"), "STAGED");
  });
}

async function hangingEndpoint(bench: Bench): Promise<void> {
  const hanging: { end(): void }[] = [];
  let answered = 0;
  const slow = endpointAt(await listen(bench, (_, response) => hanging.push(response)));
  const quick = endpointAt(await listen(bench, (_, response) => response.end(() => answered++)));
  const scene = await openScene(bench, { settings: { endpoints: { slow, quick } } });

  /** Approves requests that wait for other work, so that the broker sends them by itself. Gives what ends that work. */
  async function queue(endpoint: string, count: number) {
    const before = await scene.claim(`before-${endpoint}`, { expect: "out.txt" });
    for (const key of times(count, (index) => `${endpoint}-${index}`)) {
      const held = await scene.claim(key, { ...requestTo(endpoint), after: [before.key] });
      expectDecision(await scene.heavy.call("propose", { ...held, action: "call", params: {} }), "STAGED");
      await approveReview(scene.owner, await scene.review(key));
    }
    return () =>
      scene.heavy.call("complete", { ...before, files: [{ path: "out.txt", base64: btoa("done") }] });
  }
  const [releaseSlow, releaseQuick] = [await queue("slow", HANGING), await queue("quick", 1)];
  await scene.watch(`A request to one endpoint, while ${HANGING} hang at another`, async () => {
    await releaseSlow();
    await until("all hang", () => hanging.length === HANGING);
    assert.equal(answered, 0);
    await releaseQuick();
    await until("the other endpoint is called", () => answered === 1);
    for (const response of hanging) response.end();
  });
}

export async function worstRequests(bench: Bench): Promise<void> {
  await schemaPattern(
    bench,
    "A sentence against a schema's pattern that backtracks",
    WORDS,
    "params_invalid",
  );
  await schemaPattern(
    bench,
    "The same with a lookahead, until its time limit",
    `(?=.*refund)${WORDS}`,
    "time_limit_exceeded",
  );
  await hangingEndpoint(bench);
}
