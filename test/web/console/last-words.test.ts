import { expect, test } from "vitest";
import { Client } from "../../../src/client/client.ts";
import { newToken } from "../../../src/node/crypto.ts";
import { readIdentity } from "../../../src/node/identity.ts";
import { sendPush } from "../../mcp/session.ts";
import { accessibilityFaults, lacksBrowser } from "../../support/browser.ts";
import { makeWorld } from "../../support/world.ts";
import { sees, signIn, visit } from "./support.ts";

test.skipIf(lacksBrowser)("an agent's last words are text in the console, and in no receipt", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const agent = new Client(readIdentity(world.identityOf("builder")), { url: world.broker.url });
  const holder = { key: "flag", claim_token: newToken("ct") };
  const words = `I was <b>denied</b> \u202e.\n${"long".repeat(200)}`;
  await agent.call("claim", holder);
  await agent.call("account", { ...holder, run: "1", words, usage: { input_tokens: 1200, usd: 0.5 } });
  await agent.call("complete", { ...holder, no_change: true });

  const page = await signIn(world);
  await page.setViewportSize({ width: 390, height: 800 });
  for (const place of ["review?key=flag", "operation?key=flag"]) {
    await visit(page, place);
    await sees(page, place.startsWith("review") ? "needed changing" : "1,200 tokens in, $0.50");
    await sees(page, "its own claim, which nobody has checked");
    await sees(page, "I was <b>denied</b>");
    expect(await page.locator("main").innerText()).not.toContain("\u202e");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(390);
    expect(await accessibilityFaults(page)).toEqual([]);
  }
  const receipts = (await (await agent.receipts({ key: "flag" })).toArray()).join("");
  expect(receipts).toContain('"input_tokens":1200');
  expect(receipts).not.toContain("I was");
});
