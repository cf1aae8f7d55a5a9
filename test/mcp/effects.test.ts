import { expect, test } from "vitest";
import { approveWhatWaits, hubWorld, shopWorld } from "../support/effect-worlds.ts";
import { commitFiles } from "../support/git.ts";
import { makeWorld } from "../support/world.ts";
import { overHttp, overStdio, sendPush } from "./session.ts";

test.for([overStdio, overHttp])(
  "an action that is not a push is staged, and performed once (%#)",
  async (open) => {
    const { world, shop } = await shopWorld();
    await world.must("owner", "send", "builder", "Refund it", "--key", "order", "--action", "refund");
    const { call } = await open(world);
    const held = { key: "order", claim_token: (await call("claim")).claim_token };
    expect(await call("propose", { ...held, params: { amount: 1001 } })).toMatchObject({
      codes: ["params_invalid"],
    });
    expect((await call("propose", { ...held, action: "deploy" })).text).toContain("plans only refund");
    const proposal = { ...held, params: { charge: "c", amount: 5 } };
    expect(await call("propose", proposal)).toMatchObject({ decision: "STAGED", state: "waiting" });
    await approveWhatWaits(world, "order");
    expect(await call("propose", proposal)).toMatchObject({ decision: "EXECUTED", state: "verified" });
    expect(shop.refunds).toHaveLength(1);
  },
);

test("a pull request follows its push, and its feedback can be read", async () => {
  const { world, hub } = await hubWorld();
  await sendPush(world, "flag", "--pr", "--expect", "pr-open");
  const { call } = await overStdio(world);
  await commitFiles((await call("claim")).folder, { "src/a": "1" });
  expect(await call("feedback", { key: "flag" })).toMatchObject({ codes: ["pull_request_missing"] });
  expect(await call("propose", { key: "flag" })).toMatchObject({ decision: "STAGED" });
  await approveWhatWaits(world, "flag");
  expect(hub.pulls).toHaveLength(1);
  expect(await call("feedback", { key: "flag" })).toMatchObject({ decision: "OK", state: "verified" });
});

test("an agent starts work of its own only under a grant", async () => {
  const world = await makeWorld();
  const { call } = await overStdio(world);
  const key = "tidy";
  expect(await call("start", { key, purpose: "Tidy up" })).toMatchObject({ codes: ["grant_unknown"] });
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "src/**", "--start");
  const { folder } = await call("start", { key, purpose: "Tidy up" });
  await commitFiles(folder, { "src/a": "1" });
  expect(await call("propose", { key })).toMatchObject({ decision: "EXECUTED", state: "verified" });
});
