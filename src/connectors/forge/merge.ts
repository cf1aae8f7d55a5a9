// Merging a pull request. What a person reads is the broker's own diff, and not the forge's.
import { GIT_PUSH, PULL_REQUEST_MERGE } from "../../api/effect-types.ts";
import { fitTitle, type PullRequest, WORDS } from "../../api/forge.ts";
import { listed } from "../../protocol/reasons.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { requireRemote } from "../git/connector.ts";
import { shortId } from "../git/refs.ts";
import type { GitRemote } from "../git/remote-types.ts";
import { paramsPayload, refuseEffect } from "../request.ts";
import { issuesClosedBy } from "./closing.ts";
import { compare } from "./compare.ts";
import { repositoryOf } from "./forges.ts";
import {
  atForge,
  digestOf,
  type ForgeRemotes,
  forgeOf,
  inspectText,
  openPullRequest,
  personFlag,
  readWords,
  sendOnce,
} from "./writing.ts";

type Ends = { base: string; head: string; base_tip: string };

/** As git shows them, since a forge's API may lag behind a push. */
async function endsOf(git: GitRemote, { branch, base }: PullRequest): Promise<Ends> {
  const tips = await git.tips([branch, base]);
  const [head, base_tip] = [tips.get(branch), tips.get(base)];
  if (!head || !base_tip)
    throw refuseEffect("base_missing", `the upstream has no branch ${head ? base : branch}`);
  return { base, head, base_tip };
}

function assertUnmoved({ number, branch }: PullRequest, was: Partial<Ends>, now: Ends): void {
  const { base = now.base, head = now.head, base_tip = now.base_tip } = was;
  const change =
    (base !== now.base && `pull request ${number} is against ${now.base} now, and not ${base}`) ||
    (head !== now.head && `${branch} is at ${shortId(now.head)}, and not ${shortId(head)}`) ||
    (base_tip !== now.base_tip && `${base} has moved from ${shortId(base_tip)} to ${shortId(now.base_tip)}`);
  if (change) throw refuseEffect("merge_outdated", change);
}

async function inspect(remotes: ForgeRemotes, proposed: Proposed): Promise<Inspected> {
  const { planned, pins: pinned } = proposed;
  const words = await readWords(proposed, WORDS.merge);
  const { number, method } = words;
  if (method === "rebase" && (words.title ?? words.body) !== undefined)
    throw refuseEffect(
      "params_invalid",
      "a rebase keeps each commit's message, so it takes no subject or body",
    );
  const remote = String(planned.remote);
  const [git, forge] = [requireRemote(remotes.git, remote), await forgeOf(remotes, remote)];
  const pull = await openPullRequest(forge, number, planned.branch);
  if (pull.draft)
    throw refuseEffect(
      "request_rejected",
      `pull request ${number} is a draft; first run: waybill pr ready ${number}`,
    );
  // A person would be shown a merge that leaves that push out, or that it outdates by landing.
  const waiting = proposed.staged?.find(({ pins }) => pins.remote === remote && pins.branch === pull.branch);
  if (waiting)
    throw refuseEffect(
      "merge_outdated",
      `a push to ${pull.branch} is staged, and has to land first: waybill wait ${waiting.key}`,
    );
  const ends = await endsOf(git, pull);
  assertUnmoved(pull, { head: words.commit, ...pinned }, ends);

  const usual = method === "rebase" ? { title: "", body: "" } : fitTitle(`${pull.title} (#${number})`, "");
  const message = { title: words.title ?? usual.title, body: words.body ?? usual.body };
  const repository = repositoryOf(forge);
  const closes = issuesClosedBy([pull.title, pull.body, message.title, message.body], repository);
  const message_sha256 = digestOf({ ...message, closes, repository });
  if ((pinned.message_sha256 ?? message_sha256) !== message_sha256)
    throw refuseEffect(
      "merge_outdated",
      `the text of pull request ${number} has changed, and with it the merge's message or the issues that it closes`,
    );
  const { findings, flags } = await inspectText(remotes, proposed, {
    subject: message.title,
    message: message.body,
  });

  const { paths, review, baseTip } = await compare(git, pull, ends.head);
  assertUnmoved(pull, ends, { ...ends, base_tip: baseTip });
  if (review.conflicts.length > 0)
    throw refuseEffect("request_rejected", `it conflicts with ${pull.base} in: ${listed(review.conflicts)}`);
  const closing = closes.length > 0 ? `, and its text closes or reopens ${listed(closes)}` : "";
  return {
    pins: { remote, branch: pull.branch, number: String(number), ...ends, method, message_sha256 },
    paths,
    findings,
    flags: [personFlag("merge", `merges pull request ${number} into ${pull.base}${closing}`), ...flags],
    observed: { commits: review.commits.length },
    payload: () => paramsPayload(words),
    describe: async () => ({
      kind: "merge",
      ...{ repository, number, url: pull.url, method, ...message, ...review },
      base: { branch: pull.base, commit: ends.base_tip },
    }),
    execute: sendOnce(forge, {
      // A forge pins the head. Nothing pins the base, so it is read as late as can be.
      check: async () =>
        assertUnmoved(pull, ends, await endsOf(git, await openPullRequest(forge, number, pull.branch))),
      output: { number, url: pull.url },
      send: () => forge.merge(number, { commit: ends.head, method, ...message }),
    }),
  };
}

export function mergeConnector(remotes: ForgeRemotes): Connector {
  return {
    ...atForge(remotes, PULL_REQUEST_MERGE, ["remote", "branch"]),
    bearing: "ends",
    mayComeAfter: GIT_PUSH,
    countsAs: GIT_PUSH,
    grantPins: { remote: "remote", branches: "branch" },
    pinning: { target: ["remote", "branch", "number", "base"], state: ["head", "base_tip"] },
    inspect: (proposed) => inspect(remotes, proposed),
    async hasLanded({ remote, number, head, base }) {
      const pull = await (await forgeOf(remotes, remote)).pullRequest(Number(number));
      return pull?.state === "merged" && pull.commit === head && pull.base === base;
    },
    // A pull request is merged only once.
    isSafeToRepeat: () => true,
  };
}
