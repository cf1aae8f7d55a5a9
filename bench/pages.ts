// Chromium, and the console in it.
import type { Browser, Page } from "playwright-core";
import { launchBrowser, openPage } from "../test/support/browser.ts";
import type { Bench } from "./frame.ts";
import type { Served } from "./home.ts";

const PATIENCE_MS = 300_000;

export async function startBrowser(bench: Bench): Promise<Browser> {
  const browser = await launchBrowser();
  bench.defer(() => browser.close());
  return browser;
}

/** In a new profile, so with nothing cached. */
export async function newPage(browser: Browser): Promise<Page> {
  const { page } = await openPage(browser);
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

/** Looks on every frame, where Playwright's own waiting would back off for up to half a second. */
export const drawn = (page: Page, selector: string, text = "") =>
  page.evaluate(`new Promise((found, missed) => {
    const [selector, text] = ${JSON.stringify([selector, text])};
    const timer = setTimeout(() => missed(new Error("never drawn: " + selector + " " + text)), ${PATIENCE_MS});
    const isThere = () => [...document.querySelectorAll(selector)].some((each) => each.textContent.includes(text));
    const look = () => (isThere() ? found(clearTimeout(timer)) : requestAnimationFrame(look));
    look();
  })`);

export async function load(page: Page, url: string, selector: string, text?: string): Promise<void> {
  await page.goto(url, { waitUntil: "commit" });
  await drawn(page, selector, text);
}

export const open = (page: Page, place: string, selector: string, text?: string) =>
  load(page, new URL(`#/${place}`, page.url()).href, selector, text);

export async function signInLink(broker: Served, ...flags: string[]): Promise<string> {
  return JSON.parse((await broker.command("owner", ["console", "--json", ...flags])).stdout).url;
}

export async function signedIn(browser: Browser, broker: Served): Promise<Page> {
  const page = await newPage(browser);
  await load(page, await signInLink(broker), "h1", "Operations");
  return page;
}
