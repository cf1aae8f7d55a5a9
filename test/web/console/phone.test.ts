import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import decodeQR from "qr/decode.js";
import { expect, onTestFinished, test } from "vitest";
import { accessibilityFaults, lacksBrowser, launchBrowser, PHONE } from "../../support/browser.ts";
import { lacksCaddy, startCaddy } from "../../support/caddy.ts";
import { hubWorld } from "../../support/effect-worlds.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { eventually, serve } from "../../support/world.ts";
import { newPage, sees, visit } from "./support.ts";

/** What a camera reads from a dark terminal that shows this text. */
function scan(printed) {
  const SCALE = 4;
  const rows = printed
    .split("\n")
    .filter((line) => line.startsWith("█"))
    .flatMap((line) => ["█▀", "█▄"].map((lit) => [...line].map((block) => (lit.includes(block) ? 255 : 0))));
  const pixels = rows.flatMap((row) =>
    Array(SCALE).fill(row.flatMap((shade) => Array(SCALE * 3).fill(shade))),
  );
  return decodeQR({
    width: rows[0].length * SCALE,
    height: pixels.length,
    data: Uint8Array.from(pixels.flat()),
  });
}

/** Gives the owner a webhook, and the list of what arrives at it. */
async function listenForNotifications(world) {
  const items = [];
  const server = createServer(async (request, response) => {
    items.push(...((await json(request)).data.items ?? []));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const file = join(world.dir, "address");
  writeFileSync(file, `http://127.0.0.1:${server.address().port}/`, { mode: 0o600 });
  await world.must("owner", "notify", "add", "webhook", "--address-file", file);
  return items;
}

test.skipIf(lacksBrowser || lacksCaddy)(
  "on a phone behind TLS, a notification leads to a landed push with two passkey prompts, and the next review is a tap away",
  async () => {
    const { world, hub } = await hubWorld();
    const caddy = await startCaddy([world.broker.url, (await serve(world.home)).url]);
    await world.must("owner", "console", "--home", world.home, "--public-url", caddy.url);
    const inBrowser = await launchBrowser(caddy);
    onTestFinished(() => inBrowser.close());
    let prompts = 0;
    const phone = { viewport: PHONE, isMobile: true, hasTouch: true };
    const page = await newPage({ ...phone, inBrowser, onPrompt: () => prompts++ });
    const tap = (name, role = "button") => page.getByRole(role, { name }).tap();

    await page.goto(scan((await world.run("owner", ["console", "--enrol"])).stdout));
    await tap("Enrol a passkey");
    await sees(page, "Your passkey is enrolled");
    await tap("Sign out");
    await sees(page, "Sign in to Waybill");
    await page.goto("about:blank");

    const notified = await listenForNotifications(world);
    await grantTicketless(world, "--review", "--pr");
    const agent = await containerOf(world);
    const { commit } = await agent.push("agent/first", { "src/a.js": "the first change\n" });
    const opened = await agent.waybill(["pr", "create", "--title", "First", "--body", "It", "--json"]);
    const link = await eventually(() => notified[0]?.url);
    expect(opened.json.review_url, opened.stdout + opened.stderr).toBe(link);
    await world.push(await world.handoff("second"), { "src/b.js": "the second change\n" });

    await page.goto(link);
    await sees(page, "Sign in with a passkey");
    expect(await accessibilityFaults(page)).toEqual([]);
    await tap("Sign in with a passkey");
    await sees(page, "the first change");
    const line = await page.getByText("the first change").first().boundingBox();
    await page.getByLabel("let routine pushes to this branch land").check();
    await tap("Approve with passkey");
    await sees(page, "Routine pushes to this branch now land with no review");
    await eventually(() => hub.pulls.length > 0);
    expect([await world.tip("agent/first"), hub.pulls[0].title, prompts]).toEqual([commit, "First", 2]);
    expect(line.y + line.height).toBeLessThan(PHONE.height);
    await tap(/^Next review/, "link");
    await sees(page, "the second change");
    expect((await agent.push("agent/first", { "src/a.js": "routine\n" })).stderr).toContain("Landed");

    // With no passkey at hand, a link from the terminal ends on the review too.
    await world.must("owner", "console", "--end", "all");
    await visit(page, "review?key=second");
    await sees(page, "Sign in to Waybill");
    await page.goto((await world.must("owner", "console")).url);
    await sees(page, "the second change");
  },
);
