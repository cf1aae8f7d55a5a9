// Changing a pull request's title, body or base, or whether it is a draft.
import { PULL_REQUEST_EDIT } from "../../api/effect-types.ts";
import { type PullRequest, WORDS } from "../../api/forge.ts";
import type { Pins } from "../../api/views.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { isBranchName } from "../git/branch-name.ts";
import { requireRemote } from "../git/connector.ts";
import { assertPinsHold, paramsPayload, refuseEffect } from "../request.ts";
import type { Forge } from "./forge.ts";
import { repositoryOf } from "./forges.ts";
import { restingOn, usualBaseOf } from "./pull-request.ts";
import {
  atForge,
  digestOf,
  type ForgeRemotes,
  forgeOf,
  inspectText,
  marked,
  markIn,
  openPullRequest,
  personFlag,
  readWords,
  sendOnce,
} from "./writing.ts";

const PARTS = ["title", "body", "base"] as const;

/** A forge may trim text, and change its line endings. */
const digestOfText = (text: string) => digestOf([text.replaceAll("\r\n", "\n").trim()]);

const shows = (pull: PullRequest, memo: Pins) =>
  PARTS.every((part) => memo[part] === undefined || memo[part] === digestOfText(pull[part])) &&
  (memo.draft ?? String(pull.draft)) === String(pull.draft);

/** Where a draft is known by its title, a new title keeps it one. */
function titleFor(forge: Forge, pull: PullRequest, title: string | undefined, draft: boolean | undefined) {
  if (!forge.titleAs) return title;
  if (draft === undefined) return title !== undefined && pull.draft ? forge.titleAs(title, true) : title;
  const changed = forge.titleAs(pull.title, draft);
  if (draft !== pull.draft && changed === pull.title)
    throw refuseEffect(
      "request_rejected",
      "the broker does not know this forge's prefix for a draft's title",
    );
  return changed;
}

/** Gitea changes the title and body first, and keeps them if it then refuses the base. */
async function assertMayRetarget(
  forge: Forge,
  pull: PullRequest,
  base: string,
  isThere: boolean,
): Promise<void> {
  if (!isThere) throw refuseEffect("base_missing", `the upstream has no branch ${base} to serve as the base`);
  if (base === pull.branch) throw refuseEffect("params_invalid", `${base} cannot be merged into itself`);
  const others = await forge.pullRequestsFrom(pull.branch, "open");
  const rival = others.find((other) => other.base === base && other.number !== pull.number);
  if (rival)
    throw refuseEffect(
      "pull_request_exists",
      `pull request ${rival.number} is open against ${base}: ${rival.url}`,
    );
}

async function inspect(remotes: ForgeRemotes, proposed: Proposed): Promise<Inspected> {
  const { planned } = proposed;
  const words = await readWords(proposed, WORDS.edit);
  const { number, title, body, base, draft } = words;
  if (PARTS.some((part) => words[part] !== undefined) === (draft !== undefined))
    throw refuseEffect(
      "params_invalid",
      "give a title, a body or a base to change, or else whether it is a draft",
    );
  if (base !== undefined && !isBranchName(base))
    throw refuseEffect("bad_branch", "the base cannot name a branch");
  const remote = String(planned.remote);
  const forge = await forgeOf(remotes, remote);
  const pull = await openPullRequest(forge, number, planned.branch);
  const { branch, url } = pull;
  const [usualBase, tips, { findings, flags }] = await Promise.all([
    usualBaseOf(remotes, planned),
    requireRemote(remotes.git, remote).tips([branch, base ?? branch]),
    inspectText(remotes, proposed, { title, body }),
  ]);
  if (base !== undefined) await assertMayRetarget(forge, pull, base, tips.has(base));
  const mark = markIn(pull.body);
  if (!mark)
    flags.push(
      personFlag("not_own_pull_request", `changes pull request ${number}, which ${pull.author} wrote`),
    );
  const otherBase = [pull.base, base].find((each) => each !== undefined && each !== usualBase);
  if (otherBase) flags.push(personFlag("other_base", `is against ${otherBase}, and not ${usualBase}`));

  const changes = {
    title: titleFor(forge, pull, title, draft),
    body: body === undefined ? undefined : marked(body, mark),
    base,
  };
  const changed = PARTS.flatMap((part) =>
    changes[part] === undefined ? [] : [[part, changes[part]] as const],
  );
  const memo: Pins =
    draft === undefined
      ? Object.fromEntries(changed.map(([part, text]) => [part, digestOfText(text)]))
      : { draft: String(draft) };
  const draftChange = draft === undefined ? undefined : await forge.draftChange?.(number, draft);
  const lines = [
    ...(draft === undefined ? [] : [draft ? "It becomes a draft." : "It becomes ready for review."]),
    ...changed.map(([part, text]) => `The ${part} becomes:\n${text}`),
  ];
  const repository = repositoryOf(forge);
  const send = sendOnce(forge, {
    send: draftChange ?? (() => forge.edit(number, changes)),
    output: { number, url },
  });
  return {
    pins: assertPinsHold(proposed, {
      remote,
      branch,
      number: String(number),
      request_sha256: digestOf({ ...changes, draft, repository }),
    }),
    memo,
    paths: [],
    findings,
    flags,
    restsOn: await restingOn(remotes, planned, tips.get(branch)),
    observed: {},
    payload: () => paramsPayload(words),
    describe: async () => ({
      kind: "text",
      title: `Change pull request ${number} in ${repository}`,
      body: lines.join("\n\n"),
    }),
    execute: shows(pull, memo)
      ? async () => ({ outcome: "confirmed", wasThere: true, output: { number, url } })
      : send,
  };
}

export function editConnector(remotes: ForgeRemotes): Connector {
  return {
    ...atForge(remotes, PULL_REQUEST_EDIT, ["remote", "branch"]),
    bearing: "opens",
    grantPins: { remote: "remote", branches: "branch" },
    pinning: { target: ["remote", "branch", "number"], state: [] },
    inspect: (proposed) => inspect(remotes, proposed),
    async hasLanded({ remote, number }, memo) {
      const pull = await (await forgeOf(remotes, remote)).pullRequest(Number(number));
      return pull !== undefined && shows(pull, memo);
    },
    // It is not safe to repeat: one that does not show may have landed, and been changed back by somebody.
  };
}
