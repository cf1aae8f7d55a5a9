// What a newcomer tries first: the demos and the playground.
import { join } from "node:path";
import { BARE_NODE, commandCase, compareWith, longCommandCase, startCase, summed } from "./cases.ts";
import type { Bench, Suite } from "./frame.ts";
import { timeOnce } from "./measure.ts";
import { load, newPage, startBrowser } from "./pages.ts";
import { BIN, bareServer, startServer } from "./processes.ts";

const PLAYGROUND = [BIN, "playground", "--json"];
const ONE_LINE = bareServer('response.end("<!doctype html><h1>Waybill</h1>")');

/** A demo checks each of its own steps, and fails if one goes otherwise. */
async function demos(bench: Bench): Promise<void> {
  const env = { TMPDIR: bench.folder("demo") };
  for (const [name, rounds] of Object.entries({ push: 3, race: 1, restarts: 1 })) {
    const demo = longCommandCase(() => ({ args: ["demo", name], env, says: /^Done in/m }));
    await compareWith(bench, BARE_NODE, { [`waybill demo ${name}`]: demo }, rounds, 0);
  }
}

async function serving(bench: Bench): Promise<void> {
  const firstPage = (args: string[]) =>
    startCase(async () => {
      const server = await startServer(bench, args);
      const page = await (await fetch(server.url)).text();
      if (!page.includes("Waybill")) throw new Error(`the first page is ${page}`);
      return server;
    });
  await compareWith(
    bench,
    { name: "a bare Node server, until its page is served", unit: "a bare server", ...firstPage(ONE_LINE) },
    { "waybill playground, until its page is served": firstPage(PLAYGROUND) },
  );
  await compareWith(bench, BARE_NODE, {
    "waybill playground --out": commandCase(() => ({
      args: ["playground", "--out", join(bench.folder("site"), "playground")],
      says: /^Copied/,
    })),
  });
}

async function loading(bench: Bench): Promise<void> {
  const browser = await startBrowser(bench);
  async function visits(args: string[], selector: string, text: string) {
    const { url, peakMb } = await startServer(bench, args);
    const lap = summed(1, async () => {
      const page = await newPage(browser);
      const { ms } = await timeOnce(() => load(page, url, selector, text));
      await page.context().close();
      return ms;
    });
    return { lap, peakMb };
  }
  await compareWith(
    bench,
    {
      name: "load a page of one line, in a new profile",
      unit: "one line",
      ...(await visits(ONE_LINE, "h1", "Waybill")),
    },
    { "load the playground, until its first verdict": await visits(PLAYGROUND, ".verdict strong", "ACCEPT") },
    bench.upTo(5),
  );
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    await serving(bench);
    await demos(bench);
    await loading(bench);
  },
};
