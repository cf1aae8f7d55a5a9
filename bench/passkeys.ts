// Signing in to the console and approving there, with Chromium's virtual authenticator, which waits for no finger.
import type { Browser, Page } from "playwright-core";
import { approveReview } from "../src/client/index.ts";
import { compareWith, summed } from "./cases.ts";
import { agedHome } from "./fill.ts";
import type { Bench } from "./frame.ts";
import { type Served, serve } from "./home.ts";
import { expectDecision, timeOnce } from "./measure.ts";
import { drawn, load, newPage, open, signedIn, signInLink } from "./pages.ts";
import { run } from "./processes.ts";
import { gatedPusher, pushLaps, SMALL, startHost, type Upstream } from "./repositories.ts";
import { reviewOf } from "./targets.ts";

const [ENROL, APPROVE] = ["Enrol a passkey", "Approve with passkey"];

/** Gives the press to time, until its notice. Playwright's own click would first wait for the button to stand still. */
async function pressing(page: Page, name: string, notice?: string) {
  const button = await page.getByRole("button", { name, disabled: false }).elementHandle();
  return async () => {
    await button?.dispatchEvent("click");
    if (notice) await drawn(page, ".notice", notice);
  };
}

async function readyToEnrol(browser: Browser, broker: Served) {
  const page = await newPage(browser);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "internal", ...abilities },
  });
  await load(page, await signInLink(broker, "--enrol"), "button", ENROL);
  return { page, enrol: await pressing(page, ENROL, "Your passkey is enrolled") };
}

async function approvals(bench: Bench, browser: Browser, broker: Served, upstream: Upstream) {
  const { page, enrol } = await readyToEnrol(browser, broker);
  await enrol();
  /** Only the approval is timed. The pusher checks that the commit is at the upstream. */
  async function approving(read: (key: string) => Promise<() => unknown>) {
    let ms = Number.NaN;
    async function land(work: string, key: string) {
      await run("git", ["push", "--quiet"], { cwd: work, codes: [1] });
      ({ ms } = await timeOnce(await read(key)));
    }
    const push = pushLaps(bench, await gatedPusher(bench, upstream, broker, { approve: false, land }));
    return { lap: summed(1, () => push().then(() => ms)), peakMb: broker.peakMb };
  }
  const byKey = await approving(async (key) => {
    const review = await reviewOf(broker, key);
    return async () => expectDecision((await approveReview(broker.owner, review))[0] ?? {}, "EXECUTED");
  });
  const byPasskey = await approving(async (key) => {
    await open(page, `review?key=${key}`, "main", `agent/${key}`);
    await drawn(page, ".diff-code");
    return pressing(page, APPROVE, `on origin:agent/${key}`);
  });
  await compareWith(
    bench,
    { name: "approve a staged push with a key, client", unit: "the client", ...byKey },
    { "approve it with a passkey, until the page says that it landed": byPasskey },
    bench.upTo(9),
  );
  await page.close();
}

async function sessions(bench: Bench, browser: Browser, broker: Served) {
  const inPage = (prepare: () => Promise<[Page, () => unknown]>) => ({
    peakMb: broker.peakMb,
    lap: summed(1, async () => {
      const [page, act] = await prepare();
      const { ms } = await timeOnce(act);
      await page.context().close();
      return ms;
    }),
  });
  const bare = inPage(async () => {
    const page = await newPage(browser);
    return [page, () => load(page, `${broker.url}/healthz`, "body", "ok")];
  });
  await compareWith(
    bench,
    { name: "load /healthz in a new profile", unit: "/healthz", ...bare },
    {
      "sign in by a link, in a new profile, until the board": inPage(async () => {
        const [page, link] = [await newPage(browser), await signInLink(broker)];
        return [page, () => load(page, link, ".row")];
      }),
      "enrol a passkey": inPage(async () => {
        const { page, enrol } = await readyToEnrol(browser, broker);
        return [page, enrol];
      }),
      "sign out": inPage(async () => {
        const page = await signedIn(browser, broker);
        await open(page, "account", "button", "Sign out");
        const press = await pressing(page, "Sign out");
        const reloaded = page.waitForEvent("framenavigated");
        return [
          page,
          () => Promise.all([press(), reloaded]).then(() => drawn(page, "pre", "waybill console")),
        ];
      }),
    },
    3,
  );
}

export async function passkeys(bench: Bench, browser: Browser): Promise<void> {
  const upstream = await startHost(bench, "origin", SMALL);
  const broker = await serve(bench, await agedHome(bench, { remotes: [upstream.remote] }));
  await approvals(bench, browser, broker, upstream);
  await sessions(bench, browser, broker);
  await broker.stop();
}
