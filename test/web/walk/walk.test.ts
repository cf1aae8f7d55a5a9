// For a longer walk, with every control listed: WAYBILL_WALK_STEPS=2000 WAYBILL_WALK_SEED=2 npx vitest run test/web/walk
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { lacksBrowser } from "../../support/browser.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { busyWorld } from "../console/scene.ts";
import { signIn } from "../console/support.ts";
import { usePlayground } from "../playground/support.ts";
import { Walk } from "./walk.ts";

const { WAYBILL_WALK_SEED: seed = "1", WAYBILL_WALK_STEPS } = process.env;
const steps = Number(WAYBILL_WALK_STEPS ?? 70);
const timeout = 240_000 + steps * 2000;

/** The pages are read from the site's source, so that a new one has to be reached too. */
function pagesIn(site, pattern) {
  const source = readFileSync(new URL(`../../../web/${site}/app.tsx`, import.meta.url), "utf8");
  return [...new Set([...source.matchAll(pattern)].map(([, name]) => name.toLowerCase()))];
}

async function expectWalk(walk, pages) {
  await walk.run(steps, pages).finally(() => console.log(walk.report()));
  expect([...walk.visited]).toEqual(expect.arrayContaining(pages));
}

describe.skipIf(lacksBrowser)("a random walk", () => {
  const open = usePlayground();

  test("meets no error in the playground", { timeout }, async () => {
    const pages = pagesIn("playground", /^ {4}name: "(\w+)"/gm);
    expect(pages).toContain("race");
    const { page } = await open("checks");
    await expectWalk(new Walk(page, { seed, enter: async () => {} }), pages);
  });

  test("meets no error in the console", { timeout }, async () => {
    const pages = pagesIn("console", /if \(page === "([\w-]*)"/g);
    expect(pages).toEqual(expect.arrayContaining(["", "review", "account"]));
    const world = await busyWorld();
    await grantTicketless(world, "--routine", "--uses", "1000");
    const agent = await containerOf(world);
    let round = 0;
    // The walk decides and cancels what it finds, so an agent keeps pushing: once with no review, and once for one.
    async function replenish() {
      if (round > 0)
        for (const whom of [[], ["--agent", "builder"]]) await world.run("owner", ["resume", ...whom]);
      const name = `round-${++round}`;
      const routine = await agent.push(`agent/${name}`, { [`src/${name}.js`]: "export {};\n" });
      const flagged = await agent.push(`agent/${name}-build`, { "package.json": "{}\n" });
      return [routine.code, flagged.stderr];
    }
    expect(await replenish()).toEqual([0, expect.stringContaining("waybill wait")]);
    const page = await signIn(world, { enrol: true });
    const isInside = () => page.locator("header nav").isVisible();
    async function enter() {
      // Signing out reloads the page, which must not cut the next sign-in short.
      await page.goto("about:blank").catch(() => page.goto("about:blank"));
      await page.goto((await world.must("owner", "console")).url);
      await page.locator("header nav").waitFor();
    }
    await expectWalk(new Walk(page, { seed, enter, isInside, replenish }), pages);
    await world.receipts();
  });

  test.each([
    ["an uncaught error", () => addEventListener("click", () => JSON.parse("{"))],
    [
      "the page is blank",
      () => addEventListener("click", () => setTimeout(() => document.body.replaceChildren())),
    ],
    ["an error boundary appeared", () => delete Map.groupBy],
  ])("fails with '%s' where that has been planted", async (fault, plant) => {
    const { page, faults } = await open("checks");
    await page.addInitScript(plant);
    await expect(
      new Walk(page, { seed, enter: async () => {} }).run(0, ["states", "nowhere"]),
    ).rejects.toThrow(fault);
    await page.close();
    faults.length = 0;
  });
});
