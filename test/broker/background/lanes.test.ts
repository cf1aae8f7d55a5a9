import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { approveReview } from "../../../src/client/approve.ts";
import { sendHandoff } from "../../../src/client/send.ts";
import { newToken } from "../../../src/node/crypto.ts";
import { listen } from "../../support/faults.ts";
import { refundEndpoint, SHOP_TOKEN, startShop } from "../../support/targets.ts";
import { makeWorld } from "../../support/world.ts";

/** As many as one lane runs at once. */
const SLOW_KEYS = Array.from({ length: 8 }, (_, index) => `slow-${index}`);

/** A server that takes requests and never answers. */
async function startSilence() {
  const silence = { url: "", requests: 0 };
  silence.url = await listen(() => silence.requests++);
  return silence;
}

async function claimed(world, key, terms) {
  await sendHandoff(world.client("owner"), { key, to: "builder", purpose: key, ...terms });
  const claim_token = newToken("ct");
  await world.client("builder").call("claim", { key, claim_token });
  return { key, claim_token };
}

test("a condition that hangs delays no other", async () => {
  const silence = await startSilence();
  const quick = { url: `${await listen((_, response) => response.end())}/done` };
  const world = await makeWorld({
    settings: { conditions: { slow: { url: `${silence.url}/done`, timeout: "100s" }, quick } },
  });
  const complete = async (key, expected) =>
    world.client("builder").call("complete", await claimed(world, key, { expect: expected }));
  for (const key of SLOW_KEYS) await complete(key, "http:slow");
  await expect.poll(() => silence.requests).toBe(SLOW_KEYS.length);
  await complete("quick", "http:quick");
  await world.reaches("quick", "verified");
});

test("an endpoint that hangs delays no other", async () => {
  const [world, silence, shop] = [await makeWorld(), await startSilence(), await startShop()];
  writeFileSync(join(world.home, "shop-token"), SHOP_TOKEN, { mode: 0o600 });
  world.configure({
    endpoints: { slow: refundEndpoint(silence.url, { timeout: "100s" }), quick: refundEndpoint(shop.url) },
  });
  const owner = world.client("owner");
  // Work that is approved before its dependency is done is left to the sweeper.
  async function stageAfter(dependency, key, action) {
    await world.must(
      "owner",
      "send",
      "builder",
      key,
      "--key",
      key,
      "--action",
      action,
      "--after",
      dependency,
    );
    await world.must("builder", "claim", key);
    await world.ask("builder", "propose", key, action, "--param", "charge=1", "--param", "amount:=1");
    await approveReview(owner, await owner.call("review", { key }));
  }
  const files = [{ path: "out.txt", base64: btoa("done") }];
  const [first, second] = [
    await claimed(world, "first", { expect: "out.txt" }),
    await claimed(world, "second", { expect: "out.txt" }),
  ];
  for (const key of SLOW_KEYS) await stageAfter("first", key, "slow");
  await stageAfter("second", "quick", "quick");
  await world.client("builder").call("complete", { ...first, files });
  await expect.poll(() => silence.requests, { timeout: 30_000 }).toBe(SLOW_KEYS.length);
  await world.client("builder").call("complete", { ...second, files });
  await world.reaches("quick", "verified");
});
