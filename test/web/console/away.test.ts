import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { callConsole } from "../../../src/client/console.ts";
import { accessibilityFaults, lacksBrowser, scrollsSideways } from "../../support/browser.ts";
import { BIN } from "../../support/cli.ts";
import { shopWorld } from "../../support/effect-worlds.ts";
import { makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

const LINES = Array.from({ length: 40 }, (_, index) => `line ${index + 1}\n`).join("");

async function expectSound(page, name) {
  for (const width of [320, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await scrollsSideways(page), `${name} at ${width}`).toBe(false);
  }
  expect(await accessibilityFaults(page), name).toEqual([]);
}

describe.skipIf(lacksBrowser)("looking back", () => {
  test("a person reads what landed unreviewed and revokes its grant, and an auditor verifies what is exported", async () => {
    const world = await makeWorld({ repository: { files: { "src/a.txt": LINES } } });
    await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "src/**");
    const key = "it's mine";
    await world.must(
      "owner",
      "send",
      "builder",
      "Edit",
      "--key",
      key,
      "--push",
      "origin:agent/x",
      "--pushes",
      "3",
    );
    const work = (await world.must("builder", "claim", key, "--clone", "work")).checkout.dir;
    const { commit } = await world.push(work, { "src/a.txt": LINES.replace("line 30", "line thirty") });
    const page = await signIn(world, { timezoneId: "Australia/Adelaide" });

    await sees(page, "1 change landed with no review");
    await page.getByRole("link", { name: "While you were away" }).click();
    await sees(page, "It landed under owner's grant");
    await press(page, "Show the diff");
    await sees(page, "line thirty");
    await press(page, "Expand 26 unchanged lines");
    await sees(page, "line 20");
    expect(await page.getByText("Comment on a line").count()).toBe(0);
    await world.push(work, { "src/b.txt": "b\n" });
    await sees(page, "Show 1 new change");
    await expectSound(page, "away");
    await press(page, "Mark this one as seen");
    await sees(page, "1 change landed with no review");
    await press(page, "Show 1 new change");
    await press(page, "Revoke the grant");
    await page.getByRole("dialog").getByRole("button", { name: "Revoke the grant" }).click();
    await sees(page, "That grant has been revoked");
    expect((await world.push(work, { "src/c.txt": "c\n" })).stderr).toContain("Staged");

    await world.must("owner", "cancel", key);
    await visit(page, "trends?window=7d");
    await sees(page, "Hours and days are those of Australia/Adelaide");
    await sees(page, "1 decision in 1 task");
    await expectSound(page, "trends");

    // The command that the page shows is run as it stands, by a shell, beside the file and the public key.
    copyFileSync(join(world.home, "broker.pub.json"), join(world.dir, "broker.pub.json"));
    for (const [place, verdict] of [
      [`operation?${new URLSearchParams({ key })}`, "Verified an extract"],
      ["receipts", "every link and every signature"],
      [`receipts?${new URLSearchParams({ key })}`, "Verified an extract"],
    ]) {
      await visit(page, place);
      const label = place === "receipts" ? "Export the chain" : "Export this operation's receipts";
      const [download] = await Promise.all([page.waitForEvent("download"), press(page, label)]);
      await download.saveAs(join(world.dir, download.suggestedFilename()));
      const command = await page.getByText("waybill receipts verify").textContent();
      const script = `waybill() { "$NODE" "$BIN" "$@"; }; ${command}`;
      const env = { NODE: process.execPath, BIN };
      expect(execFileSync("/bin/sh", ["-c", script], { cwd: world.dir, env, encoding: "utf8" })).toContain(
        verdict,
      );
    }
    await expectSound(page, "receipts");

    // Every word that a row shows, apart from its time, finds that row.
    await visit(page, "receipts");
    await sees(page, "Signed in");
    const rows = await page
      .locator(".receipt")
      .evaluateAll((all) =>
        all.map((row) => [
          row.querySelector("button").textContent,
          [...row.querySelector(".what").children].map((part) => part.textContent).join(" "),
        ]),
      );
    expect(rows.join()).toContain(commit.slice(0, 12));
    for (const [number, text] of rows) {
      const { lines } = await callConsole(world.client("owner"), "receiptPage", {
        word: `${number} ${text.toUpperCase()}`,
      });
      expect(
        lines.map((line) => `#${JSON.parse(line).seq}`),
        text,
      ).toContain(number);
    }
    const { lines } = await callConsole(world.client("owner"), "receiptPage", {
      word: `landed ${commit.slice(0, 7)}`,
    });
    expect(lines.map((line) => JSON.parse(line).decision)).toEqual(["executed"]);

    await sees(page, "The chain holds");
    const { database } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8"));
    const ledger = new DatabaseSync(join(world.home, database), { timeout: 60_000 });
    ledger.exec("UPDATE waybill_receipts SET line = replace(line, 'owner', 'other') WHERE seq = 2");
    onTestFinished(() => ledger.close());
    await page.reload();
    await sees(page, "The chain holds");
    await sees(page, "last check of everything began on");
    await press(page, "Check everything again");
    await sees(page, "The chain breaks at receipt 2");
    ledger.exec("UPDATE waybill_receipts SET line = 'garbage' WHERE seq = 1");
    await page.reload();
    await sees(page, "This receipt is damaged");
    await press(page, "Check everything again");
    await sees(page, "The chain breaks at receipt 1");
  }, 300_000);

  test("a request that went out under a grant is shown with its arguments", async () => {
    const { world } = await shopWorld();
    await world.must("owner", "grant", "builder", "--tool", "refund");
    await world.client("builder").call("call", { name: "refund", params: { charge: "ch_7", amount: 42 } });
    const page = await signIn(world);
    await visit(page, "away");
    await page.getByRole("button", { name: /^Show / }).click();
    await sees(page, "/charges/ch_7/refunds");
    await sees(page, '{"amount":42}');
  });
});
