import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { LONGEST_PROSE } from "../../../src/api/line-comments.ts";
import { STORY_PAGE } from "../../../src/api/story.ts";
import { rule } from "../../../src/decide/core/draft.ts";
import { WORDS_ALLOWED, wordsBlob } from "../../../src/decide/core/words.ts";
import { TELLINGS } from "../../../src/lifecycle/story.ts";
import { capitalised } from "../../../web/shared/text.tsx";
import { accessibilityFaults, lacksBrowser, scrollsSideways } from "../../support/browser.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { codesOf } from "../../support/world.ts";
import { stillWorld } from "./situations.ts";
import { press, sees, signIn, visit } from "./support.ts";

const stepsOf = async (world, key) => (await world.owner.call("show", { key, story: true })).story.steps;
const toldIn = (steps) => steps.flatMap(({ text, words }) => (words === undefined ? [text] : [text, words]));
const offersOn = (page) => page.locator(".flow > .notice").first().locator("button, a").allTextContents();

test("every decision that the rules record about work has a sentence", () => {
  const folders = ["commit", "core", "work"].map(
    (name) => new URL(`../../../src/decide/${name}/`, import.meta.url),
  );
  const source = folders
    .flatMap((folder) => readdirSync(folder).map((file) => readFileSync(new URL(file, folder), "utf8")))
    .join("");
  const recorded = [...source.matchAll(/kind: "(\w+)",\s+decision: "([a-z_]+)"/g)].map(
    ([, kind, decision]) => `${kind} ${decision}`,
  );
  expect(recorded.length).toBeGreaterThan(20);
  expect(recorded.filter((name) => !(name in TELLINGS) && !/^grant | denied$/.test(name))).toEqual([]);
});

test("a reason that begins with a name or a key keeps its spelling", () => {
  const messages = ["the handoff owns only src/**", "version-flag was denied", "a-team paused builder"];
  expect(messages.map(capitalised)).toEqual(["The handoff owns only src/**", ...messages.slice(1)]);
});

describe.skipIf(lacksBrowser)("an operation's page", () => {
  test("tells all that was said and done, as waybill show does, and search finds it", async () => {
    const world = await stillWorld({ humans: ["owner", "alice"] });
    const { owner } = world;
    const grant = await grantTicketless(world, "--review");
    const box = await containerOf(world);
    const [key, builder] = ["agent/greeting", world.client("builder")];
    const first = await box.push(key, { "src/a.js": "helo" });
    for (const [question, text] of [
      ["In English?", "In French"],
      ["With <b>a name</b>?", "No"],
    ]) {
      const { receipt } = await world.taken(builder.call("ask", { key, text: question }));
      await world.taken(owner.call("answer", { key, text, question: receipt }));
    }
    await owner.call("deny", { key, text: "It is misspelt" });
    const { commit } = await box.push(key, { "src/a.js": "bonjour" });
    await world.must("owner", "approve", key, "--commit", commit);
    await owner.call("tell", { key, text: "Thank you" });

    const [sent, landed] = [first.commit, commit].map((id) => `commit ${id.slice(0, 12)}`);
    const told = toldIn(await stepsOf(world, key));
    expect(told).toEqual([
      `builder began this work with no ticket, under grant ${grant} of owner.`,
      "builder took up the work.",
      `builder proposed ${sent} on origin:${key}. The broker keeps it, and the work waits for approval by alice or owner.`,
      ...["builder asked owner a question.", "In English?", "owner answered.", "In French"],
      ...["builder asked owner a question.", "With <b>a name</b>?", "owner answered.", "No"],
      ...["owner sent the work back.", "It is misspelt"],
      `builder proposed ${landed} on origin:${key}. The broker keeps it, and the work waits for approval by alice or owner.`,
      `owner approved ${landed}.`,
      `C${landed.slice(1)} on origin:${key} landed. It was approved by owner. It used grant ${grant} of owner.`,
      ...["owner wrote to builder.", "Thank you"],
    ]);
    const { stdout } = await world.run("owner", ["show", key]);
    const printed = [
      ...stdout.slice(stdout.indexOf("Attempt 1")).matchAll(/ UTC {2}(.*) \(receipt|\| (.*)/g),
    ];
    expect(printed.map(([, text, words]) => text ?? words)).toEqual(told);
    expect(stdout).toMatch(/^agent\/greeting \(w-\w+\) is working/);
    const chain = (await world.ledger.receipts({ limit: 1000 })).map(({ line }) => line).join("\n");
    expect(chain).not.toMatch(/English|French|misspelt|Thank you/);

    const page = await signIn(world, {
      viewport: { width: 320, height: 700 },
      timezoneId: "Asia/Tokyo",
      locale: "en-GB",
    });
    await page.getByRole("link", { name: key, exact: true }).click();
    await page.getByRole("heading", { name: key }).waitFor();
    await sees(page, "Thank you");
    expect(
      await page.locator(".step > p:first-child, .step > blockquote > p:not(:has(code))").allTextContents(),
    ).toEqual(told);
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    const year = new Date(world.ledger.now()).toLocaleString("en", {
      year: "numeric",
      timeZone: "Asia/Tokyo",
    });
    const firstTime = () => page.locator(".step time").first().textContent();
    expect(await firstTime()).toMatch(/GMT\+9$/);
    await page.clock.setFixedTime(new Date(Number(year) + 1, 5));
    await page.reload();
    expect(await firstTime()).toContain(year);

    const purpose = `Tidy up\n\n${"Keep every name as it is. ".repeat(40)}Then feed the zebra.`;
    await world.send("tidy", { purpose, push: { remote: "origin", branch: "agent/spring-clean" } });
    expect(toldIn(await stepsOf(world, "tidy"))).toEqual(["owner asked builder to do this work.", purpose]);
    await visit(page, "");
    const titles = () => page.locator(".row .name a").allTextContents();
    for (const [text, title] of [
      ["zebr", "tidy"],
      [commit.slice(0, 7), key],
      ["agent/spring-clean", "tidy"],
      [first.commit, key],
      ["spring", "tidy"],
    ]) {
      await page.getByRole("searchbox").fill(text);
      await expect.poll(titles, { timeout: 30_000, message: text }).toEqual([title]);
    }
  });

  test("offers only what this person may do, and each offer once", async () => {
    const world = await stillWorld({ humans: ["owner", "alice"] });
    const { owner } = world;
    await (await world.held("question"))("ask", { text: "May I?" });
    await (await world.held("file", { expect: "report.md" }))("complete");
    await (await world.held("thought"))("complete");
    await owner.call("deny", { key: "thought", text: "Think harder" });
    await world.reaches("file", "failed_outcome");

    const bystander = await signIn(world, { name: "alice" });
    await sees(bystander, "for owner or an operator");
    expect(await bystander.locator(".row .button").count()).toBe(0);
    for (const key of ["question", "file"]) {
      await visit(bystander, `operation?key=${key}`);
      await bystander.getByRole("heading", { name: key }).waitFor();
      await sees(bystander, "The next step is not yours");
      expect(await offersOn(bystander)).toEqual([]);
    }

    // Once the file has been asked for, the next step is another one, and the second click must not take that.
    const page = await signIn(world);
    await visit(page, "operation?key=file");
    await page.getByRole("button", { name: "Ask for the result" }).hover();
    await page.mouse.down();
    await page.mouse.up();
    const next = page.getByRole("button", { name: "Check the outcome again" });
    await next.hover();
    await expect.poll(() => next.isEnabled()).toBe(true);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    expect(codesOf(await owner.call("recover", { key: "file", step: "verify", steps_taken: 0 }))).toEqual([
      "recovery_not_applicable",
    ]);

    // With nothing to check it by, asking a second time would change nothing.
    await visit(page, "operation?key=thought");
    await press(page, "Ask for the result");
    await sees(page, "builder has been asked for the result");
    expect(await offersOn(page)).toEqual(["End it"]);
    expect(codesOf(await owner.call("recover", { key: "thought", step: "request_artifact" }))).toEqual([
      "recovery_not_applicable",
    ]);
    expect((await owner.call("previewRecovery", { key: "file" })).steps_taken).toBe(1);
  });
});

test("a long story comes in pages, and an agent that floods it loses only its own words", async () => {
  const world = await stillWorld();
  const as = await world.held("flood");
  const [fitting, asked] = [Math.floor(WORDS_ALLOWED / LONGEST_PROSE), STORY_PAGE + 10];
  for (let index = 0; index < asked; index++)
    await as("ask", { text: String(index).padEnd(LONGEST_PROSE, "?") });
  await world.owner.call("tell", { key: "flood", text: "Stop".padEnd(LONGEST_PROSE, "!") });
  const { steps } = (await world.must("owner", "show", "flood")).story;
  expect(
    steps.slice(2).map(({ words, lacks }) => [Number.parseInt(words, 10) || 0, words.length, lacks]),
  ).toEqual([
    ...Array.from({ length: asked }, (_, index) =>
      index < fitting ? [index, LONGEST_PROSE, undefined] : [index, 200, "cut"],
    ),
    [0, LONGEST_PROSE, undefined],
  ]);
});

test("where only the latest words were stored, as by the first release, the story has those and says that it lacks the rest", async () => {
  const world = await stillWorld();
  const as = await world.held("old");
  const receipts = [];
  for (const text of ["First?", "Second?"]) receipts.push((await as("ask", { text })).receipt);
  receipts.push(
    (await world.owner.call("answer", { key: "old", text: "Yes", question: receipts[1] })).receipt,
  );
  await world.ledger.submit(
    rule((draft) => {
      for (const receipt of receipts) draft.putBlob(wordsBlob(receipt), null);
    }),
    undefined,
  );
  expect((await stepsOf(world, "old")).slice(2).map(({ words, lacks }) => words ?? lacks)).toEqual([
    "lost",
    "Second?",
    "Yes",
  ]);
});
