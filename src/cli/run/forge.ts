// What a run can do at the origin's forge. Pushes need none of it, so nothing here stops a run.
import { checkForge, forgeFault } from "../../broker/home/forge-check.ts";
import type { Home } from "../../broker/home/home.ts";
import { changeRemotes, requireRemoteSettings } from "../../broker/home/remote-change.ts";
import { transportOf } from "../../connectors/git/upstream/push-access.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { CheckoutSurvey } from "../../wall/index.ts";
import { type CredentialOptions, tokenBesideSsh } from "./credential.ts";
import { homeFlagFor, tell } from "./notices.ts";

/** Finds the forge, and says what agents can do there. An ssh origin is asked for a token, since its key opens none. */
export async function meetForge(
  home: Home,
  name: string,
  survey: CheckoutSurvey,
  options: CredentialOptions,
): Promise<void> {
  const settings = () => requireRemoteSettings(home, name);
  const lacksToken = () => transportOf(settings().url) === "ssh" && !settings().credential_file;
  const credential = lacksToken() ? await tokenBesideSsh(survey, options) : undefined;
  if (credential) {
    await changeRemotes(home, [{ name, credential }]).catch((error) => {
      if (!(error instanceof WaybillError)) throw error;
      tell(error.message);
    });
  }
  const command = `waybill remote set ${name} --credential-file FILE${homeFlagFor(home.dir)}`;
  if (lacksToken()) return tell(`Pushes need no token, and pull requests do. To give one: ${command}`);
  const check = await checkForge(home, settings());
  const fault = forgeFault(settings(), check);
  if (check.forge)
    tell(`Found ${check.forge}. Inside the wall, gh reads its issues and stages pull requests.`);
  if (fault && (check.forge || !check.fault))
    tell(`For pull requests, ${fault}. Mend that, or give another: ${command}`);
}
