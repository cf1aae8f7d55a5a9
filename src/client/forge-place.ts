// Which repository, claim and branch a request about issues or pull requests means, by the checkout that it is made in.
import { unescape as decoded } from "node:querystring";
import type { ForgeScope } from "../api/forge.ts";
import { WaybillError } from "../protocol/errors.ts";
import { tryGit } from "./git.ts";

export interface ForgePlace {
  /** It has no claim token yet. */
  scope: ForgeScope;
  /** The checkout's own name for the remote. */
  gitRemote: string;
  checkedOut: string | undefined;
}

const AT_BROKER = /\/(?:git\/([^/]+)|repos)\/([^/]+?)(?:\.git)?\/*$/;

/** Under `waybill work`, the handoff is the worker's. */
const workersKey = () => process.env.WAYBILL_KEY || undefined;

/** Outside a checkout, and for an origin that is not the broker's URL, the broker goes by the token alone. */
export async function placeIn(dir: string, brokerUrl: string): Promise<ForgePlace> {
  const wanted = String.raw`^(remote\..*\.url|branch\..*\.(push)?remote)$`;
  const [head, config] = await Promise.all([
    tryGit(dir, ["branch", "--show-current"]),
    tryGit(dir, ["config", "--local", "--null", "--get-regexp", wanted]),
  ]);
  const settings = new Map(config.stdout.split("\0").map((entry) => entry.split("\n") as [string, string]));
  const checkedOut = head.stdout.trim() || undefined;
  const [pushRemote, remote] = ["pushremote", "remote"].map((name) =>
    settings.get(`branch.${checkedOut}.${name}`),
  );
  const gitRemote = pushRemote ?? remote ?? "origin";
  const url = settings.get(`remote.${gitRemote}.url`) ?? "";
  const isBroker = URL.parse(url)?.port === URL.parse(brokerUrl)?.port;
  const [, key, name] = (isBroker && AT_BROKER.exec(url)) || [];
  return {
    scope: { key: workersKey() ?? (key && decoded(key)), remote: name && decoded(name) },
    gitRemote,
    checkedOut,
  };
}

/** A fork's branch may have any name, `main` included, so it is checked out under its number. */
export const branchForFork = (number: number) => `pull/${number}`;

/** The pull request of the branch that is checked out. A claim's is that of its planned branch. */
export function currentPullRequest({ scope, checkedOut }: ForgePlace): { number?: number; branch?: string } {
  const number = /^pull\/([1-9]\d{0,8})$/.exec(checkedOut ?? "")?.[1];
  if (number) return { number: Number(number) };
  if (scope.key !== undefined) return {};
  if (checkedOut) return { branch: checkedOut };
  throw new WaybillError("bad_option", "no branch is checked out here, so name a pull request or a branch");
}
