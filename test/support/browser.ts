import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { lacks } from "./needs.ts";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find((path) => existsSync(path));

/** For `describe.skipIf`. With CI set nothing is skipped, and `launchBrowser` fails. */
export const lacksBrowser = lacks("chromium", executablePath !== undefined);

export const PHONE = { width: 375, height: 740 };

/** A headless Chromium that can reach nothing but loopback. `site` is a name for that, and the key that its TLS must show. */
export function launchBrowser(site?: { hostname: string; keySha256: string }): Promise<Browser> {
  if (executablePath === undefined) throw new Error("there is no chromium on PATH");
  const named = site ? `MAP ${site.hostname} 127.0.0.1, ` : "";
  const onlyLoopback = `--host-resolver-rules=${named}MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1`;
  const trusted = site ? [`--ignore-certificate-errors-spki-list=${site.keySha256}`] : [];
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", onlyLoopback, ...trusted],
  });
}

/** A page in a fresh profile. `faults` gathers its uncaught errors, dialogs and breaches of its CSP. */
export async function openPage(browser: Browser, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  page.on("dialog", (dialog) => {
    faults.push(`a dialog opened: ${dialog.message()}`);
    return dialog.dismiss();
  });
  return { page, faults };
}

/** What axe finds wrong with the page as it stands, a line each. */
export async function accessibilityFaults(page: Page): Promise<string[]> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run()");
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
}

export function scrollsSideways(page: Page): Promise<boolean> {
  return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth");
}
