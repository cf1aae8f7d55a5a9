import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, test } from "vitest";
import { accessibilityFaults, lacksBrowser, PHONE, scrollsSideways } from "../../support/browser.ts";
import { makeWorld } from "../../support/world.ts";
import { busyWorld } from "./scene.ts";
import { newPage, press, sees, signIn, visit } from "./support.ts";

const keysOn = (page) => page.locator(".row .name a").allTextContents();
const expectKeys = (page, keys) => expect.poll(() => keysOn(page), { timeout: 30_000 }).toEqual(keys);

describe.skipIf(lacksBrowser)("the console", () => {
  test("every page passes axe and fits, in light and dark and on a phone, and its action works", async () => {
    const world = await busyWorld();
    const page = await signIn(world);
    const origins = new Set();
    page.on("request", (request) => origins.add(new URL(request.url()).origin));
    await page.reload();
    for (const [place, text] of [
      ["", "Needs a person"],
      ["operation?key=version-flag", "path_outside_scope"],
      ["operation?key=flaky-upload", "May I raise the timeout"],
      ["operation?key=absent", "There is no work under absent"],
      ["review?key=version-flag", "A symbolic link"],
      ["review?key=retry-budget", "Nothing is waiting for review"],
      ["receipts", "The chain holds"],
      ["trends", "path_outside_scope"],
      ["trends", "A commit changes a file that the handoff does not allow"],
      ["account", "You have none here"],
    ]) {
      await visit(page, place);
      await sees(page, text);
      for (const [colorScheme, size] of [
        ["dark", PHONE],
        ["light", { width: 1280, height: 800 }],
      ]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize(size);
        expect(await accessibilityFaults(page), `${place} in ${colorScheme}`).toEqual([]);
        expect(await scrollsSideways(page), `${place} at ${size.width}`).toBe(false);
      }
    }
    expect([...origins]).toEqual([new URL(page.url()).origin]);

    await page.getByLabel("Your trace viewer's address").fill("https://traces.test/trace/{trace_id}");
    await visit(page, "operation?key=version-flag");
    const trace = (await world.show("version-flag")).trace_id;
    expect(await page.getByRole("link", { name: trace }).getAttribute("href")).toBe(
      `https://traces.test/trace/${trace}`,
    );
    await page
      .getByRole("list", { name: "Before it" })
      .getByRole("link", { name: "parse-options verified" })
      .waitFor();
    await page
      .getByRole("list", { name: "After it" })
      .getByRole("link", { name: "release-notes queued" })
      .waitFor();

    await visit(page, "");
    await expectKeys(page, [
      "load-test",
      "nightly-audit",
      "version-flag",
      "flaky-upload",
      "retry-budget",
      "release-notes",
      "parse-options",
    ]);
    await page.getByRole("link", { name: "Answer flaky-upload" }).click();
    await page.getByLabel("Your answer").fill("Yes");
    await press(page, "Send the answer");
    await world.reaches("flaky-upload", "working");
    expect((await world.show("flaky-upload")).notice).toMatchObject({ kind: "answered", text: "Yes" });

    await visit(page, "operation?key=nightly-audit");
    await press(page, "Offer it again");
    await sees(page, "Attempt 2");
  });

  test("the board is live, paged and searchable, and receipts are filtered and exported", async () => {
    const world = await makeWorld();
    const owner = world.client("owner");
    const page = await signIn(world);
    const keys = Array.from({ length: 60 }, (_, index) => `job-${100 + index}`);
    for (const key of keys) await owner.call("report", { key, event: "delegated", to: "builder" });
    await expectKeys(page, keys.slice(0, 50));
    await page.getByRole("link", { name: "Next page" }).click();
    await expectKeys(page, keys.slice(50));
    await page.getByRole("searchbox").pressSequentially("JOB 13");
    await expectKeys(page, keys.slice(30, 40).reverse());
    await page.getByRole("searchbox").fill("job");
    await page.getByRole("link", { name: "Next page" }).click();
    await expectKeys(page, keys.slice(0, 10).reverse());
    await page.getByRole("searchbox").fill("resume");
    await sees(page, "Nothing matches");
    await world.must("owner", "send", "builder", "Write a résumé", "--key", "late");
    await expectKeys(page, ["late"]);
    const short = { operations: [], next: "2", searched_back_to: "2020-01-01T00:00:00.000Z" };
    await page.route(/console\/search\?text=101$/, (route) => route.fulfill({ json: short }));
    await page.getByRole("searchbox").fill("101");
    await sees(page, "Older operations have not been searched");
    await page.getByRole("link", { name: "Next page" }).click();
    await sees(page, "Nothing older matches");
    await owner.call("cancel", { key: "job-100" });
    await page.getByRole("link", { name: "1 Closed" }).click();
    await expectKeys(page, ["job-100"]);
    await owner.call("hold", {});
    await sees(page, "The broker is on hold");

    await visit(page, "receipts");
    await page.getByLabel("Any word in a row").fill("cancelled");
    await expect
      .poll(() => page.locator(".receipt a").allTextContents(), { timeout: 30_000 })
      .toEqual(["job-100"]);
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export the chain")]);
    expect(readFileSync(await download.path(), "utf8")).toBe(
      (await world.run("owner", ["receipts", "export"])).stdout,
    );
  });

  test("an edited receipt shows as a break, and a spent link and a sign-out say how to get back in", async () => {
    const world = await makeWorld();
    const { url } = await world.must("owner", "console");
    const page = await newPage();
    await page.goto(url);
    await sees(page, "No handoffs yet");
    const ledger = new DatabaseSync(
      join(world.home, JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8")).database),
      { timeout: 60_000 },
    );
    ledger.exec(
      "UPDATE waybill_receipts SET line = replace(line, 'link_issued', 'link_edited') WHERE seq = 2",
    );
    ledger.close();
    await visit(page, "receipts");
    await sees(page, "The chain breaks at receipt 2");

    await visit(page, "account");
    await press(page, "Sign out");
    await sees(page, "Sign in to Waybill");
    await page.goto(url);
    await sees(page, "This link has been used or has expired");
    expect(await accessibilityFaults(page)).toEqual([]);
  });
});
