import { repositoryUrl } from "../api/runs.ts";
import type { Pins } from "../api/views.ts";
import { isDeletion } from "../api/wording.ts";
import { gitUrl } from "./checkout.ts";
import { tryGit } from "./git.ts";

/**
 * Git was told that a staged push had failed, so it did not move its tracking ref. This does, once the push has
 * landed, in a checkout that has the commit. It leaves one alone that has got further than the push, and writes no settings.
 */
export async function trackLanding(dir: string, key: string, pins: Pins): Promise<void> {
  const { remote = "", branch, commit = "", expected_old = "" } = pins;
  const ask = async (...args: string[]) => (await tryGit(dir, args)).stdout.trim();
  const endings = [repositoryUrl("", remote), `${repositoryUrl("", remote)}.git`, gitUrl("", key, remote)];
  for (const name of (await ask("remote")).split("\n").filter(Boolean)) {
    const url = await ask("remote", "get-url", "--push", "--", name);
    if (!endings.some((ending) => url.endsWith(ending))) continue;
    const ref = `refs/remotes/${name}/${branch}`;
    const old = await ask("rev-parse", "--verify", "--quiet", ref);
    // After a rewrite or a deletion, it is behind if it shows nothing but what was replaced.
    const limit = pins.rewrite || isDeletion(pins) ? expected_old : commit;
    const isBehind = !old || (await tryGit(dir, ["merge-base", "--is-ancestor", "--", old, limit])).isOk;
    // Forty zeros delete the ref here too.
    if (isBehind) await tryGit(dir, ["update-ref", "-m", "landed through waybill", "--", ref, commit, old]);
  }
}
