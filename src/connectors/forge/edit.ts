// Changing a pull request's title, body or base.
import { PULL_REQUEST_EDIT } from "../../api/effect-types.ts";
import { type PullRequest, WORDS } from "../../api/forge.ts";
import type { Pins } from "../../api/views.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { isBranchName } from "../git/branch-name.ts";
import { requireRemote } from "../git/connector.ts";
import { assertPinsHold, paramsPayload, refuseEffect } from "../request.ts";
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
  PARTS.every((part) => memo[part] === undefined || memo[part] === digestOfText(pull[part]));

async function inspect(remotes: ForgeRemotes, proposed: Proposed): Promise<Inspected> {
  const { planned } = proposed;
  const words = await readWords(proposed, WORDS.edit);
  const { number, title, body, base } = words;
  if (PARTS.every((part) => words[part] === undefined))
    throw refuseEffect("params_invalid", "give a title, a body or a base to change");
  if (base !== undefined && !isBranchName(base))
    throw refuseEffect("bad_branch", "the base cannot name a branch");
  const remote = String(planned.remote);
  const forge = await forgeOf(remotes, remote);
  const pull = await openPullRequest(forge, number, planned.branch);
  const { branch, url } = pull;
  const [usualBase, tips, { findings, flags }] = await Promise.all([
    usualBaseOf(remotes, planned),
    requireRemote(remotes.git, remote).tips([branch]),
    inspectText(remotes, proposed, { title, body }),
  ]);
  const mark = markIn(pull.body);
  if (!mark)
    flags.push(
      personFlag("not_own_pull_request", `changes pull request ${number}, which ${pull.author} wrote`),
    );
  const otherBase = [pull.base, base].find((each) => each !== undefined && each !== usualBase);
  if (otherBase) flags.push(personFlag("other_base", `is against ${otherBase}, and not ${usualBase}`));

  const changes = { title, body: body === undefined ? undefined : marked(body, mark), base };
  const changed = PARTS.flatMap((part) =>
    changes[part] === undefined ? [] : [[part, changes[part]] as const],
  );
  const memo = Object.fromEntries(changed.map(([part, text]) => [part, digestOfText(text)]));
  const repository = repositoryOf(forge);
  const send = sendOnce(forge, { send: () => forge.edit(number, changes), output: { number, url } });
  return {
    pins: assertPinsHold(proposed, {
      remote,
      branch,
      number: String(number),
      request_sha256: digestOf({ ...changes, repository }),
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
      body: changed.map(([part, text]) => `The ${part} becomes:\n${text}`).join("\n\n"),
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
    // The same change twice is one change.
    isSafeToRepeat: () => true,
  };
}
