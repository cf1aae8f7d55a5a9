import { describe, expect, it } from "vitest";
import { keyFor } from "../../src/client/index.ts";
import { codesOf, makeWorld } from "../support/world.ts";

const PURPOSE = "Refund jane@example.com after her diagnosis";
const PROSE = /jane|diagnosis/i;

describe("a default key", () => {
  it("is the same for the same send, through a rotation, and holds no prose", async () => {
    const world = await makeWorld({ humans: ["owner", "alice"], agents: ["builder", "other"] });
    const send = ["send", "builder", PURPOSE, "--push", "origin:agent/a"];
    const { key } = await world.must("owner", ...send);
    expect(key).toMatch(/^w-[0-9a-f]{12}$/);
    await world.must("owner", "rotate", "token");
    expect(await world.must("owner", ...send)).toMatchObject({ decision: "UNCHANGED", key });
    expect(codesOf(await world.ask("owner", ...send, "--paths", "src/**"))).toEqual(["key_in_use"]);
    expect(JSON.stringify(await world.receipts())).not.toMatch(PROSE);

    const same = { to: "builder", purpose: PURPOSE, push: { remote: "origin", branch: "agent/a" } };
    const owner = world.client("owner");
    expect(await keyFor(owner, same)).toBe(key);
    const refund = (charge) => [{ name: "refund", tool: "http_request", params: { charge } }];
    const others = [
      { to: "other" },
      { purpose: `${PURPOSE} again` },
      { push: { remote: "origin", branch: "agent/b" } },
      { actions: refund("1") },
      { actions: refund("2") },
      { parent: { key: "p" } },
    ].map((change) => keyFor(owner, { ...same, ...change }));
    const keys = await Promise.all([key, ...others, keyFor(world.client("alice"), same)]);
    expect(new Set(keys).size).toBe(8);

    // All that the chain shows is the same, and only the secret differs.
    owner.identity.naming_secret = "another";
    expect(await keyFor(owner, same)).not.toBe(key);
  });

  it("finds a send that an earlier version named by its words", async () => {
    const world = await makeWorld();
    const key = "refund-jane-example-com-after-her-diagnosis";
    const send = ["send", "builder", PURPOSE, "--push"];
    await world.must("owner", ...send, "origin:agent/a", "--key", key);
    expect(await world.must("owner", ...send, "origin:agent/a")).toMatchObject({
      decision: "UNCHANGED",
      key,
    });
    expect((await world.must("owner", ...send, "origin:agent/b")).key).toMatch(/^w-/);
  });

  it("keeps the purpose of started work out of its key, its branch and the chain", async () => {
    const world = await makeWorld();
    await world.must(
      "owner",
      "grant",
      "builder",
      "--push",
      "origin:agent/**",
      "--paths",
      "src/**",
      "--start",
    );
    const { key, checkout } = await world.must("builder", "start", PURPOSE, "--clone", "work");
    const { commit } = await world.push(checkout.dir, { "src/a.js": "1\n" });
    expect(await world.tip(`agent/${key}`)).toBe(commit);
    expect(JSON.stringify(await world.receipts())).not.toMatch(PROSE);
  });
});
