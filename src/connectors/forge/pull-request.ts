import { hash } from "node:crypto";
import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { type Reason, type ReasonCode, reason } from "../../protocol/reasons.ts";
import { isText } from "../../protocol/values.ts";
import {
  type Connector,
  EffectRefusal,
  type Inspected,
  type Proposed,
  type SendResult,
} from "../connector.ts";
import { isPushTo } from "../git/connector.ts";
import { assertPinsHold, paramsPayload, readParams, refuseEffect } from "../request.ts";
import { askGitHub, type GitHubAccess, type GitHubAnswer, pullRequestsFrom } from "./github.ts";

export interface GitHubRemotes {
  /** Undefined for a remote that is unknown, has no token, or is not at a GitHub. */
  access(remote: string): GitHubAccess | undefined;
  approvers(remote: string): readonly string[] | undefined;
}

const notAtGitHub = (remote: unknown) =>
  reason("remote_not_github", `${String(remote)} is not a GitHub repository that the broker has a token for`);

export function requireGitHub(remotes: GitHubRemotes, remote: unknown): GitHubAccess {
  const access = remotes.access(String(remote));
  if (!access) throw new EffectRefusal(notAtGitHub(remote));
  return access;
}

function targetFaults(remotes: GitHubRemotes, { remote, branch, base, title, body = "" }: Params): Reason[] {
  if (![remote, branch, base, title].every(isText) || typeof body !== "string") {
    return [reason("effect_params_unplanned", "a pull request needs a remote, a branch, a base and a title")];
  }
  return remotes.access(String(remote)) ? [] : [notAtGitHub(remote)];
}

function resultOf(answer: GitHubAnswer<unknown>): SendResult {
  if (answer.ok) return { outcome: "accepted" };
  const { status, message, wasSent, retryAfterMs } = answer;
  const refused = (code: ReasonCode): SendResult => ({
    outcome: "refused",
    reason: reason(code, `GitHub: ${message}`),
    retryAfterMs,
  });
  if (!wasSent || retryAfterMs !== undefined) return refused("request_failed");
  if (status === undefined || status >= 500) return { outcome: "unknown", message: `GitHub: ${message}` };
  // The look-up that follows finds the one that is open.
  if (status === 422 && message.includes("A pull request already exists")) return { outcome: "accepted" };
  return refused(status === 401 ? "broker_credentials_missing" : "request_rejected");
}

async function inspect(remotes: GitHubRemotes, proposed: Proposed): Promise<Inspected> {
  if (Object.keys(await readParams(proposed)).length > 0)
    throw refuseEffect("params_invalid", "the plan says all of a pull request, so it takes no params");
  const [remote = "", head = "", base = "", title = "", text = ""] = [
    "remote",
    "branch",
    "base",
    "title",
    "body",
  ].map((name) => String(proposed.planned[name] ?? ""));
  const access = requireGitHub(remotes, remote);
  // By this mark it is told from an earlier one for the same branch, even once it has been closed.
  const mark = `<!-- waybill:${hash("sha256", proposed.id).slice(0, 32)} -->`;
  const request = { head, base, title, body: `${text}\n\n${mark}`.trimStart() };
  const repository = `${access.owner}/${access.repo}`;
  return {
    pins: assertPinsHold(proposed, {
      remote,
      branch: head,
      base,
      request_sha256: hash("sha256", canonical({ ...request, repository })),
    }),
    memo: { mark },
    paths: [],
    observed: {},
    payload: () => paramsPayload({}),
    describe: async () => ({ kind: "pull_request", repository, ...request }),
    async execute(deadline) {
      if (Date.now() > deadline)
        return {
          outcome: "refused",
          reason: reason("request_failed", "the time to send ran out, so nothing was sent"),
        };
      return askGitHub(access, "POST /pulls", request).then(resultOf, (error) =>
        error instanceof EffectRefusal ? { outcome: "refused", reason: error.reason } : Promise.reject(error),
      );
    },
  };
}

export function pullRequestConnector(remotes: GitHubRemotes): Connector {
  return {
    type: GITHUB_PULL_REQUEST,
    follows: GIT_PUSH,
    pinning: { target: ["remote", "branch", "base"], state: [] },
    targetFaults: (planned) => targetFaults(remotes, planned),
    planFaults: ({ remote, branch }, plan) =>
      plan.some(isPushTo(String(remote), String(branch)))
        ? []
        : [reason("effect_params_unplanned", "a pull request must be for a branch that the handoff pushes")],
    approvers: ({ remote }) => remotes.approvers(String(remote)),
    inspect: (proposed) => inspect(remotes, proposed),
    async hasLanded({ remote, branch = "", base }, { mark }) {
      const found = await pullRequestsFrom(requireGitHub(remotes, remote), branch, base);
      return found.some(
        ({ state, body }) => state === "open" || (mark !== undefined && body?.includes(mark)),
      );
    },
    // GitHub keeps one open for a branch and base.
    isSafeToRepeat: () => true,
  };
}
