import { expect, test } from "vitest";
import { accessibilityFaults, lacksBrowser } from "../../support/browser.ts";
import { lacksGitTools } from "../../support/git-tools.ts";
import { gitWithLfs, lfsHost, sha256, TRACKED } from "../../support/lfs.ts";
import { makeWorld } from "../../support/world.ts";
import { sees, signIn, visit } from "./support.ts";

test.skipIf(lacksBrowser || lacksGitTools)("a review lists LFS files by name, size and digest", async () => {
  const world = await makeWorld({ repository: { files: TRACKED }, via: (await lfsHost()).via });
  const [work, user] = [await world.handoff("art", "--paths", "**"), gitWithLfs()];
  const content = "paint".repeat(1000);
  await user.commit(work, { "<b>art.bin": content });
  await user.run(work, "push");
  const page = await signIn(world);
  await visit(page, "review?key=art");
  await sees(page, "Files in Git LFS");
  expect(await page.getByRole("listitem").filter({ hasText: "sha256:" }).textContent()).toBe(
    `<b>art.bin 5,000 bytessha256:${sha256(content)}`,
  );
  expect(await accessibilityFaults(page)).toEqual([]);
});
