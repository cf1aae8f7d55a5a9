import { expect, test } from "vitest";
import { accessibilityFaults, lacksBrowser } from "../../support/browser.ts";
import { makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

test.skipIf(lacksBrowser)(
  "a review opens with its flags, and one passkey signature lets routine pushes land",
  async () => {
    const world = await makeWorld();
    const page = await signIn(world, { enrol: true, onlyRsa: true });
    const work = await world.handoff("task", "--pushes", "3");
    await world.push(work, { "src/<b>/go.mod": "module a\n" });
    await visit(page, "review?key=task");
    await page.getByLabel("let routine pushes to this branch land").check();
    expect(await page.getByRole("main").innerText()).toMatch(
      /It changes dependencies: src\/<b>\/go\.mod.*Purpose/s,
    );
    expect(await accessibilityFaults(page)).toEqual([]);
    await press(page, "Approve with passkey");
    await sees(page, "Routine pushes to this branch now land with no review");
    expect((await world.push(work, { "src/a.js": "1" })).stderr).toContain("Landed");

    await world.editRegistry(({ agents: { owner } }) => {
      expect(owner.keys[1].alg).toBe("RS256");
      owner.keys = owner.keys.filter(({ webauthn }) => !webauthn);
    });
    expect((await world.push(work, { "src/a.js": "2" })).stderr).toContain("Staged");
  },
);
