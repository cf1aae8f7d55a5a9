// From a person's click to the diff on their screen, in Chromium, for a push of very many files.
import assert from "node:assert/strict";
import { lacksBrowser, launchBrowser, openPage } from "../../test/support/browser.ts";
import { type Bench, counted } from "../support/bench.ts";
import { durationOf, expectDecision, type Lap, timeOnce, times, timingOf } from "../support/measure.ts";
import { SMALL, startHost } from "../support/repositories.ts";
import { commit, expectPush, openScene } from "../worst-inputs/scene.ts";

export async function largeReviewPage(bench: Bench): Promise<void> {
  const count = bench.upTo(5000);
  const name = `A review of ${counted(count)} files, in the console`;
  if (lacksBrowser) return bench.report({ name, measured: "not run: there is no chromium on PATH" });
  const scene = await openScene(bench, { remotes: [(await startHost(bench, SMALL)).remote] });
  const clone = await scene.clone("large");
  const source = () =>
    times(10, (line) => `export const v${line} = ${JSON.stringify(bench.seeded.text(20))};\n`).join("");
  await commit(
    clone,
    times(count, (index) => [`src/new/${index % 50}/${index}.js`, source()]),
  );
  await expectPush(clone, /Staged/);

  const browser = await launchBrowser();
  bench.defer(() => browser.close());
  const { page, faults } = await openPage(browser);
  await page.goto(JSON.parse((await scene.command("owner", ["console", "--json"])).stdout).url);

  async function report(name: string, heading: string): Promise<void> {
    const laps: Lap[] = [];
    while (laps.length < bench.upTo(5)) {
      const link = page.getByRole("link", { name: "Review large" });
      await link.waitFor();
      laps.push(
        await timeOnce(() => Promise.all([link.click(), page.locator(".diff-code").first().waitFor()])),
      );
      await page.getByRole("heading", { name: heading }).waitFor();
      await page.getByRole("link", { name: "Board", exact: true }).click();
    }
    assert.deepEqual(faults, []);
    const timing = timingOf(laps);
    bench.report({
      name,
      measured: durationOf(timing),
      result: { value: timing.medianMs / 1000, unit: "s to the first line of the diff", atMost: 2 },
    });
  }
  await report(name, `${counted(count)} changed file`);

  expectDecision(await scene.owner.call("deny", { key: "large", text: "Change the first" }), "RECORDED");
  await commit(clone, [["src/new/0/0.js", source()]]);
  await expectPush(clone, /Staged/);
  await report("The same, sent back and changed in one file", "1 changed file");
}
