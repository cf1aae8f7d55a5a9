// Opening a pull request, in the words of its plan or of its agent.
import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import { fitTitle, type PullRequest, WORDS } from "../../api/forge.ts";
import type { Pins } from "../../api/views.ts";
import type { Params } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import { isText } from "../../protocol/values.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { isBranchName } from "../git/branch-name.ts";
import { isPushTo, requireRemote } from "../git/connector.ts";
import { guardOn } from "../git/guarded.ts";
import { assertPinsHold, paramsPayload, refuseEffect } from "../request.ts";
import type { Forge } from "./forge.ts";
import { findForge, repositoryOf } from "./forges.ts";
import {
  atForge,
  digestOf,
  type ForgeRemotes,
  forgeOf,
  inspectText,
  marked,
  markFor,
  personFlag,
  readWords,
  sendOnce,
} from "./writing.ts";

/** The one that was opened with this mark. For the plan's, and not for an agent's words, any will do that is open. */
export async function findOpened(
  forge: Forge,
  { branch = "", base }: Pins,
  { mark, worded }: Pins = {},
): Promise<PullRequest | undefined> {
  const pulls = await forge.pullRequestsFrom(branch, "recent");
  const open = worded ? undefined : pulls.find((pull) => pull.state === "open" && pull.base === base);
  return open ?? pulls.find(({ body }) => mark !== undefined && body.includes(mark));
}

/** The plan's, or else the default branch. */
export const usualBaseOf = async (remotes: ForgeRemotes, { remote, base }: Params) =>
  isText(base) ? base : (await requireRemote(remotes.git, String(remote)).probe()).defaultBranch;

/** A grant covers a pull request only from its agent's own branch. One that has not been pushed is nobody's. */
export async function restingOn(
  remotes: ForgeRemotes,
  { remote, branch }: Params,
  tip: string | undefined,
): Promise<Inspected["restsOn"]> {
  const isShared =
    tip === undefined ||
    (await guardOn((name) => findForge(remotes.forge(name)), String(remote), String(branch))) !== undefined;
  return { type: GIT_PUSH, from: tip, to: tip, isShared };
}

async function inspect(remotes: ForgeRemotes, proposed: Proposed): Promise<Inspected> {
  const { planned } = proposed;
  const words = await readWords(proposed, WORDS.open);
  const hasWords = Object.keys(words).length > 0;
  if (hasWords && isText(planned.title) && planned.own_words !== true)
    throw refuseEffect("params_invalid", "the plan says all of a pull request, so it takes no params");
  const [remote, branch] = [String(planned.remote), String(planned.branch)];
  const git = requireRemote(remotes.git, remote);
  const usualBase = await usualBaseOf(remotes, planned);
  const base = words.base ?? usualBase ?? "";
  if (!isBranchName(base)) throw refuseEffect("bad_branch", "the base cannot name a branch");
  if (base === branch)
    throw refuseEffect(
      "params_invalid",
      `${branch} cannot be merged into itself; commit on another branch, and push that`,
    );
  const text =
    words.title === undefined
      ? fitTitle(String(planned.title ?? ""), words.body ?? String(planned.body ?? ""))
      : { title: words.title, body: words.body ?? "" };
  if (!text.title) throw refuseEffect("params_invalid", "a pull request needs a title");

  const forge = await forgeOf(remotes, remote);
  const [tips, { findings, flags }, earlier] = await Promise.all([
    git.tips([branch, base]),
    inspectText(remotes, proposed, text),
    hasWords ? forge.pullRequestsFrom(branch, "recent") : [],
  ]);
  if (!tips.has(base))
    throw refuseEffect("base_missing", `the upstream has no branch ${base} to serve as the base`);
  const existing = earlier.find((pull) => pull.state === "open" && pull.base === base);
  if (existing)
    throw refuseEffect(
      "pull_request_exists",
      `pull request ${existing.number} is open for ${branch}: ${existing.url}`,
    );
  if (base !== usualBase) flags.push(personFlag("other_base", `is against ${base}, and not ${usualBase}`));
  // Whoever closed it has said no.
  if (earlier[0]?.state === "closed")
    flags.push(
      personFlag("closed_before", `follows pull request ${earlier[0].number}, which was closed unmerged`),
    );

  const mark = markFor(proposed);
  const request = { head: branch, base, title: text.title, body: marked(text.body, mark) };
  const shown = { ...request, repository: repositoryOf(forge), draft: words.draft || undefined };
  const tip = tips.get(branch);
  const isPushStaged = proposed.staged?.some(({ pins }) => pins.remote === remote && pins.branch === branch);
  return {
    pins: assertPinsHold(proposed, { remote, branch, base, request_sha256: digestOf(shown) }),
    memo: { mark, ...(hasWords && { worded: "yes" }) },
    paths: [],
    findings,
    flags,
    restsOn: await restingOn(remotes, planned, tip),
    isReady: tip !== undefined && tip !== tips.get(base) && !isPushStaged,
    observed: {},
    payload: () => paramsPayload(words),
    describe: async () => ({ kind: "pull_request", ...shown }),
    execute: sendOnce(forge, {
      send: () =>
        forge.open({ branch, base, title: request.title, body: request.body, draft: words.draft === true }),
      read(answer) {
        // The look-up that follows finds the one that is open. It stands for the plan's, and not for other words.
        if (!answer.ok)
          return !hasWords && /pull request already exists/i.test(answer.message)
            ? { outcome: "accepted" }
            : undefined;
        const { number, html_url: url } = (answer.data ?? {}) as { number?: number; html_url?: string };
        return {
          outcome: "accepted",
          output: Number.isSafeInteger(number) && isText(url) ? { number, url } : undefined,
        };
      },
    }),
  };
}

export function pullRequestConnector(remotes: ForgeRemotes): Connector {
  return {
    ...atForge(remotes, GITHUB_PULL_REQUEST, ["remote", "branch"]),
    follows: GIT_PUSH,
    mayComeAfter: GIT_PUSH,
    bearing: "opens",
    grantPins: { remote: "remote", branches: "branch" },
    pinning: { target: ["remote", "branch", "base"], state: [] },
    planFaults({ remote, branch, base, title, body = "" }, plan) {
      const lack = (what: string) => [reason("effect_params_unplanned", `a pull request ${what}`)];
      if (!isText(base) || !isText(title) || typeof body !== "string")
        return lack("needs a base and a title");
      return plan.some(isPushTo(String(remote), String(branch)))
        ? []
        : lack("must be for a branch that the handoff pushes");
    },
    inspect: (proposed) => inspect(remotes, proposed),
    hasLanded: async (pins, memo) =>
      (await findOpened(await forgeOf(remotes, pins.remote), pins, memo)) !== undefined,
    async isCurrent({ remote, branch = "" }) {
      const pulls = await (await forgeOf(remotes, remote)).pullRequestsFrom(branch, "recent");
      return pulls.some(({ state }) => state === "open") || pulls[0]?.state === "merged";
    },
    // A forge keeps one open for a branch and base.
    isSafeToRepeat: () => true,
  };
}
