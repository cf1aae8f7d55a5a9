// What the four effects at a forge share: their target, the agent's words, and the one send.
import { hash } from "node:crypto";
import type * as z from "zod/mini";
import { GIT_PUSH } from "../../api/effect-types.ts";
import { type SignedGrant, typeGranted } from "../../api/effects.ts";
import type { PullRequest } from "../../api/forge.ts";
import type { Finding, Flag } from "../../api/review.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { listed, type Reason, type ReasonCode, reason } from "../../protocol/reasons.ts";
import { parseWith } from "../../protocol/schema.ts";
import { isText, type JsonObject } from "../../protocol/values.ts";
import {
  type Connector,
  EffectRefusal,
  type Inspected,
  type Proposed,
  type SendResult,
} from "../connector.ts";
import { watchDeadline } from "../deadline.ts";
import { isBranchName } from "../git/branch-name.ts";
import type { Remotes } from "../git/connector.ts";
import { inspectAside } from "../inspection-threads.ts";
import { readParams, refuseEffect } from "../request.ts";
import type { ForgeAnswer } from "./api.ts";
import { issuesClosedBy } from "./closing.ts";
import type { Forge } from "./forge.ts";
import { type ForgeRemote, mayBeAtForge, noForge, repositoryOf, requireForge } from "./forges.ts";

/** The operator's remotes, as they are now. */
export interface ForgeRemotes {
  git: Remotes;
  /** Undefined for a remote that is unknown, or has no token. */
  forge(name: string): ForgeRemote | undefined;
}

export const forgeOf = (remotes: ForgeRemotes, name: unknown) =>
  requireForge(name, remotes.forge(String(name)));

/** Only a grant that says so opens its remote's issues and pull requests. */
export const opensForge = (grant: SignedGrant, { remote }: Params) =>
  grant.pull_requests === true && typeGranted(grant) === GIT_PUSH && grant.remote === remote;

/** The parts of a connector that are the same for each. `needs` are the params that its plan must give. */
export function atForge(
  remotes: ForgeRemotes,
  type: string,
  needs: readonly string[],
): Pick<Connector, "type" | "isInGrant" | "targetFaults" | "arena" | "approvers"> {
  function targetFaults(planned: Params, policies: readonly Policy[]): Reason[] {
    const { remote, branch } = planned;
    if (!needs.every((name) => isText(planned[name])))
      return [reason("effect_params_unplanned", `${type} needs: ${needs.join(", ")}`)];
    if (isText(branch) && !isBranchName(branch))
      return [reason("bad_branch", `${branch} cannot name a branch`)];
    // The checker has not seen an action that was added on request.
    if (policies.some(({ allowedTools }) => allowedTools?.includes(type) === false))
      return [reason("tool_not_allowed_by_receiver", `the receiver may not use ${type}`)];
    if (policies.some(({ forbidden }) => forbidden.includes(type)))
      return [reason("forbidden_action", `${type} is forbidden`)];
    return mayBeAtForge(remotes.forge(String(remote))) ? [] : [noForge(remote)];
  }
  return {
    type,
    isInGrant: (grant) => opensForge(grant, { remote: grant.remote }),
    targetFaults,
    arena: ({ remote }) => `remote:${String(remote)}`,
    approvers: ({ remote }) => remotes.git(String(remote))?.approvers,
  };
}

export async function readWords<Words>(proposed: Proposed, schema: z.ZodMiniType<Words>): Promise<Words> {
  return parseWith(schema, await readParams(proposed), (fault) => refuseEffect("params_invalid", fault));
}

export async function requirePullRequest(forge: Forge, number: number): Promise<PullRequest> {
  const pull = await forge.pullRequest(number);
  if (!pull) throw refuseEffect("pull_request_missing", `there is no pull request ${number}`);
  return pull;
}

/** One that is open, and from the branch that the plan names. */
export async function openPullRequest(forge: Forge, number: number, branch: unknown): Promise<PullRequest> {
  const pull = await requirePullRequest(forge, number);
  if (pull.from_fork || pull.branch !== branch)
    throw refuseEffect(
      "effect_not_planned",
      `pull request ${number} is not from this repository's ${String(branch)}`,
    );
  if (pull.state !== "open")
    throw refuseEffect("request_rejected", `pull request ${number} is ${pull.state}`);
  return pull;
}

export const digestOf = (content: object) => hash("sha256", canonical(content));

/** By its last line, what the broker posted is found again, and told from what people wrote with the same login. */
export const markFor = ({ id }: Proposed) => `<!-- waybill:${hash("sha256", id).slice(0, 32)} -->`;

export const markIn = (text: string) => /(?:^|\n)(<!-- waybill:[0-9a-f]{32} -->)$/.exec(text.trimEnd())?.[1];

/** Any mark in an agent's words is taken out, so that it cannot make one thing pass for another, or for its own. */
export function marked(words: string, mark: string | undefined): string {
  const bare = words.replace(/(?:\r?\n){0,2}<!-- waybill:[0-9a-f]{32} -->/g, "\n");
  const text = bare === words ? words : bare.trimEnd();
  return mark === undefined ? text : `${text}\n\n${mark}`.trimStart();
}

/** Also inside code and quotations, since bots read the raw text. */
export const summonsIn = (text: string) =>
  /(?<![a-z\d])(?:@|&(?:#0{0,6}64|#x0{0,6}40|commat);)[a-z\d][\w/-]{0,60}|^(?:[^\S\r\n\u2028\u2029]|>)*\/[a-z][\w-]{0,60}/im
    .exec(text)?.[0]
    .trim()
    .slice(-80);

export const personFlag = (name: string, message: string): Flag => ({ name, message, needs_person: true });

/** What a reviewer must know of some text, by the name of each part. */
export async function inspectText(
  remotes: ForgeRemotes,
  { agent, planned }: Proposed,
  parts: Record<string, string | undefined>,
): Promise<{ findings: Finding[]; flags: Flag[] }> {
  const texts = Object.entries(parts).flatMap(([name, text]) =>
    text ? [{ path: `(the ${name})`, text }] : [],
  );
  const windows = texts.map(({ path, text }) => ({
    path,
    encoding: "utf-8" as const,
    bytes: new TextEncoder().encode(text),
    overlap: 0,
  }));
  const isScanned = windows.length > 0 && remotes.git(String(planned.remote))?.scanForSecrets !== false;
  const scanned = isScanned
    ? await inspectAside(agent, "scanning the text for secrets", "findSecrets", windows)
    : [];
  // As they will be sent, since taking a mark out begins a line.
  const written = texts.map(({ text }) => marked(text, undefined));
  const summons = written.map(summonsIn).find(Boolean);
  const repository = repositoryOf(await forgeOf(remotes, planned.remote));
  const elsewhere = issuesClosedBy(written, repository).filter((issue) => !issue.startsWith("#"));
  const flags = [
    summons && personFlag("mention", `holds a mention or a command, which a bot may act on: ${summons}`),
    elsewhere[0] &&
      personFlag("other_repository", `names issues of another repository to be closed: ${listed(elsewhere)}`),
  ];
  return {
    findings: scanned
      .flatMap(({ secrets }, index) =>
        secrets.map(({ digest: _, ...secret }) => ({
          ...secret,
          path: texts[index]?.path ?? "",
          commit: "",
        })),
      )
      .slice(0, 100),
    flags: flags.flatMap((flag) => flag || []),
  };
}

const refused = (code: ReasonCode, message: string, retryAfterMs?: number): SendResult => ({
  outcome: "refused",
  reason: reason(code, message),
  retryAfterMs,
});

function failureOf({ access }: Forge, answer: ForgeAnswer & { ok: false }): SendResult {
  const { status, wasSent, retryAfterMs } = answer;
  const message = `${access.name}: ${answer.message}`;
  if (!wasSent || retryAfterMs !== undefined) return refused("request_failed", message, retryAfterMs);
  if (status === undefined || status === 408 || status >= 500) return { outcome: "unknown", message };
  // Gitea says so while it is working out whether a pull request can be merged.
  if (status === 405 && /try again later/i.test(message)) return refused("request_failed", message);
  return refused(status === 401 ? "broker_credentials_missing" : "request_rejected", message);
}

interface Sending {
  /** A last look at the target, which throws an `EffectRefusal` if nothing may be sent. */
  check?(): Promise<void>;
  send(): Promise<ForgeAnswer>;
  /** For the agent, once it is accepted. */
  output?: JsonObject;
  /** For an answer that means more than its status says. */
  read?(answer: ForgeAnswer): SendResult | undefined;
}

export function sendOnce(forge: Forge, { check, send, read, output }: Sending): Inspected["execute"] {
  return async (deadline, isStopped) => {
    const isLate = watchDeadline(deadline);
    try {
      // An app's token may have to be made first, and that takes time.
      await forge.access.token().catch(() => {});
      await check?.();
      if (await isStopped?.()) return refused("request_failed", "the work was stopped, so nothing was sent");
      if (isLate()) return refused("request_failed", "the time to send ran out, so nothing was sent");
      const answer = await send();
      return read?.(answer) ?? (answer.ok ? { outcome: "accepted", output } : failureOf(forge, answer));
    } catch (error) {
      if (!(error instanceof EffectRefusal)) throw error;
      return { outcome: "refused", reason: error.reason, retryAfterMs: error.retryAfterMs };
    }
  };
}
