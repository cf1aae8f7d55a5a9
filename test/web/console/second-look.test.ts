import { describe, expect, test } from "vitest";
import { accessibilityFaults, lacksBrowser, PHONE, scrollsSideways } from "../../support/browser.ts";
import { git } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

const APPROVE = "Approve with passkey";
const source = (changed = {}) =>
  Array.from(
    { length: 100 },
    (_, index) => `${changed[index + 1] ?? `const line${index + 1} = "&lt;";`}\n`,
  ).join("");
const edited = (page) => page.locator(".diff-code-delete, .diff-code-insert").allTextContents();
const card = (page, path) =>
  page.getByRole("article").filter({ has: page.getByRole("heading", { name: path }) });

describe.skipIf(lacksBrowser)("reading a push", () => {
  test("on a phone: comments reach the agent, typing outlives a push, and the next look shows what is new", async () => {
    const world = await makeWorld({ repository: { files: { "src/a.js": source() } } });
    const work = await world.handoff("k");
    const owner = world.client("owner");
    await world.push(work, { "src/a.js": source({ 10: "wrong();" }), "src/go.mod": "module a\n" });
    const page = await signIn(world, { enrol: true, viewport: PHONE, hasTouch: true });
    await visit(page, "review?key=k");
    await page.locator(".diff-gutter-insert").first().tap();
    await page.keyboard.insertText("Call right() here");
    await press(page, "Deny…");
    await page.keyboard.insertText("One thing");

    await world.push(work, { "src/b.js": "b();\n" });
    await sees(page, "This changed while you were reading");
    expect(await page.getByRole("button", { name: "Send it back" }).isDisabled()).toBe(true);
    await press(page, "Read it as it is now");
    await page.getByRole("radio", { name: /Since you last opened it.*1 file/ }).waitFor();
    expect(await page.getByRole("radio", { name: /What lands/ }).isChecked()).toBe(true);
    await press(page, "Send it back");
    await sees(page, "Sent back.");
    expect((await world.run("builder", ["wait", "k"], { cwd: work })).stdout).toMatch(
      /One thing.*src\/a\.js:10\n.*wrong\(\);\n.*Call right\(\) here/s,
    );

    await git(work, "reset", "--soft", "HEAD~2");
    const { commit } = await world.push(work, { "src/a.js": source({ 10: "right();", 90: "slipped();" }) });
    await world.push(await world.handoff("later"), { "src/c.js": "c();\n" });
    const { stdout } = await world.run("owner", ["review", "k"]);
    expect(stdout).toMatch(
      /owner sent it back:.*One thing.*since you sent it back.*-wrong.*\+slipped.*src\/b\.js added/s,
    );
    expect(stdout).not.toContain("+b();");
    expect((await world.run("owner", ["review", "k", "--all", "--context", "20"])).stdout).toMatch(
      /line30 .*\+b\(\);/s,
    );

    const coloured = await world.run("owner", ["review", "k"], { env: { FORCE_COLOR: "1" } });
    expect(coloured.stdout, coloured.stderr).toContain("\u001b[35mconst");

    await world.restart();
    await page.reload();
    await sees(page, "You sent it back: One thing");
    expect(await edited(page)).toEqual(["wrong();", "right();", 'const line90 = "&lt;";', "slipped();"]);
    const [line, bar] = [
      await page.locator(".diff-code").first().boundingBox(),
      await page.getByLabel("Decision").boundingBox(),
    ];
    expect(line.y + line.height).toBeLessThan(bar.y);
    for (const control of await page.locator("main :is(button, .button, label):visible").all())
      expect((await control.boundingBox()).height, await control.textContent()).toBeGreaterThanOrEqual(44);
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);

    const file = {
      key: "k",
      action: (await owner.call("review", { key: "k" })).proposals[0].approval.action,
      commit,
      path: "src/a.js",
    };
    await expect(world.client("builder").call("reviewFile", file)).rejects.toMatchObject({
      code: "forbidden",
    });
    expect(await owner.call("reviewFile", { ...file, commit: world.repo.head })).toEqual({
      lack: expect.any(String),
    });
    await press(page, APPROVE);
    await sees(page, `Landed ${commit.slice(0, 12)}`);
    await page.getByRole("link", { name: "Next review" }).tap();
    await sees(page, "c();");
  });

  test("on a wide screen: side by side in colour, with context, folds and marks that stay, by keyboard", async () => {
    const world = await makeWorld({
      repository: { files: { "src/a.js": source(), "src/old.js": "moved();\n" } },
    });
    const filler = Array.from({ length: 60 }, (_, index) => [
      `src/z${100 + index}.html`,
      `<p>&lt;${index}</p>\n`,
    ]);
    await world.push(await world.handoff("k"), {
      "src/a.js": source({ 30: "one();\ntwo();" }),
      "src/b.lock": "locked\n",
      "src/old.js": null,
      "src/c.js": "moved();\n",
      ...Object.fromEntries(filler),
    });
    const page = await signIn(world, {
      enrol: true,
      viewport: { width: 1600, height: 1000 },
      colorScheme: "dark",
    });
    await visit(page, "review?key=k");
    const first = card(page, "src/a.js");
    const rowOf = (text) =>
      first.getByRole("row").filter({ hasText: text }).getByRole("cell").allTextContents();
    await first.locator('[data-syntax="keyword"]').first().waitFor();
    expect(await rowOf("one();")).toEqual(["30", 'const line30 = "&lt;";', "30", "one();"]);
    expect(await card(page, "src/c.js").textContent()).toMatch(/src\/old\.js → src\/c\.js.*renamed/);
    expect(await card(page, "src/b.lock").locator(".diff-code").count()).toBe(0);
    expect(await accessibilityFaults(page)).toEqual([]);
    await press(page, "Unfold");

    await press(page, "Expand 26 unchanged lines");
    await sees(page, "Expand 6 unchanged lines");
    await press(page, "Expand 67 unchanged lines");
    const line53 = 'const line53 = "&lt;";';
    expect(await rowOf("line53")).toEqual(["53", line53, "54", line53]);
    // End and Home scroll by an animation, which swallows a key that comes during it.
    await page.evaluate("scrollTo(0, document.documentElement.scrollHeight)");
    await first.waitFor({ state: "detached" });
    await page.evaluate("scrollTo(0, 0)");
    await sees(page, "Expand 47 unchanged lines");

    await page.waitForFunction("scrollY === 0");
    await page.keyboard.press("v");
    await sees(page, "63 changed files, 1 read");
    await sees(page, "locked");
    await page.reload();
    expect(await first.getByLabel("Read").isChecked()).toBe(true);
    for (const key of "jj") await page.keyboard.press(key);
    await page.locator('[data-current="true"]').getByText("src/b.lock").waitFor();
    await page.keyboard.press("s");
    await page.keyboard.type("  ");
    await press(page, "Send it back");
    await sees(page, "Write something first");
    await page.getByLabel("What should change?").pressSequentially("a");
    expect(await world.tip("agent/k")).toBeUndefined();
    await press(page, "Cancel");
    await page.keyboard.press("a");
    await sees(page, "Landed");
  });
});
