import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { signGrant } from "../../../src/api/grant-terms.ts";
import { approveWhatWaits } from "../../support/effect-worlds.ts";
import { tempFolder } from "../../support/git.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

test("a kind of effect from outside has its own review, grant coverage and output", async () => {
  const board = join(tempFolder(), "board.txt");
  writeFileSync(board, "");
  const module = join(import.meta.dirname, "connector.mjs");
  const world = await makeWorld({
    settings: { connectors: [{ module, options: { boards: { origin: board } } }] },
  });
  async function propose(key, topic) {
    await world.must(
      "owner",
      "send",
      "builder",
      "Pin it",
      "--key",
      key,
      "--action",
      `notice:pin?board=origin&topic=${topic}`,
    );
    await world.must("builder", "claim", key);
    return world.run("builder", ["propose", key, "pin", "--param", `word=${key}`]);
  }
  const owner = world.client("owner");
  async function grant(id, remote) {
    const scope = { type: "notice", remote, branches: "lunch/*", paths: ["**"], uses: 5 };
    const terms = {
      ...scope,
      id,
      receiver: "builder",
      expires_at: "2099-01-01T00:00:00Z",
      start: false,
      review: false,
    };
    return owner.call("grant", { grant: signGrant(owner.identity.broker, terms, await owner.signer()) });
  }

  // A grant for pushes to a remote of the same name covers none of it.
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "**");
  expect((await propose("first", "agent/x")).code).toBe(3);
  expect((await approveWhatWaits(world, "first")).review).toMatch(
    /Pin a notice under agent\/x\n {2}\| first/,
  );
  expect((await world.run("builder", ["wait", "first"])).stdout).toContain('"ticket": "slip-1"');

  expect(codesOf(await grant("g-00000000000a", "attic"))).toEqual(["remote_unknown"]);
  expect((await grant("g-00000000000b", "origin")).result).toBe("done");
  expect(await propose("inside", "lunch/friday")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("slip-2"),
  });
  expect((await propose("outside", "payroll/march")).code).toBe(3);
  expect(readFileSync(board, "utf8")).toMatch(/^\w+ first\n\w+ inside\n$/);

  const receipts = await world.receipts();
  expect(receipts.findLast(({ decision }) => decision === "executed")).toMatchObject({
    grant: "g-00000000000b",
    output_sha256: expect.stringMatching(/^[0-9a-f]{64}$/),
  });
  expect(JSON.stringify(receipts)).not.toContain("slip-");
});
