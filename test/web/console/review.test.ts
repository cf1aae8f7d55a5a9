import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { faultsOfApproval } from "../../../src/checker/approvals.ts";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { parseRegistry } from "../../../src/protocol/registry.ts";
import { accessibilityFaults, lacksBrowser } from "../../support/browser.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

const APPROVE = "Approve with passkey";

const fileCard = (page, path) =>
  page.getByRole("article").filter({ has: page.getByRole("heading", { name: path }) });

async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if (await locator.evaluate((element) => element === document.activeElement)) return;
  }
  throw new Error("the keyboard never reached it");
}

describe.skipIf(lacksBrowser)("the review page", () => {
  test("sign in, enrol, read, approve by keyboard: the commit lands, and the approval verifies offline", async () => {
    const world = await makeWorld();
    const page = await signIn(world, { enrol: true });
    await visit(page, "");
    await sees(page, "No handoffs yet");
    const { commit } = await world.push(await world.handoff("flag"), {
      "src/app.js": "export const app = 2;\n",
    });

    await tabTo(page, page.getByRole("link", { name: "Review flag" }));
    await page.keyboard.press("Enter");
    await sees(page, commit);
    expect(await page.locator(".diff-code").allTextContents()).toEqual([
      "export const app = 1;",
      "export const app = 2;",
    ]);
    expect(await world.tip("agent/flag")).toBeUndefined();
    await tabTo(page, page.getByRole("button", { name: APPROVE }));
    await page.keyboard.press("Enter");
    await sees(page, `Landed ${commit.slice(0, 12)} on origin:agent/flag`);
    expect(await world.tip("agent/flag")).toBe(commit);

    await world.reaches("flag", "verified");
    const receipts = await world.receipts();
    await world.broker.stop();
    const { approval, handoff, seq, time } = receipts.find(
      ({ decision }) => decision === "approval_accepted",
    );
    const registry = parseRegistry(
      receipts.findLast((receipt) => receipt.seq < seq && receipt.registry).registry,
    );
    const context = { crypto: builtinCrypto, now: Date.parse(time), registry };
    const faultsOf = (given) => faultsOfApproval(given, handoff, registry.policyFor("builder"), context);
    expect(approval).toMatchObject({ kid: "owner-passkey-2", params: { commit, expected_old: "new" } });
    expect(faultsOf(approval)).toEqual([]);
    expect(faultsOf({ ...approval, params: { ...approval.params, commit: world.repo.head } })).toMatchObject([
      { code: "approval_signature_invalid" },
    ]);
    await sees(page, "Reconnecting");
  });

  test("a proposal that changes while it is read is not approved, whether or not the page hears of it", async () => {
    const world = await makeWorld();
    const work = await world.handoff("k");
    const first = await world.push(work, { "src/a.js": "first\n" });
    const page = await signIn(world, { enrol: true });
    await visit(page, "review?key=k");
    await sees(page, first.commit);
    const second = await world.push(work, { "src/a.js": "second\n" });
    await sees(page, "This changed while you were reading. You have approved nothing.");
    expect(await page.getByRole("button", { name: APPROVE }).count()).toBe(0);
    expect(await page.locator(".diff-code").allTextContents()).toEqual(["first"]);
    await press(page, "Read it as it is now");
    await sees(page, second.commit);

    await page.route("**/v1/events", (route) => route.abort());
    await page.reload();
    await sees(page, second.commit);
    const third = await world.push(work, { "src/a.js": "third\n" });
    await press(page, APPROVE);
    await sees(page, "You have approved nothing.");
    expect(await world.tip("agent/k")).toBeUndefined();
    expect((await world.receipts()).at(-1)).toMatchObject({
      kind: "approval",
      reasons: [{ code: "proposal_changed" }],
    });

    // The session in which the passkey was enrolled would end with it.
    await page.goto((await world.must("owner", "console")).url);
    await page.getByRole("heading", { name: "Operations" }).waitFor();
    await visit(page, "review?key=k");
    await sees(page, third.commit);
    await world.must("owner", "agent", "revoke", "owner", "--kid", "owner-passkey-2");
    await press(page, APPROVE);
    await sees(page, "approval_signature_invalid");
    expect(await world.tip("agent/k")).toBeUndefined();
  });

  test("what is easy to miss is flagged, and every line of a patch is shown as it is", async () => {
    const numbered = (count) => Array.from({ length: count }, (_, line) => `line ${line + 1}\n`).join("");
    const files = {
      "src/run.sh": "true\n",
      "src/kind": "a file\n",
      "src/odd.txt": "-- old\n",
      "src/deep.txt": numbered(30_000),
    };
    const world = await makeWorld({ repository: { files } });
    const work = await world.handoff("k");
    await commitFiles(
      work,
      { "src/gone.bin": Buffer.from([0, 1]), "src/kind": null },
      "Add a file for a while",
    );
    chmodSync(join(work, "src/run.sh"), 0o755);
    symlinkSync("run.sh", join(work, "src/kind"));
    const odd = [
      "++ b/other",
      "diff --git a/x b/x",
      "Binary files differ",
      "@@ -1 +1 @@",
      "\\ no",
      "😀 trailing  ",
    ];
    await commitFiles(work, {
      "src/gone.bin": null,
      "src/logo.png": Buffer.from([137, 0, 1, 2]),
      "src/hidden.js": "if (admin\u202e\u3164) {}\n",
      "src/huge.txt": `short\n${"x".repeat(2 ** 20)}\n`,
      "src/long.txt": numbered(400),
      "src/deep.txt": `${numbered(30_000)}last\u200b\n`,
      "src/odd.txt": odd.join("\n"),
    });
    mkdirSync(join(work, "src/vendor"));
    await git(work, "update-index", "--add", "--cacheinfo", `160000,${world.repo.head},src/vendor`);
    await git(work, "commit", "--quiet", "--message", "Add a submodule");
    expect((await tryGit(work, ["push"])).stderr).toContain("Staged");

    const page = await signIn(world);
    await visit(page, "review?key=k");
    const linesOf = (path) => fileCard(page, path).locator(".diff-code").allTextContents();
    for (const [path, flagged] of [
      ["src/logo.png", "A binary file"],
      ["src/kind", "A symbolic link"],
      ["src/run.sh", "mode 100644 → 100755"],
      ["src/vendor", "A submodule"],
      ["src/hidden.js", "hide or reorder text"],
      ["src/huge.txt", "Cut for size"],
      ["src/long.txt", "101 more lines"],
      ["src/odd.txt", "No line feed at the end of the new file"],
    ]) {
      expect(await fileCard(page, path).textContent(), path).toContain(flagged);
    }
    expect(await linesOf("src/odd.txt")).toEqual(["-- old", ...odd]);
    expect(await linesOf("src/kind")).toEqual(["a file", "run.sh"]);
    expect(await linesOf("src/hidden.js")).toEqual(["if (adminU+202EU+3164) {}"]);
    expect(await linesOf("src/deep.txt")).toEqual(["line 29998", "line 29999", "line 30000", "lastU+200B"]);
    await press(page, "Show more");
    expect(await linesOf("src/long.txt")).toEqual(numbered(400).trim().split("\n"));

    await page.getByRole("radio", { name: /Add a file for a while.*1 flagged/ }).check();
    await fileCard(page, "src/gone.bin").waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);
    expect(await page.getByRole("button", { name: APPROVE }).isDisabled()).toBe(true);
  });

  test("of many files only those in view are drawn, and each can be reached", async () => {
    const world = await makeWorld();
    const files = Array.from({ length: 400 }, (_, index) => [`src/f${1000 + index}.js`, `${index}\n`]);
    await world.push(await world.handoff("k"), {
      ...Object.fromEntries(files),
      "src/f1200.bin": Buffer.from([0]),
    });
    const page = await signIn(world);
    await visit(page, "review?key=k");
    await fileCard(page, "src/f1000.js").waitFor();
    expect(await page.getByRole("article").count()).toBeLessThan(20);
    await page.keyboard.press("End");
    await fileCard(page, "src/f1399.js").waitFor();
    await press(page, "binary: 1");
    await sees(page, "1 of 401 changed files");
    await fileCard(page, "src/f1200.bin").waitFor();
  });

  test("markup and escapes stay text, in the page and in the terminal's review", async () => {
    const words = (where) => `<img src=x onerror=alert(1)>${where}\u001b[2J\u202e`;
    const shown = (where) => `<img src=x onerror=alert(1)>${where}U+001B[2JU+202E`;
    const key = "a/<b>?#%&";
    const world = await makeWorld();
    await world.must(
      "owner",
      "send",
      "builder",
      words("purpose"),
      "--key",
      key,
      "--push",
      "origin:agent/k",
      "--paths",
      "src/**",
    );
    const work = (await world.must("builder", "claim", key, "--clone", "work")).checkout.dir;
    await world.must("builder", "report", key, "progress", "--reason", words("reason"));
    await commitFiles(work, { [`src/${words("path")}`]: `${words("line")}\n` }, words("message"));
    expect((await tryGit(work, ["push"])).stderr).toContain("Staged");

    const { stdout } = await world.run("owner", ["review", key]);
    for (const where of ["purpose", "path", "line", "message"])
      expect(stdout).toContain(`>${where}\\u{1b}[2J\\u{202e}`);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\p{Cf}/u);

    const page = await signIn(world);
    async function expectAsText(...places) {
      for (const where of places) await sees(page, shown(where));
      expect(await page.locator("main img, main b").count()).toBe(0);
      expect(await page.locator("main").textContent()).not.toMatch(/[^\P{Cc}\n]|\p{Cf}/u);
    }
    await expectAsText("purpose");
    await page.getByRole("link", { name: `Review ${key}` }).click();
    await expectAsText("path", "purpose", "line", "message");

    await press(page, "Deny…");
    await page.keyboard.insertText(words("denial"));
    await press(page, "Send it back");
    await sees(page, "Sent back.");
    expect((await world.show(key)).notice).toMatchObject({ kind: "denied", text: words("denial") });
    await page.getByRole("link", { name: "Its story" }).click();
    await sees(page, "sent the work back");
    await expectAsText("reason", "denial");
  });

  test("a reported outcome is confirmed with a passkey", async () => {
    const world = await makeWorld();
    await world.must("owner", "send", "builder", "Look into it", "--key", "k");
    await world.must("builder", "claim", "k");
    await world.ask("builder", "complete", "k");
    const page = await signIn(world, { enrol: true });
    await visit(page, "review?key=k");
    await sees(page, "builder reports the work complete");
    await press(page, APPROVE);
    await sees(page, "Your approval is recorded");
    expect(await world.stateOf("k")).toBe("verified");
  });
});
