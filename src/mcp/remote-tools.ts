import * as z from "zod/mini";
import { pushOf } from "../api/brief.ts";
import type { Brief } from "../api/views.ts";
import { keyArgument as shellWord } from "../api/wording.ts";
import { gitUrl, mustBypassProxy } from "../client/checkout.ts";
import { encodeFiles } from "../client/send.ts";
import { newToken } from "../node/crypto.ts";
import { printable } from "../protocol/printable.ts";
import { claimed, claimFields, proposalFields, proposePlanned } from "./claiming.ts";
import { attachmentsOf, commonTools, described, keyField, optional, textFiles } from "./common-tools.ts";
import { forgeTools } from "./forge-tools.ts";
import { linesOf } from "./plan.ts";
import { type Desk, recorded, refused, restated, type Tool, tool } from "./tool.ts";

/** Inside the broker, which has no agent's key or checkout and keeps no claim token: the caller brings that. */
export interface RemoteDesk extends Desk {
  /** The broker's address, as the caller reaches it. */
  url: string;
}

const holder = { key: keyField, claim_token: optional(z.string(), "The token that claim gave") };

/** The token goes through the shell's own printf, so that no process has it as an argument. */
function cloneCommands(desk: RemoteDesk, brief: Brief, token: string): string | undefined {
  const params = pushOf(brief)?.params;
  if (!params) return undefined;
  const address = gitUrl(desk.url, brief.key, String(params.remote));
  const url = shellWord(address);
  const noProxy = `git config ${shellWord(`http.${address}.proxy`)} '' && git config remote.origin.proxy ''`;
  const fetched = (branch: unknown) => shellWord(`origin/${branch}`);
  const branch = shellWord(String(params.branch));
  const create = `git switch --no-track -c ${branch} ${fetched(params.base ?? "HEAD")}`;
  const commands = [
    "git init -q && chmod 600 .git/config",
    String.raw`printf '[http "%s"]\n\twaybill = true\n\textraHeader = Authorization: Bearer %s\n' ${url} ${token} >> .git/config`,
    `git remote add origin ${url}`,
    ...(mustBypassProxy(address) ? [noProxy] : []),
    `git fetch -q origin${params.base ? "" : " && git remote set-head origin -a"}`,
    `git switch ${branch} 2>/dev/null || ${create} || git switch --orphan ${branch}`,
  ];
  return linesOf(
    "For a clone, run these in an empty folder:",
    ...commands.map((line) => `$ ${printable(line)}`),
  );
}

const claim = tool({
  name: "claim",
  description:
    "Take a handoff, so that nobody else does it. You get a claim_token for the other tools and, for a push, the git commands that make a clone.",
  input: z.strictObject({
    ...claimFields,
    claim_token: optional(
      z.string(),
      "A token from before, to hear the answer again. Otherwise leave it out",
    ),
  }),
  async run(desk: RemoteDesk, { key, takeover, claim_token = newToken("ct") }) {
    const answer = await (key === undefined
      ? desk.call("claimNext", { claim_token })
      : desk.call("claim", { key, claim_token, takeover }));
    if (answer.decision === "REJECT") return refused(desk, answer);
    const directions = linesOf(
      `Your claim_token is ${claim_token}. The broker cannot show it again. Put it in no commit or message.`,
      cloneCommands(desk, answer.brief, claim_token),
    );
    return { ...(await claimed(desk, answer.brief, directions)), claim_token };
  },
});

const propose = tool({
  name: "propose",
  description:
    "Ask the broker to perform a planned action. A push is proposed with git push from the claim's clone instead, since your commits are not here.",
  input: z.strictObject({ ...holder, ...proposalFields }),
  run: (desk: RemoteDesk, input) =>
    proposePlanned(desk, input, (brief) => {
      const command = `git push origin ${shellWord(`HEAD:refs/heads/${pushOf(brief)?.params.branch}`)}`;
      const text = `Nothing was proposed, since your commits are not here.\nNext: in the claim's clone, run this, and then call wait:\n$ ${printable(command)}`;
      return restated(desk, brief.key, { decision: "ERROR", codes: ["proposal_malformed"], text });
    }),
});

const send = tool({
  name: "send",
  description:
    "Deliver a packet that you have signed, passing on part of a handoff that you hold. The broker has no key of yours, so it cannot write one for you.",
  input: z.strictObject({
    packet: described(z.string(), "The signed packet, as JSON text"),
    claim_token: described(z.string(), "The token that holds its parent"),
    files: optional(textFiles, "The files that it pins"),
  }),
  async run(desk: RemoteDesk, { files, ...rest }) {
    const answer = await desk.call("send", { ...rest, files: encodeFiles(attachmentsOf(files)) });
    return recorded(desk, answer.key ?? "", answer, () => "Sent.");
  },
});

export const REMOTE_TOOLS: Tool<RemoteDesk>[] = [
  ...commonTools(holder),
  claim,
  propose,
  send,
  ...forgeTools(holder),
];
