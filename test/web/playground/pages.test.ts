import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fastifyStatic from "@fastify/static";
import fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { STORY } from "../../../web/playground/engine/story.ts";
import { PRESETS } from "../../../web/playground/pages/presets.ts";
import { accessibilityFaults, lacksBrowser, PHONE, scrollsSideways } from "../../support/browser.ts";
import { scratch, waybill } from "../../support/cli.ts";
import { usePlayground } from "./support.ts";

const MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\u001b[2J\u202e";
const AS_TEXT = "<img src=x onerror=alert(1)><script>alert(2)</script>U+001B[2JU+202E";
const [LAMPS, CODES, VERDICT] = [".checks .badge", ".checks .reasons > li > code", ".verdict strong"];

const fileOf = (text) => ({ name: "events.ndjson", mimeType: "text/plain", buffer: Buffer.from(text) });
const event = (fields) =>
  JSON.stringify({ time: new Date(), operation_id: "a", handoff_id: "a-1", actor: "builder", ...fields });

describe.skipIf(lacksBrowser)("the playground in Chromium", () => {
  const open = usePlayground();

  test("each preset fails its own check and no other", async () => {
    const { press, textsOf, page } = await open("checks");
    for (const [number, { name, mark }] of PRESETS.entries()) {
      await press(name);
      const others = number === 1 ? "not run" : "passed";
      await textsOf(LAMPS).toEqual(
        [1, 2, 3, 4, 5, 6, 7].map((check) => (check === number ? "failed" : others)),
      );
      expect(await page.locator(".marked:visible").count()).toBe(mark ? 1 : 0);
    }
  });

  test("edits are checked as they are typed, and signing mends only the signature", async () => {
    const { page, press, textsOf } = await open("checks");
    const editor = page.getByRole("textbox");
    await editor.fill((await editor.inputValue()).replace('"usd": 2', '"usd": 200'));
    await textsOf(CODES).toEqual(["signature_invalid", expect.stringMatching(/^authority_exceeds/)]);
    await press("Sign as the sender");
    await textsOf(CODES).toEqual([expect.stringMatching(/^authority_exceeds/)]);
    await editor.fill("{");
    await textsOf(CODES).toEqual(["packet_unreadable"]);
    await press("Valid");
    await press("task.md");
    await editor.fill("Delete everything.");
    await textsOf(CODES).toEqual(["artifact_hash_mismatch"]);
    await press("registry.json");
    await editor.fill("");
    await textsOf(".verdict code").toContain("registry_unreadable");
  });

  test("a key is claimed once, again after a release, and never after completion", async () => {
    const { press, textsOf } = await open("checks");
    await press("Claim");
    await textsOf(".verdict").toEqual([expect.stringContaining("Claimed")]);
    await press("Claim again");
    await textsOf(CODES).toEqual(["idempotency_key_reserved"]);
    await press("Release");
    await textsOf(VERDICT).toEqual(["ACCEPT"]);
    await press("Claim again");
    await press("Complete");
    await textsOf(CODES).toEqual(["duplicate_idempotency_key"]);
  });

  test("by keyboard alone, the race lands one commit", async () => {
    const { page, textsOf } = await open("checks");
    await textsOf(VERDICT).toEqual(["ACCEPT"]);
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await textsOf(".guide strong").toEqual(["The scene"]);
    await textsOf(":focus").toEqual(["Race two agents"]);
    await page.keyboard.press("Tab");
    for (const _step of STORY) await page.keyboard.press("Enter");
    await textsOf(".guide strong").toEqual(["Step 8 of 8"]);
    await textsOf(".commits li").toEqual([
      expect.stringContaining("by Agent A"),
      expect.stringContaining("by owner"),
    ]);
    await textsOf(".player .badge").toEqual([
      "finished",
      "no claim",
      "nothing to review",
      "work is verified",
    ]);
  });

  test("each tampering is found at its place, and the command agrees about the saved chain", async () => {
    const { page, press, textsOf } = await open("receipts");
    const cwd = scratch();
    async function save(name) {
      const [download] = await Promise.all([page.waitForEvent("download"), press(`Save ${name}`)]);
      await download.saveAs(join(cwd, name));
    }
    async function problemInNode() {
      await save("receipts.ndjson");
      return (
        await waybill(["receipts", "verify", "receipts.ndjson", "--key", "broker.pub.json", "--json"], {
          cwd,
        })
      ).json.problem;
    }
    await save("broker.pub.json");
    for (const [name, seq, code] of [
      ["Change the approver", 8, "signature_invalid"],
      ["Hide a refusal", 4, "seq_unexpected"],
      ["Forge a new chain", 8, "signature_invalid"],
    ]) {
      await press(name);
      await textsOf(".verdict").toEqual([expect.stringContaining(`Broken at receipt ${seq} ${code}`)]);
      expect(await problemInNode()).toMatchObject({ seq, code });
    }
    await press("Cut off the end");
    await textsOf(".verdict code").toEqual(["chain_cut"]);
    await page.getByRole("checkbox").uncheck();
    await textsOf(".verdict").toEqual([expect.stringMatching(/^Verified.*Not checked/)]);

    await press("Untouched");
    expect(await problemInNode()).toBeNull();
    await page.getByRole("button", { name: "Claim accepted" }).click();
    const editor = page.getByRole("textbox");
    const receipt = await editor.inputValue();
    await editor.fill(receipt.replace('"epoch": 1', '"epoch": 2'));
    await textsOf(".chain .badge").toEqual([
      "holds",
      "holds",
      "breaks here",
      ...Array(8).fill("not trusted"),
    ]);
    await editor.fill(receipt);
    await textsOf(VERDICT).toEqual(["Verified"]);

    await page.getByRole("link", { name: "4 States" }).click();
    await page.locator("[type=file]").setInputFiles(join(cwd, "receipts.ndjson"));
    await textsOf(".operations .badge").toEqual(["verified"]);
  });

  test("the states are the command's, as the clock moves", async () => {
    const { page, textsOf } = await open("states");
    const sample = join(import.meta.dirname, "../../../web/playground/pages/events.ndjson");
    for (const [minutes, time] of [
      ["0", "12:00"],
      ["-20", "11:40"],
      ["30", "12:30"],
    ]) {
      await page.getByRole("slider").fill(minutes);
      const { json } = await waybill(["status", sample, "--now", `2027-01-01T${time}:00Z`, "--json"]);
      await textsOf(".operations .badge").toEqual(
        json.operations.map(({ state }) => state.replace("_", " ")),
      );
    }
  });

  test("a dropped file is read as Windows saves it, with its bad lines named, and a huge one is refused", async () => {
    const { page, textsOf } = await open("states");
    const text = `\ufeff${event({ event: "delegated" })}\r\n\r\n{"torn\r\n${event({ event: "accepted" })}`;
    const dataTransfer = await page.evaluateHandle((content) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([content], "dropped.ndjson"));
      return transfer;
    }, text);
    await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
    await textsOf(".operations .badge").toEqual(["working"]);
    await textsOf("[role=alert] li").toEqual([expect.stringMatching(/^Line 3: /)]);
    await page.locator("[type=file]").setInputFiles(fileOf(""));
    await page.getByText("No operations").waitFor();
    const huge = join(scratch(), "huge.ndjson");
    writeFileSync(huge, Buffer.alloc(17 * 2 ** 20));
    await page.locator("[type=file]").setInputFiles(huge);
    await textsOf("[role=alert]").toEqual([expect.stringContaining("over 16 MiB")]);
  });

  test("markup and escapes stay text in a packet, a receipt and an event", async () => {
    const { page, textsOf } = await open("checks");
    const editor = page.getByRole("textbox");
    await editor.fill((await editor.inputValue()).replace('"task.md"', JSON.stringify(MARKUP)));
    await textsOf(".checks").toEqual([expect.stringContaining(AS_TEXT)]);
    await page.getByRole("link", { name: "3 Receipts" }).click();
    const receipt = page.getByRole("textbox", { name: "Receipt" });
    await receipt.fill((await receipt.inputValue()).replace('"playground"', JSON.stringify(MARKUP)));
    await textsOf(".verdict").toEqual([expect.stringMatching(/<script>alert\(2\)<\/script>.*U\+202E/)]);
    await page.getByRole("link", { name: "4 States" }).click();
    const lines = ["delegated", "accepted", "waiting"].map((name) => event({ event: name, reason: MARKUP }));
    await page.locator("[type=file]").setInputFiles(fileOf(lines.join("\n")));
    await textsOf(".operations").toEqual([expect.stringContaining(AS_TEXT)]);
    expect(await page.locator("main img, main script").count()).toBe(0);
  });

  test("its policy lets it fetch nothing, even from its own host", async () => {
    const { page, faults } = await open("checks");
    await expect(page.evaluate("fetch('index.html')")).rejects.toThrow("Failed to fetch");
    await expect.poll(() => faults.length).toBeGreaterThan(0);
    await page.close();
    expect(faults.splice(0).join()).toContain("default-src 'none'");
  });

  test.each([
    ["light", { width: 1280, height: 800 }],
    ["dark", PHONE],
  ])("every chapter passes axe and fits, in %s at %j", async (colorScheme, viewport) => {
    const { page, press, textsOf } = await open("checks", { colorScheme, viewport });
    async function expectSound(selector, text) {
      await textsOf(selector).toContain(text);
      expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    }
    await press("Scope widened");
    await expectSound(VERDICT, "REJECT");
    await page.getByRole("link", { name: "Next" }).click();
    for (const { title } of STORY.slice(0, 4)) await press(`${title} →`);
    await expectSound(".turns .badge", "staged");
    await page.getByRole("link", { name: "Next" }).click();
    await press("Change the approver");
    await expectSound(".chain .badge", "breaks here");
    await page.getByRole("link", { name: "Next" }).click();
    await expectSound(".operations .badge", "stuck");
  });

  test("a copy works under any path of another host, and overwrites nothing", async () => {
    const root = scratch();
    expect((await waybill(["playground", "--out", "any/path"], { cwd: root })).code).toBe(0);
    const host = fastify({ forceCloseConnections: true }).register(fastifyStatic, { root });
    onTestFinished(() => host.close());
    const origin = await host.listen({ host: "127.0.0.1", port: 0 });
    const { textsOf } = await open("receipts", { url: `${origin}/any/path/` });
    await textsOf(VERDICT).toEqual(["Verified"]);

    writeFileSync(join(root, "index.html"), "mine");
    const { code, stderr } = await waybill(["playground", "--out", root]);
    expect([code, stderr, readFileSync(join(root, "index.html"), "utf8")]).toEqual([
      1,
      expect.stringMatching(/^waybill: .*not empty\n$/),
      "mine",
    ]);
    const busy = await waybill(["playground", "--port", new URL(origin).port]);
    expect([busy.code, busy.stderr]).toEqual([1, expect.stringMatching(/^waybill: .*another --port\n$/)]);
  });
});
