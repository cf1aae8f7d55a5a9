import { afterAll, expect, onTestFinished } from "vitest";
import { launchBrowser, openPage } from "../../support/browser.ts";

let browser: ReturnType<typeof launchBrowser> | undefined;
afterAll(async () => (await browser)?.close());

/** A page with an authenticator of its own. The test fails if the page throws or breaches its CSP. */
export async function newPage({ inBrowser = undefined, onPrompt = () => {}, ...options } = {}) {
  if (!inBrowser) browser ??= launchBrowser();
  const { page, faults } = await openPage(inBrowser ?? (await browser), options);
  page.setDefaultTimeout(30_000);
  onTestFinished(async () => {
    await page.context().close();
    expect(faults).toEqual([]);
  });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  devtools.on("WebAuthn.credentialAsserted", onPrompt);
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      protocol: "ctap2",
      transport: "internal",
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  return page;
}

/** Runs in the page. Its authenticator then takes RS256 if that is offered, and nothing else, as some on Windows do. */
function makeOnlyRsaKeys() {
  const create = navigator.credentials.create.bind(navigator.credentials);
  navigator.credentials.create = ({ publicKey }) => {
    const pubKeyCredParams = publicKey.pubKeyCredParams.filter(({ alg }) => alg === -257);
    return create({ publicKey: { ...publicKey, pubKeyCredParams } });
  };
}

/** The console as a person reaches it: by the link that the command prints. */
export async function signIn(world, { name = "owner", enrol = false, onlyRsa = false, ...options } = {}) {
  const page = await newPage(options);
  if (onlyRsa) await page.addInitScript(makeOnlyRsaKeys);
  await page.goto((await world.must(name, "console", ...(enrol ? ["--enrol"] : []))).url);
  if (enrol) {
    await press(page, "Enrol a passkey");
    await sees(page, "Your passkey is enrolled");
  } else {
    await page.getByRole("heading", { name: "Operations" }).waitFor();
  }
  return page;
}

export const visit = (page, place) => page.goto(new URL(`#/${place}`, page.url()).href);

export const sees = (page, text) => page.getByText(text).first().waitFor();

export const press = (page, name) => page.getByRole("button", { name }).click();
