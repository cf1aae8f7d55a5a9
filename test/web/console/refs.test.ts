import { describe, expect, test } from "vitest";
import { accessibilityFaults, lacksBrowser } from "../../support/browser.ts";
import { git } from "../../support/git.ts";
import { cloneFor } from "../../support/refs.ts";
import { grantTicketless } from "../../support/ticketless.ts";
import { makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

describe.skipIf(lacksBrowser)("the console", () => {
  test("shows what a rewrite drops and changes, a tag's message, and a deletion, and each then lands", async () => {
    const world = await makeWorld();
    await grantTicketless(world, "--tags");
    const agent = await cloneFor(world);
    const page = await signIn(world, { enrol: true });
    async function review(name, look) {
      await visit(page, `review?key=${(await world.show(name)).operation_id}`);
      await look();
      expect(await accessibilityFaults(page)).toEqual([]);
      await press(page, "Approve with passkey");
      await sees(page, "Landed");
      await visit(page, "");
    }
    await agent.branch("agent/a", { "src/a.js": "one\n" }, "Add a");
    await agent.git("push");
    const theirs = await world.moveUpstream("agent/a", { "src/theirs.js": "theirs\n" });
    await agent.git("commit", "--quiet", "--amend", "--message", "Add <b>a</b>");
    await agent.git("tag", "--annotate", "--message", "Release <i>one</i>", "v1");
    await agent.push("--force", "--follow-tags");

    await review("agent/a", async () => {
      await sees(page, "It drops 2 commits");
      const warned = page.getByRole("listitem").filter({ hasText: "Warning, this agent did not push it" });
      expect(await warned.allTextContents()).toEqual([expect.stringContaining(theirs.slice(0, 12))]);
      await page.getByLabel("What changed between the two versions").check();
      await sees(page, "src/theirs.js");
    });
    expect(await world.tip("agent/a")).toBe(await agent.git("rev-parse", "HEAD"));

    await review("v1", async () => {
      await sees(page, "Release <i>one</i>");
      await sees(page, "It is not on the default branch, but on agent/a.");
    });
    expect(await git(world.repo.bare, "rev-parse", "v1")).toBe(await agent.git("rev-parse", "v1"));

    await agent.push("origin", "--delete", "agent/a");
    await review("agent/a", async () => {
      await sees(page, "Deletion of a branch");
      await sees(page, "Add <b>a</b>");
    });
    expect(await world.tip("agent/a")).toBeUndefined();
    await visit(page, "receipts");
    const rows = page.locator("li.receipt");
    await rows.filter({ hasText: "deletion" }).first().waitFor();
    expect(await rows.filter({ hasText: "000000000000" }).count()).toBe(0);
  });
});
