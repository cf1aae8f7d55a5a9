import { expect, test } from "vitest";
import { lacksBrowser } from "../../support/browser.ts";
import { makeWorld } from "../../support/world.ts";
import { sees, signIn, visit } from "./support.ts";

test.skipIf(lacksBrowser)("no failure leaves the console blank", async () => {
  const world = await makeWorld();
  const page = await signIn(world);
  const address = page.url();

  // An answer that the page cannot draw, as from a broker of another version.
  await page.route("**/v1/operations/odd*", (route) => route.fulfill({ json: { operation_id: "odd" } }));
  await visit(page, "operation?key=odd");
  await sees(page, "This page could not be shown.");
  await page.getByRole("link", { name: "Board", exact: true }).click();
  await page.getByRole("heading", { name: "Operations" }).waitFor();

  await visit(page, "no/such/page?%");
  await sees(page, "The console has nothing at this address");
  expect((await page.goto(new URL("console", address).href)).status()).toBe(404);
  await sees(page, "There is no page at this address. Run `waybill console`");

  await page.route("**/*.js", (route) => route.abort());
  await page.goto(address);
  await sees(page, "its script could not be loaded");
});
