import * as z from "zod/mini";
import { pushOf } from "../api/brief.ts";
import type { Brief, RefusalAnswer } from "../api/views.ts";
import { keyArgument } from "../api/wording.ts";
import { type Checkout, checkFolder, checkOut } from "../client/checkout.ts";
import { claimHandoff } from "../client/claim-handoff.ts";
import { ClaimTokens } from "../client/claim-tokens.ts";
import type { Client } from "../client/client.ts";
import { keyFor, newKey } from "../client/default-key.ts";
import { placeIn } from "../client/forge-place.ts";
import { startHandoff } from "../client/grants.ts";
import { sendHandoff } from "../client/send.ts";
import { commitAll, hasUnpushedCommits, isDirty } from "../client/work-tree.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { keySchema } from "../protocol/scalars.ts";
import { claimed, claimFields, proposalFields, proposePlanned } from "./claiming.ts";
import { attachmentsOf, commonTools, described, keyField, optional, textFiles } from "./common-tools.ts";
import { type ForgeDesk, forgeTools } from "./forge-tools.ts";
import { linesOf } from "./plan.ts";
import { pushHead } from "./push.ts";
import { type Desk, type Reply, recorded, refused, type Tool, tool, withStanding } from "./tool.ts";
import { isUnderWorker, underWorker } from "./under-worker.ts";
import { filesFolderOf, findPushSource, hideFromGit, openWorkFolder, workFolderOf } from "./workplace.ts";

/** On the agent's machine, with its identity, its saved claim tokens and its checkouts. */
export interface LocalDesk extends ForgeDesk {
  client: Client;
  folder: string;
}

/** An agent's runtime must never act with a person's rights. */
export function requireAgent(client: Client): Client {
  const { name, role } = client.identity;
  if (role === "agent") return client;
  throw new WaybillError("identity_required", `this needs an agent's identity, and ${name} is a person`);
}

export function localDesk(client: Client, folder: string): LocalDesk {
  const tokens = new ClaimTokens(requireAgent(client).identity);
  const tokenFor: Desk["tokenFor"] = ({ key }) =>
    isUnderWorker() ? process.env.WAYBILL_CLAIM_TOKEN : tokens.find(key, folder);
  const call: Desk["call"] = (name, input, options) =>
    client.call(name, input, { ...options, withDetail: true });
  // A run token opens one repository, so git is asked only for a branch.
  const place: ForgeDesk["place"] = (needsBranch) =>
    needsBranch || isUnderWorker() || !client.identity.token.startsWith("wbr")
      ? placeIn(folder, client.url)
      : undefined;
  return { client, folder, tokenFor, call, place, url: client.url };
}

/** A takeover first tries the token that this folder has saved, which fences nobody out. */
async function takeClaim(
  desk: LocalDesk,
  key: string | undefined,
  takeover: boolean | undefined,
): Promise<{ decision: "ACCEPT"; brief: Brief; token: string } | RefusalAnswer> {
  const saved = takeover && key !== undefined ? desk.tokenFor({ key }) : undefined;
  if (saved !== undefined && key !== undefined) {
    const again = await desk.call("claim", { key, claim_token: saved });
    if (again.decision === "ACCEPT") return { ...again, token: saved };
  }
  const answer = await claimHandoff(desk.client, { key, takeover, folder: desk.folder });
  return answer.decision === "ACCEPT" ? { ...answer, token: answer.claim.token } : answer;
}

/** Gives a claim its place: the checkout at `top`, or else a folder of its own. */
async function settleIn(
  desk: LocalDesk,
  brief: Brief,
  token: string,
  top: string | undefined,
): Promise<Reply> {
  const inOwnFolder = async () => {
    const dir = await openWorkFolder(desk.client, desk.folder, brief, token);
    return { dir, files: filesFolderOf(dir) };
  };
  const opening = async () =>
    (top !== undefined && (await checkOut(desk.client, brief, token, top, false))) || inOwnFolder();
  const place = await opening().catch((cause) => {
    const message = `${brief.key} is claimed, but ${messageOf(cause)}. Call claim with its key and takeover`;
    throw new WaybillError("bad_option", message, { cause });
  });
  return claimedIn(desk, brief, place);
}

async function claimedIn(
  desk: LocalDesk,
  brief: Brief,
  { dir, files }: Pick<Checkout, "dir" | "files">,
): Promise<Reply> {
  const isLeftBehind =
    dir === workFolderOf(desk.folder, brief.key) && pushOf(brief) && (await hasUnpushedCommits(desk.folder));
  const directions = linesOf(
    `Work in ${printable(dir)}. Its attachments are in ${printable(files)}.`,
    isLeftBehind &&
      printable(
        `It lacks the unpushed commits of your checkout. If they belong to this work, run there: git pull --no-rebase ${keyArgument(await checkFolder(desk.folder, false))} HEAD`,
      ),
  );
  return { ...(await claimed(desk, brief, directions)), folder: dir };
}

const hereField = optional(
  z.boolean(),
  "Switch the present checkout to the branch, instead of making a clone",
);

const newKeyField = optional(
  keySchema,
  "Leave it out unless you were given one. It stays in the receipts for good",
);

const claim = tool({
  name: "claim",
  description:
    "Take a handoff, so that nobody else does it. You get a folder to work in: for a push, a clone on the right branch.",
  input: z.strictObject({
    ...claimFields,
    here: hereField,
  }),
  async run(desk: LocalDesk, { key, takeover, here }) {
    const top = here ? await checkFolder(desk.folder, false) : undefined;
    const answer = await takeClaim(desk, key, takeover);
    if (answer.decision === "REJECT") {
      const reply = await refused(desk, answer);
      const isOurs = answer.state === "duplicate" && key !== undefined && desk.tokenFor({ key });
      const hint = "\nThis folder has claimed it before. If that was you, call claim with takeover.";
      return isOurs && reply.state !== "verified" ? { ...reply, text: reply.text + hint } : reply;
    }
    return settleIn(desk, answer.brief, answer.token, top);
  },
});

const start = tool({
  name: "start",
  description:
    "Start and claim a handoff of your own, when none was sent. It needs a standing grant from a person.",
  input: z.strictObject({
    key: newKeyField,
    purpose: z.string().check(z.minLength(1)),
    here: optional(
      z.boolean(),
      "Use the present checkout instead of making a clone. By default it is used if it has unpushed commits, which then come along",
    ),
  }),
  async run(desk: LocalDesk, { key = newKey(), purpose, here }) {
    const { client, folder } = desk;
    const clone = (here ?? (await hasUnpushedCommits(folder))) ? undefined : workFolderOf(folder, key);
    const answer = await startHandoff(client, { key, purpose, folder, clone });
    if (answer.decision === "REJECT") return refused(desk, answer);
    if (!answer.checkout) throw new Error("work that an agent starts always plans a push");
    if (clone !== undefined) hideFromGit(clone);
    return claimedIn(desk, answer.brief, answer.checkout);
  },
});

const propose = tool({
  name: "propose",
  description:
    "Ask the broker to perform a planned action. For a push, it sends the HEAD of the claim's checkout. STAGED means that it waits for approval: call wait.",
  input: z.strictObject({
    key: keyField,
    ...proposalFields,
    message: optional(
      z.string().check(z.minLength(1)),
      "For a push: first commit all changes, with this message",
    ),
    leave_uncommitted: optional(z.boolean(), "For a push: go ahead although some changes are not committed"),
  }),
  run: (desk: LocalDesk, input) =>
    proposePlanned(desk, input, async (brief) => {
      const source = await findPushSource(desk.folder, brief);
      if (!source)
        throw new WaybillError("bad_option", `there is no checkout of ${brief.key} here; claim makes one`);
      const { message } = input;
      if (message !== undefined) await commitAll(source.dir, () => message);
      else if (!input.leave_uncommitted && (await isDirty(source.dir))) {
        const remedy = "commit them, or give message or leave_uncommitted";
        throw new WaybillError("bad_option", `${source.dir} has uncommitted changes; ${remedy}`);
      }
      const { reply, operation } = await pushHead(desk, brief.key, source);
      return withStanding(operation, reply);
    }),
});

const send = tool({
  name: "send",
  description:
    "Pass part of a handoff that you hold to another agent, if that agent's policy trusts you. It can grant only what yours does. Sending the same again changes nothing.",
  input: z.strictObject({
    parent: described(keySchema, "The key of the handoff that you hold"),
    key: newKeyField,
    to: z.string(),
    purpose: z.string().check(z.minLength(1)),
    task: optional(z.string(), "The full instructions"),
    push: optional(z.strictObject({ remote: z.string(), branch: z.string() }), "One of the parent's pushes"),
    paths: optional(z.array(z.string()), "Globs that the push may touch"),
    expect: optional(z.string(), "The outcome to check: a file's path, review, test:NAME or http:NAME"),
    files: optional(textFiles, "Attachments"),
  }),
  async run(desk: LocalDesk, { parent, files, ...terms }) {
    const assignment = {
      ...terms,
      attachments: attachmentsOf(files),
      parent: { key: parent, claimToken: desk.tokenFor({ key: parent }) },
    };
    const key = terms.key ?? (await keyFor(desk.client, assignment));
    const answer = await sendHandoff(desk.client, { ...assignment, key });
    return recorded(desk, key, answer, () => "Sent.");
  },
});

export const LOCAL_TOOLS: Tool<LocalDesk>[] = [
  ...commonTools({ key: keyField }),
  claim,
  start,
  propose,
  send,
];

/** An agent with only a token signs nothing and claims nothing: it pushes with git, and follows that up with these. */
export function toolsFor({ identity }: Client): Tool<LocalDesk>[] {
  const tools = identity.key
    ? LOCAL_TOOLS
    : commonTools({ key: keyField }).filter(({ name }) => name !== "inbox");
  const all = [...tools, ...forgeTools({ key: keyField })];
  return isUnderWorker() ? underWorker(all, identity.token) : all;
}
