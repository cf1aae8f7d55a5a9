// Commenting on a pull request or an issue.
import { FORGE_COMMENT } from "../../api/effect-types.ts";
import { WORDS } from "../../api/forge.ts";
import { isText } from "../../protocol/values.ts";
import type { Connector, Inspected, Proposed } from "../connector.ts";
import { assertPinsHold, paramsPayload, refuseEffect } from "../request.ts";
import { repositoryOf } from "./forges.ts";
import {
  atForge,
  digestOf,
  type ForgeRemotes,
  forgeOf,
  inspectText,
  marked,
  markFor,
  opensForge,
  personFlag,
  readWords,
  sendOnce,
} from "./writing.ts";

async function inspect(remotes: ForgeRemotes, proposed: Proposed): Promise<Inspected> {
  const words = await readWords(proposed, WORDS.comment);
  const { number } = words;
  const remote = String(proposed.planned.remote);
  const forge = await forgeOf(remotes, remote);
  const [issue, { findings, flags }] = await Promise.all([
    forge.issue(number),
    inspectText(remotes, proposed, { comment: words.body }),
  ]);
  if (!issue) throw refuseEffect("issue_missing", `there is no issue or pull request ${number}`);
  const mark = markFor(proposed);
  const body = marked(words.body, mark);
  const repository = repositoryOf(forge);
  return {
    pins: assertPinsHold(proposed, {
      remote,
      number: String(number),
      request_sha256: digestOf({ body, repository }),
    }),
    // It is looked for only among what is newer than this, however long the conversation is.
    memo: { mark, since: new Date(Date.parse(issue.updated_at) - 1000).toISOString().replace(".000", "") },
    paths: [],
    findings,
    flags: [personFlag("comment", "is a comment, which a bot may act on"), ...flags],
    observed: {},
    payload: () => paramsPayload(words),
    describe: async () => ({
      kind: "text",
      title: `Comment on ${issue.isPullRequest ? "pull request" : "issue"} ${number} in ${repository}: ${issue.title}`,
      body,
    }),
    execute: sendOnce(forge, {
      send: () => forge.comment(number, body),
      read(answer) {
        const url = answer.ok && (answer.data as { html_url?: unknown } | undefined)?.html_url;
        return isText(url) ? { outcome: "accepted", output: { url } } : undefined;
      },
    }),
  };
}

export function commentConnector(remotes: ForgeRemotes): Connector {
  return {
    ...atForge(remotes, FORGE_COMMENT, ["remote"]),
    oneOff: { mayAskUnder: opensForge },
    pinning: { target: ["remote", "number"], state: [] },
    inspect: (proposed) => inspect(remotes, proposed),
    async hasLanded({ remote, number }, { mark, since }) {
      const { items, unread } = await (await forgeOf(remotes, remote)).comments(Number(number), since);
      const isThere = mark !== undefined && items.some(({ text }) => text.includes(mark));
      if (!isThere && unread[0]) throw refuseEffect("forge_read_refused", unread[0]);
      return isThere;
    },
  };
}
