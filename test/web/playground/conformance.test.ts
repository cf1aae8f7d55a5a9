import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { formatJson, openLedger, parseJson } from "../../../src/index.ts";
import { lacksBrowser, launchBrowser, openPage } from "../../support/browser.ts";
import { scratch } from "../../support/cli.ts";
import { lacks } from "../../support/needs.ts";

const root = process.env.WAYBILL_CONFORMANCE ?? "";
const lacksVectors = lacks(
  "the conformance data, which is kept elsewhere: set WAYBILL_CONFORMANCE to its folder",
  root !== "" && existsSync(join(root, "vectors")),
);

const now = Date.parse("2026-10-05T21:00:00Z");
const textAt = (...path) => readFileSync(join(root, ...path), "utf8");
const jsonIn = (folder) =>
  lacksVectors ? [] : readdirSync(join(root, folder)).filter((name) => name.endsWith(".json"));

function filesIn(folder) {
  const names = readdirSync(join(root, folder), { recursive: true }).filter((name) =>
    statSync(join(root, folder, name)).isFile(),
  );
  return Object.fromEntries(names.map((name) => [name, textAt(folder, name)]));
}

async function verdictInNode(text, workspace) {
  const { entry, packet, registry, ledger: claims, verify_evidence } = parseJson(text);
  const file = join(scratch(), "ledger.json");
  writeFileSync(file, formatJson(claims ?? {}));
  const ledger = await openLedger(file, { clock: () => now });
  const answer =
    entry === "validate"
      ? ledger.claim(packet, {
          registry: registry ?? undefined,
          workspace: join(root, workspace),
          verifyEvidence: verify_evidence,
        })
      : ledger[entry === "fenced_effect" ? "fenced" : entry](
          packet.packet,
          { claimToken: packet.claim_token, action: packet.action },
          () => {},
        );
  // A claim's token is random.
  const { claim: _token, ...verdict } = await answer.finally(() => ledger.close());
  return verdict;
}

describe.skipIf(lacksBrowser || lacksVectors)("Chromium gives Node's verdict, word for word", () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  let page: Awaited<ReturnType<typeof openPage>>["page"];
  beforeAll(async () => {
    // Only the library's `claim`, which is not called, uses what it imports from src/node.
    const withoutNode = {
      name: "without-node",
      load: (id) => (id.includes("/src/node/") ? "export {}" : null),
    };
    const { output } = await build({
      input: join(import.meta.dirname, "in-page.ts"),
      platform: "browser",
      plugins: [withoutNode],
      shimMissingExports: true,
      logLevel: "silent",
      write: false,
      output: { format: "iife", name: "inPage" },
    });
    browser = await launchBrowser();
    ({ page } = await openPage(browser));
    await page.addScriptTag({ content: output[0].code });
  });
  afterAll(() => browser?.close());

  async function expectTheSame(text, workspace, decision) {
    const verdict = await page.evaluate((given) => inPage.verdictOn(given), {
      text,
      files: filesIn(workspace),
      now,
    });
    expect(verdict).toEqual(await verdictInNode(text, workspace));
    expect(verdict.decision).toBe(decision);
  }

  test.each(jsonIn("vectors"))("%s", (name) => {
    const text = textAt("vectors", name);
    return expectTheSame(text, "vectors/workspace", parseJson(text).expected.decision);
  });

  test.each(jsonIn("awkward/packets"))("awkward %s", (name) => {
    const text = `{"entry":"validate","packet":${textAt("awkward/packets", name)},"registry":${textAt("awkward/registry.json")}}`;
    return expectTheSame(text, "awkward/workspace", "ACCEPT");
  });

  test("canonical JSON", async () => {
    const pairs = parseJson(textAt("canonical.json"));
    const texts = pairs.map(({ json_text }) => json_text);
    expect(await page.evaluate((all) => all.map(inPage.canonicalOf), texts)).toEqual(
      pairs.map(({ canonical }) => canonical),
    );
  });
});
