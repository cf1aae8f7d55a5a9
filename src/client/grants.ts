import { randomBytes } from "node:crypto";
import { type GrantView, mayStart } from "../api/effects.ts";
import { signGrant } from "../api/grant-terms.ts";
import { lfsAndSubmodules, MAY_REPLACE } from "../api/push-powers.ts";
import { FLAG_RULES } from "../api/routine.ts";
import type { Answer, RefusalAnswer } from "../api/views.ts";
import { globMatcher, liesWithin, literalPrefix } from "../protocol/glob.ts";
import { reason, refusal } from "../protocol/reasons.ts";
import { DAY, formatTime } from "../protocol/time.ts";
import { isOfCalls } from "./calls.ts";
import { checkFolder } from "./checkout.ts";
import { type Claimed, type ClaimOptions, claimHandoff } from "./claim-handoff.ts";
import type { Client } from "./client.ts";
import { expiryOf } from "./compose.ts";
import { newKey } from "./default-key.ts";
import { git } from "./git.ts";
import { sendHandoff } from "./send.ts";

export interface GrantRequest {
  receiver: string;
  remote: string;
  /** A glob. */
  branches: string;
  paths: string[];
  uses: number;
  /** A duration such as `7d`, or a time. */
  expires: string;
  /** What work that is started under it builds on. By default, the remote's default branch. */
  base?: string | undefined;
  start?: boolean | undefined;
  review?: boolean | undefined;
  /** It covers only pushes with no flag, to the agent's own branches. */
  routine?: boolean | undefined;
  /** The agent fetches and pushes with its own token, and a first push begins its handoff. It implies `start`. */
  ticketless?: boolean | undefined;
  /** The agent may rewrite its own branch, and ask to delete it. */
  rewrite?: boolean | undefined;
  /** A push may add files through Git LFS. */
  lfs?: boolean | undefined;
  /** Work that is started under it may fetch the remotes that the base names as submodules now. */
  submodules?: boolean | undefined;
  /** With `ticketless`: a glob for the tags that the agent may ask for. */
  tags?: string | undefined;
  /** The agent may read issues and pull requests, and opening or editing its own counts as a push. */
  pullRequests?: boolean | undefined;
}

/** Signs a standing grant: a push that lies wholly inside it lands with no review. */
export async function grantPushes(
  client: Client,
  request: GrantRequest,
): Promise<Answer & { id: string; submodules?: string[] | undefined }> {
  const { receiver, remote, branches, paths, uses, ticketless, review = false } = request;
  const id = `g-${randomBytes(6).toString("hex")}`;
  const expires_at = formatTime(expiryOf(request.expires, Date.now()));
  // One branch of the pattern stands for all, so that a pattern that policy rules out is refused now.
  const push = {
    remote,
    branch: branches.replace(/\*+|\?/g, "x"),
    base: request.base,
    inputs: [],
    pull_request: request.pullRequests,
  };
  const submodules = Boolean(request.submodules && (request.start || ticketless));
  const draft = await client.call("prepare", { key: id, to: receiver, push, submodules });
  if (draft.decision === "REJECT") return { ...draft, id };
  const terms = {
    id,
    receiver,
    remote,
    branches,
    base: draft.push?.base,
    paths,
    uses,
    signed_at: formatTime(Date.now()),
    restored_at: draft.restored_at,
    expires_at,
    start: Boolean(request.start || ticketless),
    review,
    routine: request.routine ? FLAG_RULES : undefined,
    ticketless: ticketless || undefined,
    ...(request.rewrite && MAY_REPLACE),
    ...lfsAndSubmodules({ lfs: request.lfs === true }, draft.submodules),
    tags: request.tags,
    pull_requests: request.pullRequests || undefined,
  };
  return {
    ...(await client.call("grant", {
      grant: signGrant(client.identity.broker, terms, await client.signer()),
    })),
    id,
    submodules: terms.submodules,
  };
}

export interface StartOptions extends Pick<ClaimOptions, "folder" | "tokens" | "clone"> {
  purpose: string;
  key?: string | undefined;
  /** By default the branch that is checked out, if the grant covers it, and else a new one named for the key. */
  branch?: string | undefined;
  /** By default, all of the grant's. */
  paths?: string[] | undefined;
  pushes?: number | undefined;
  grant?: string | undefined;
}

function fits(grant: GrantView, { grant: id, branch, paths = [] }: StartOptions): boolean {
  const isWithin = paths.every((path) => grant.paths.some((outer) => liesWithin(path, outer)));
  return (
    mayStart(grant) &&
    !isOfCalls(grant) &&
    grant.state === "live" &&
    (id ?? grant.id) === grant.id &&
    isWithin &&
    (branch === undefined || globMatcher(grant.branches)(branch))
  );
}

/** An agent writes a handoff for itself inside a person's grant, and claims it in the checkout that it is in. */
export async function startHandoff(client: Client, options: StartOptions): Promise<Claimed | RefusalAnswer> {
  const { purpose, pushes, clone, folder = process.cwd(), tokens } = options;
  // Whoever has only a token cannot sign a handoff, and hears that first.
  await client.signer();
  const to = client.identity.name;
  await checkFolder(clone ?? folder, clone !== undefined);
  const { grants } = await client.call("grants", {});
  const grant = grants.find((each) => each.receiver === to && fits(each, options));
  if (!grant)
    return refusal([reason("grant_unknown", `${to} has no grant in force that lets it start this work`)]);

  const key = options.key ?? newKey();
  const current = clone === undefined ? await git(folder, ["branch", "--show-current"]) : "";
  const named = /[*?]/.test(grant.branches) ? literalPrefix(grant.branches) + key : grant.branches;
  const branch = options.branch ?? (current && globMatcher(grant.branches)(current) ? current : named);
  const expires = Date.parse(grant.expires_at) < Date.now() + 7 * DAY ? grant.expires_at : undefined;
  const push = { remote: grant.remote, branch };
  const sent = await sendHandoff(client, {
    key,
    to,
    purpose,
    push,
    pushes,
    paths: options.paths ?? grant.paths,
    expires,
    grant,
  });
  if (sent.decision === "REJECT") return sent;
  // From where the agent stands, so that what it has committed already comes along. The branch may exist, or HEAD not.
  if (clone === undefined) await git(folder, ["branch", "--no-track", branch]).catch(() => {});
  return claimHandoff(client, { key, folder, tokens, clone, here: clone === undefined });
}
