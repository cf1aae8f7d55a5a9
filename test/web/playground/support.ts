import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser, openPage } from "../../support/browser.ts";
import { BIN } from "../../support/cli.ts";

/** Starts `waybill playground` and Chromium for a suite. A page that strays or throws fails its test. */
export function usePlayground() {
  const running = { browser: undefined, server: undefined, url: "" };
  beforeAll(async () => {
    running.server = spawn(process.execPath, [BIN, "playground", "--json"], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    running.url = `${JSON.parse((await once(running.server.stdout, "data"))[0]).url}/`;
    running.browser = await launchBrowser();
  });
  afterAll(async () => {
    running.server?.kill();
    await running.browser?.close();
  });

  return async function open(chapter, { url = running.url, ...options } = {}) {
    const { page, faults } = await openPage(running.browser, { reducedMotion: "reduce", ...options });
    page.on(
      "request",
      (request) => request.url().startsWith(url) || faults.push(`asked for ${request.url()}`),
    );
    onTestFinished(async () => {
      await page.context().close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${url}#${chapter}`);
    const press = (name) => page.getByRole("button", { name, exact: true }).click();
    const textsOf = (selector) =>
      expect.poll(() => page.locator(`${selector}:visible`).allInnerTexts(), { timeout: 20_000 });
    return { page, faults, press, textsOf };
  };
}
