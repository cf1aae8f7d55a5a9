import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fastifyStatic from "@fastify/static";
import fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { STORY } from "../../../web/playground/engine/story.ts";
import { PRESETS } from "../../../web/playground/pages/presets.ts";
import { accessibilityFaults, lacksBrowser, scrollsSideways } from "../../support/browser.ts";
import { scratch, waybill } from "../../support/cli.ts";
import { usePlayground } from "./support.ts";

const MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\u001b[2J\u202e";
const AS_TEXT = "<img src=x onerror=alert(1)><script>alert(2)</script>U+001B[2JU+202E";
const [LAMPS, CODES, VERDICT] = [".checks .badge", ".checks .reasons > li > code", ".verdict strong"];

const SMALL_PHONE = { width: 320, height: 568 };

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
    const { page, press, textsOf } = await open("checks");
    await press("Claim");
    await textsOf(".verdict").toEqual([expect.stringContaining("Claimed")]);
    await press("Claim again");
    await textsOf(CODES).toEqual(["idempotency_key_reserved"]);
    await press("Release");
    await textsOf(VERDICT).toEqual(["Released"]);
    await press("Claim again");
    await page.getByRole("link", { name: "4 States" }).click();
    await page.goBack();
    await press("registry.json");
    await textsOf(VERDICT).toEqual(["Claimed"]);
    await page.getByRole("button", { name: "Complete" }).dblclick();
    await textsOf(VERDICT).toEqual(["Completed"]);
    await press("Claim again");
    await textsOf(CODES).toEqual(["duplicate_idempotency_key"]);
  });

  test("a push before any claim is refused", async () => {
    const { page, textsOf } = await open("race");
    await page.getByRole("button", { name: "Push", exact: true }).first().click();
    await textsOf(".turns .reasons").toEqual([expect.stringContaining("Nobody has claimed the task yet")]);
  });

  test("a script that does not load, or an address that leads nowhere, leaves a message and a way on", async () => {
    const { page, press, textsOf } = await open("nowhere");
    await textsOf(".astray").toEqual([expect.stringContaining("no chapter at this address")]);
    await page.route("**/race-*.js", (route) => route.abort());
    await page.reload();
    await page.getByRole("link", { name: "2 Race" }).click();
    await textsOf(".page-error strong").toEqual(["This page could not be shown."]);
    await page.getByRole("link", { name: "4 States" }).click();
    await textsOf(VERDICT).toEqual(["8 tasks"]);
    await page.goBack();
    await page.unrouteAll();
    await press("Reload the page");
    await textsOf(".guide strong").toEqual(["The scene"]);

    await page.goto(new URL("no/such/file", page.url()).href);
    await textsOf(VERDICT).toEqual(["Passed"]);
    await page.route("**/*.js", (route) => route.abort());
    await page.reload();
    await textsOf("body > div").toEqual([expect.stringContaining("its script could not be loaded")]);
  });

  test("by keyboard alone, the race lands one commit", async () => {
    const { page, textsOf } = await open("checks");
    await textsOf(VERDICT).toEqual(["Passed"]);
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
    await textsOf(".player .badge").toEqual(["finished", "no claim", "nothing to review", "task finished"]);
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
      const [, ...shown] = (await page.locator(".command code").innerText()).split(" ");
      return (await waybill([...shown, "--json"], { cwd })).json.problem;
    }
    await save("broker.pub.json");
    await save("checkpoint.json");
    for (const [name, seq, code] of [
      ["Change the approver", 8, "signature_invalid"],
      ["Hide a refusal", 4, "seq_unexpected"],
      ["Forge a new chain", 8, "signature_invalid"],
      ["Cut off the end", 9, "chain_cut"],
    ]) {
      await press(name);
      await textsOf(".verdict").toEqual([expect.stringMatching(`^Broken at receipt ${seq} .* ${code}`)]);
      expect(await problemInNode()).toMatchObject({ seq, code });
    }
    await page.getByRole("checkbox").uncheck();
    await textsOf(".verdict").toEqual([expect.stringMatching(/^Verified.*Without a checkpoint/)]);
    expect(await problemInNode()).toBeNull();

    await press("Untouched");
    expect(await problemInNode()).toBeNull();
    await page.getByRole("button", { name: "A claim was accepted" }).click();
    const editor = page.getByRole("textbox");
    const receipt = await editor.inputValue();
    await editor.fill(receipt.replace('"epoch": 1', '"epoch": 2'));
    await textsOf(".chain .badge").toEqual([
      "intact",
      "intact",
      "breaks here",
      ...Array(8).fill("not checked"),
    ]);
    await editor.fill(receipt);
    await textsOf(VERDICT).toEqual(["Verified"]);

    await page.getByRole("link", { name: "4 States" }).click();
    await page.locator("[type=file]").setInputFiles(join(cwd, "receipts.ndjson"));
    await textsOf(".operations .badge").toEqual(["verified"]);
  });

  test("the states are the command's, as the clock moves", async () => {
    const { page, textsOf } = await open("states");
    const sample = join(import.meta.dirname, "../../../examples/events.ndjson");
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
    await textsOf("[role=alert] li").toEqual([expect.stringMatching(/^Line 3 of dropped.ndjson: /)]);
    await page.locator("[type=file]").setInputFiles(fileOf(""));
    await page.getByText("No tasks").waitFor();
    const huge = join(scratch(), "huge.ndjson");
    writeFileSync(huge, Buffer.alloc(17 * 2 ** 20));
    await page.locator("[type=file]").setInputFiles(huge);
    await textsOf("[role=alert]").toEqual([expect.stringContaining("over 16 MiB")]);
  });

  test("several files are read together, and however they were saved the command says the same", async () => {
    const { page, textsOf } = await open("states");
    const cwd = scratch();
    const lines = (operation_id, ...events) => events.map((name) => event({ operation_id, event: name }));
    const files = {
      "first.ndjson": lines("caf\u00e9", "delegated").join("\n"),
      "second.ndjson": [...lines("caf\u00e9", "accepted"), ...lines("cafe\u0301", "progress")].join("\n"),
      "wide.ndjson": Buffer.from(`\ufeff${lines("b", "delegated", "accepted").join("\r\n")}\r\n`, "utf16le"),
      "mac.ndjson": lines("c", "delegated", "accepted").join("\r"),
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
    await page.locator("[type=file]").setInputFiles(Object.keys(files).map((name) => join(cwd, name)));
    const { json } = await waybill(["status", ...Object.keys(files), "--json"], { cwd });
    expect(json.operations.map(({ state }) => state)).toEqual(["uncertain", "working"]);
    await textsOf(".operations .badge").toEqual(["uncertain", "working"]);
    const [spelling, utf16, , bareReturn] = json.problems.map(({ message }) => message);
    await textsOf("[role=alert] li").toEqual([
      `Line 2 of second.ndjson: ${spelling}.`,
      `Lines 1 to 2 of wide.ndjson: ${utf16}.`,
      `Line 1 of mac.ndjson: ${bareReturn}.`,
    ]);
  });

  test("on a small phone, what is edited or pressed and its verdict are in view together", async () => {
    const { page } = await open("checks", { viewport: SMALL_PHONE });
    for (const [chapter, control] of [
      ["Checks", ".editor"],
      ["Race", "[aria-label=Broker]"],
      ["Receipts", ".editor"],
      ["States", ".editor"],
    ]) {
      await page.getByRole("navigation").getByRole("link", { name: chapter }).click();
      const edited = page.locator(`${control}:visible`);
      await edited.evaluate((element) => element.scrollIntoView({ block: "end" }));
      const [verdict, box] = [
        await page.locator(".verdict:visible").boundingBox(),
        await edited.boundingBox(),
      ];
      expect(verdict.y, chapter).toBeGreaterThanOrEqual(0);
      expect(verdict.y + verdict.height, chapter).toBeLessThanOrEqual(box.y);
      expect(box.y + box.height, chapter).toBeLessThanOrEqual(SMALL_PHONE.height + 1);
    }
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
    ["dark", SMALL_PHONE],
  ])("every chapter passes axe and fits, in %s at %j", async (colorScheme, viewport) => {
    const { page, press, textsOf } = await open("checks", { colorScheme, viewport });
    async function expectSound(selector, text) {
      await textsOf(selector).toContain(text);
      expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    }
    await press("Edited after signing");
    await expectSound(VERDICT, "Refused");
    await page.getByRole("link", { name: "Next" }).click();
    for (const { title } of STORY.slice(0, 4)) await press(`${title} →`);
    await expectSound(".turns .badge", "kept for review");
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
