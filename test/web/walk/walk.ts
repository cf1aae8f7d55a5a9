// A seeded random walk over a site. It knows nothing of any page: at each step it asks the browser what can be used.
import { createHash } from "node:crypto";
import { dropOn, pointAt, selectIn, survey, watchForErrors } from "./in-page.ts";
import { FILES, KEYS, TEXTS } from "./odd.ts";

const TYPED = ["text", "search", "url", "email", "password", "number", "textarea"];
const SIZES = [
  { width: 1280, height: 800 },
  { width: 320, height: 568 },
];
/** A walk that has not found every page by now never will. */
const MOST_STEPS_FOR_PAGES = 600;

const MOST_STEPS_OF_TOUR = 60;
const STEPS_TO_A_ROUND = 60;

const pageOf = (url) => /^#\/?([^?/]*)/.exec(new URL(url).hash)?.[1] ?? "";

const labelOf = (place) => (place === undefined ? "elsewhere" : `#${place}`);

export class Walk {
  /** How often each control was used, and every control that was seen. */
  used = new Map();
  seen = new Set();
  /** The pages that a control led to. One whose address was typed does not count. */
  visited = new Set();
  trail = [];
  #addresses = new Set();
  #requests = new Set();
  #faults = [];
  #draws = 0;
  #place: string | undefined;
  #followed = new Set();
  /** Where each control that has not been used was first met. */
  #bookmarks = new Map();

  /** `enter` opens the site, and is called again whenever the walk has signed out. `replenish` makes new work. */
  constructor(page, { seed, enter, isInside = async () => true, replenish = async () => {} }) {
    Object.assign(this, { page, seed, enter, isInside, replenish });
    page.on("pageerror", (error) => this.#faults.push(`an uncaught error: ${error.stack}`));
    page.on("console", (line) => line.text().startsWith("WALK: ") && this.#faults.push(line.text().slice(6)));
    page.on("response", (response) => {
      if (response.status() >= 500) this.#faults.push(`${response.url()} answered ${response.status()}`);
      this.#requests.delete(response.request());
    });
    page.on("request", (request) => this.#requests.add(request));
    page.on("requestfailed", (request) => this.#requests.delete(request));
    page.on("load", () => this.#requests.clear());
    page.on("popup", (popup) => popup.close());
    // With a listener, a file field that is activated opens no chooser.
    page.on("filechooser", () => {});
  }

  /** Takes at least `steps`, and goes on until it has been to all of `pages`. Throws at the first fault. */
  async run(steps, pages) {
    this.pages = pages;
    await this.page.addInitScript(watchForErrors);
    await this.enter();
    this.origin = new URL(this.page.url()).origin;
    await this.page.reload();
    const goesOn = (step) =>
      step < steps || (step < MOST_STEPS_FOR_PAGES && pages.some((name) => !this.visited.has(name)));
    let controls = await this.#look();
    for (let step = 0; goesOn(step); step++) {
      if (step % STEPS_TO_A_ROUND === STEPS_TO_A_ROUND - 1) await this.replenish();
      if (await this.#returnToUnused(controls)) controls = await this.#look();
      const wasUsed = (this.#isTouring() || this.#random() < 0.85) && controls.length > 0;
      await (wasUsed ? this.#use(controls) : this.#stray(controls)).catch((error) => this.#unlessGone(error));
      controls = await this.#look(wasUsed);
      if (this.#random() < (controls.length === 0 ? 1 : 0.5) && !(await this.isInside())) {
        this.trail.push("enter again");
        await this.enter();
        controls = await this.#look();
      }
    }
  }

  report() {
    const lines = [...this.seen]
      .sort()
      .map((kind) => `${String(this.used.get(kind) ?? 0).padStart(4)}  ${kind}`);
    const heading = `Seed ${this.seed}: ${this.trail.length} steps used ${this.used.size} of the ${this.seen.size} controls that were met.`;
    return [heading, ...lines].join("\n");
  }

  /** The page may replace a control, or itself, between a look and a step. Any other failure is the walk's own. */
  async #unlessGone(error) {
    if (/not attached|destroyed|ERR_ABORTED|interrupted/i.test(error.message)) return;
    if (await this.page.evaluate("window.controls !== undefined").catch(() => false)) throw error;
  }

  #isTouring() {
    return this.trail.length < MOST_STEPS_OF_TOUR && this.pages.some((name) => !this.visited.has(name));
  }

  #random() {
    return (
      createHash("sha256")
        .update(`${this.seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  #pick(items) {
    return items[Math.floor(this.#random() * items.length)];
  }

  #files() {
    return Array.from({ length: this.#pick([1, 1, 2, 3]) }, () => this.#pick(FILES));
  }

  /** Waits until the page has what it asked for, checks it, and gives its controls. */
  async #look(wasUsed = false) {
    const deadline = Date.now() + 60_000;
    let found: Awaited<ReturnType<typeof survey>> | undefined;
    do {
      // A page that is being replaced cannot be asked.
      found = await this.page.evaluate(survey).catch(() => undefined);
      const isAtRest = found && !found.isLoading && !found.isBlank && this.#requests.size === 0;
      if (isAtRest || this.#faults.length > 0) break;
      if (found?.isBlank && this.#requests.size === 0 && (await this.#staysBlank())) break;
      await new Promise((resolve) => setTimeout(resolve, 15));
    } while (Date.now() < deadline);
    if (found?.isBlank) this.#faults.push("the page is blank");
    else if (!found || found.isLoading) this.#faults.push("the page never finished loading");
    if (found?.leak) this.#faults.push(`the page shows a value that is missing: ${found.leak}`);
    if (this.#faults.length > 0) {
      const steps = this.trail.slice(-12).join("\n  ");
      throw new Error(
        `At ${this.page.url().slice(0, 200)}, with seed ${this.seed}, ${this.#faults[0]}\nLast steps:\n  ${steps}`,
      );
    }
    const place = this.pages.includes(pageOf(found.url)) ? pageOf(found.url) : undefined;
    if (place !== undefined && wasUsed && place !== this.#place) this.visited.add(place);
    this.#place = place;
    return found.controls.map((control, index) => {
      // The rows of a list are one control, whatever they are about.
      const leadsTo = control.href?.startsWith(this.origin) ? new URL(control.href).hash : undefined;
      const name = leadsTo?.replace(/=[^&]*/g, "") ?? control.name.replace(/[0-9a-f]{7,12}|\d+/g, "N");
      const kind = control.href ? `link ${name}` : `${labelOf(place)}: ${control.type} ${name}`;
      if (leadsTo) this.#addresses.add(control.href);
      if (!control.href && !this.seen.has(kind)) this.#bookmarks.set(kind, found.url);
      this.seen.add(kind);
      return { ...control, index, kind };
    });
  }

  /** Before its script has drawn anything, a page holds a message. One that has not even that has gone blank. */
  #staysBlank() {
    return this.page
      .evaluate("document.readyState === 'complete' && !document.querySelector('.not-started')")
      .catch(() => false);
  }

  /** Some pages are far from the others, so with nothing new here it goes back to the last control that it passed by. */
  async #returnToUnused(controls) {
    if (this.#isTouring() || controls.some(({ kind, href }) => !href && !this.used.has(kind))) return false;
    const [kind, url] = [...this.#bookmarks].findLast(([each]) => !this.used.has(each)) ?? [];
    if (!this.#bookmarks.delete(kind)) return false;
    this.trail.push(`return to ${url.slice(0, 100)}`);
    await this.page
      .evaluate((to) => location.assign(to), new URL(url).hash || "#")
      .catch((error) => this.#unlessGone(error));
    return true;
  }

  #unusedOn(href) {
    const label = `${labelOf(pageOf(href))}: `;
    return [...this.seen].filter((kind) => kind.startsWith(label) && !this.used.has(kind)).length;
  }

  /** Any control may be chosen. One is likelier the less it has been used, and a link the more it leads to. */
  #weightOf({ kind, href }) {
    const own = this.used.has(kind) ? 1 / (1 + 4 * this.used.get(kind)) : 5;
    if (!href?.startsWith(this.origin) || pageOf(href) === pageOf(this.page.url())) return own;
    return own + (this.visited.has(pageOf(href)) ? this.#unusedOn(href) / 25 : 2);
  }

  /** Until it has been to every page it only follows links, so that it ends no work before it has seen that work's pages. */
  #nextLink(controls) {
    const links = controls.filter(
      ({ href }) => href?.startsWith(this.origin) && pageOf(href) !== this.#place,
    );
    const toNewPage = links.find(({ href }) => !this.visited.has(pageOf(href)));
    const toFirstPage = links.filter(({ href }) => pageOf(href) === this.pages[0]);
    const fresh = links.filter(({ href }) => !this.#followed.has(href));
    const next = toNewPage ?? toFirstPage[0] ?? fresh[0] ?? this.#pick(links);
    this.#followed.add(next?.href);
    return next;
  }

  #choose(controls) {
    const link = this.#isTouring() && this.#nextLink(controls);
    if (link) return link;
    const kinds = [...new Set(controls.map(({ kind }) => kind))];
    // It mostly stays on a page for as long as there is something new to try there.
    const isNewHere = controls.some(({ kind, href }) => !href && !this.used.has(kind));
    const weights = kinds
      .map((kind) => controls.find((control) => control.kind === kind))
      .map((control) => this.#weightOf(control) * (control.href && isNewHere ? 0.25 : 1));
    let left = this.#random() * weights.reduce((sum, weight) => sum + weight);
    const chosen =
      kinds.find((_kind, index) => {
        left -= weights[index];
        return left <= 0;
      }) ?? kinds[0];
    return this.#pick(controls.filter(({ kind }) => kind === chosen));
  }

  async #use(controls) {
    const { page } = this;
    const { type, kind, index, href, options } = this.#choose(controls);
    this.used.set(kind, (this.used.get(kind) ?? 0) + 1);
    const note = (what) => this.trail.push(`${what}: ${kind}`);
    const element = async () => (await page.evaluateHandle((at) => window.controls[at], index)).asElement();
    const focus = () => page.evaluate((at) => window.controls[at].focus(), index);
    if (href && !href.startsWith(this.origin)) return note("leave alone, as it leads to another site");
    if (TYPED.includes(type)) {
      const text = this.#pick(TEXTS);
      note(`type ${JSON.stringify(text.slice(0, 30))}`);
      await page.evaluate(selectIn, [index, this.#pick([undefined, this.#random()])]);
      await (text === "" ? page.keyboard.press("Delete") : page.keyboard.insertText(text));
      if (this.#random() < 0.5) await page.keyboard.press("Enter");
    } else if (type === "select") {
      note("choose");
      await (await element()).selectOption({ index: Math.floor(this.#random() * options) }, { force: true });
    } else if (type === "file") {
      note("choose files");
      await (await element()).setInputFiles(this.#files());
    } else if (/^(range|date|time|datetime-local)$/.test(type)) {
      note("move");
      await focus();
      await page.keyboard.press(this.#pick(["Home", "End", "PageUp", "ArrowUp", "ArrowDown"]));
    } else {
      const point = await page.evaluate(pointAt, index);
      const clickCount = this.#isTouring() ? 1 : this.#pick([1, 1, 1, 2]);
      note(point ? `click ${clickCount === 1 ? "once" : "twice"}` : "press by keyboard");
      if (point) return page.mouse.click(point.x, point.y, { clickCount });
      await focus();
      await page.keyboard.press(/^(checkbox|radio)$/.test(type) ? "Space" : "Enter");
    }
  }

  /** What a person can do with no control. */
  async #stray(controls) {
    const { page } = this;
    const go = (way) =>
      page.evaluate((name) => void (navigation[`canGo${name}`] && history[name.toLowerCase()]()), way);
    const moves = {
      back: () => go("Back"),
      "back again": () => go("Back"),
      forward: () => go("Forward"),
      reload: () => page.reload(),
      resize: () => page.setViewportSize(this.#pick(SIZES)),
      "press a key": () => page.keyboard.press(this.#pick(KEYS)),
      "drop files": () => {
        const files = this.#files().map(({ name, buffer }) => ({ name, bytes: [...buffer] }));
        return controls.length > 0 && page.evaluate(dropOn, [this.#pick(controls).index, files]);
      },
      "garble an address": () => {
        const { hash } = new URL(this.#pick([...this.#addresses]));
        const odd = this.#pick([encodeURIComponent(this.#pick(TEXTS)), this.#pick(TEXTS)]);
        const garbled = hash.includes("=")
          ? hash.replace(/=[^&]*/g, (was) => this.#pick([was, `=${odd}`, `=${odd}`]))
          : hash + odd;
        this.trail.push(`${this.trail.pop()}: ${garbled.slice(0, 100)}`);
        return page.evaluate((to) => location.assign(to), garbled);
      },
    };
    const name = this.#pick(Object.keys(moves));
    this.trail.push(name);
    await moves[name]();
  }
}
