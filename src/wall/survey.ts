// What a caller may learn about a checkout before there is a broker, without trusting anything in it.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { WaybillError } from "../protocol/errors.ts";
import { refuseHiddenObjects, refuseIfHolding } from "./checkout.ts";
import { askGit, refuseCredentials, settingOf, settingsAt } from "./git-settings.ts";
import type { SetAside, WallOptions } from "./options.ts";
import { isWithinAny, realOf } from "./paths.ts";
import { chooseSite, PERSONAL } from "./plan.ts";
import type { Programs } from "./programs.ts";
import { sweepEarlierRuns } from "./set-aside.ts";

export interface CheckoutSurvey {
  /** The git folder that all worktrees of the repository share. */
  common: string;
  /** Where the person's own `git push` goes. Their global settings may have put a credential in it. */
  originUrl: string;
  programs: Programs;
  /** Only a hint that the upstream is worth asking. */
  hasSubmodules: boolean;
}

/** The top of the work tree that holds a folder. */
export function findCheckout(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : findCheckout(dirname(folder));
}

/** Refuses what the wall would refuse, so that nobody answers questions in vain. */
export function surveyCheckout(
  options: Omit<WallOptions, "broker">,
  onSetAside: (moved: SetAside[]) => void,
): CheckoutSurvey {
  const { checkout, programs, state } = chooseSite(options);
  // First, since what an earlier agent left could name another origin.
  onSetAside(sweepEarlierRuns(programs.git, checkout, state));
  const settings = settingsAt(programs.git, checkout.top);
  refuseCredentials(settings.filter(({ file }) => isWithinAny(realOf(file), checkout.folders)));
  refuseHiddenObjects(checkout, [homedir(), ...PERSONAL].map(realOf));
  if (!settingOf(settings, "remote.origin.url")) {
    const remedy = "git remote add origin URL";
    throw new WaybillError("wall_refused", `this checkout has no origin to push to; run: ${remedy}`);
  }
  const url = askGit(programs.git, checkout.top, ["remote", "get-url", "--push", "origin"]).trim();
  if (settings.some(({ key }) => /^http\..*\.waybill$/.test(key) && url.startsWith(key.slice(5, -8)))) {
    const remedy = "run this in a clone whose origin is the repository itself";
    throw new WaybillError("wall_refused", `this checkout's origin is a broker already; ${remedy}`);
  }
  const isPath = /^file:\/\/|^(?![^/]+:)/.test(url);
  const originUrl = isPath ? resolve(checkout.top, url.replace(/^file:\/\//, "")) : url;
  // A push there would run its hooks outside the wall.
  if (isPath) refuseIfHolding(checkout, [["its own origin", originUrl]]);
  return {
    common: checkout.common,
    originUrl,
    programs,
    hasSubmodules: existsSync(join(checkout.top, ".gitmodules")),
  };
}
