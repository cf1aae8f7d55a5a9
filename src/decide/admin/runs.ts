// Run tokens. One stands in for an agent in one repository, and only while a grant for work with no ticket stands.
import type { Answer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { BrokerFacts } from "../commit/facts.ts";
import { arenaOf, grantState, ticketlessFault } from "../commit/grants.ts";
import { type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import type { Grant, Run } from "../core/records.ts";
import { notPermitted } from "../core/rights.ts";

const MAX_RUNS_OF_AGENT = 1000;

const hasExpired = ({ expiresAt = Number.POSITIVE_INFINITY }: Run, now: number) => expiresAt <= now;

/** Why a run token opens nothing any more. `tokens` are the digests of the identities' tokens in force. */
export function runFault(
  facts: BrokerFacts,
  run: Run,
  grant: Grant | undefined,
  tokens: ReadonlyMap<string, string>,
): Reason | undefined {
  if (hasExpired(run, facts.now)) return reason("run_ended", "this run token has expired");
  // Whoever had stolen a token must not keep what they opened with it, once it is replaced.
  const ofOpener = tokens.has(run.openedWith)
    ? undefined
    : reason("run_ended", "the token that opened this run has been replaced or revoked");
  return ticketlessFault(facts, run.grant, grant) ?? ofOpener;
}

interface RunOpening {
  caller: Caller;
  tokenSha256: string;
  lifetimeMs: number | undefined;
  checked: Run | Reason;
}

/** Only the grant's agent or a person learns anything of the grant. */
export function checkOpening(
  facts: BrokerFacts,
  {
    caller,
    id,
    grant,
    openedWith,
  }: { caller: Caller; id: string; grant: Grant | undefined; openedWith: string },
): Run | Reason {
  if (!grant || !(caller.isHuman || caller.name === grant.signed.receiver))
    return reason("grant_unknown", `there is no grant ${id}`);
  const { signed } = grant;
  const run = { grant: id, agent: signed.receiver, arena: arenaOf(facts, signed), openedWith };
  return ticketlessFault(facts, id, grant) ?? run;
}

export const openRun = requestRule(
  (draft, { caller, tokenSha256, lifetimeMs, checked }: RunOpening): Answer => {
    const request = { kind: "run", actor: caller.name };
    if ("code" in checked) return refuse(draft, request, checked);
    if (draft.get("run", tokenSha256))
      return refuse(draft, request, reason("key_in_use", "that token is in use"));

    // Nobody closes a token that `waybill token` made and its holder forgot.
    const ids = draft.find(INDEX.runsOf(checked.agent));
    const ended = ids.filter((id) => {
      const run = draft.get("run", id);
      const state = run && grantState(draft.get("grant", run.grant), draft.now);
      return !run || hasExpired(run, draft.now) || state === "revoked" || state === "expired";
    });
    if (ids.length - ended.length >= MAX_RUNS_OF_AGENT) {
      const limit = `an agent has at most ${MAX_RUNS_OF_AGENT} run tokens; revoking their grant ends them`;
      return refuse(draft, request, reason("limit_exceeded", limit));
    }
    for (const id of ended) draft.put("run", id, null);

    const details = { run: draft.nextSeq, grant: checked.grant, agent: checked.agent };
    draft.put("run", tokenSha256, {
      ...checked,
      receipt: details.run,
      expiresAt: lifetimeMs && draft.now + lifetimeMs,
    });
    return {
      decision: "RECORDED",
      receipt: note(draft, undefined, { ...request, decision: "opened", details }),
    };
  },
);

function close(draft: Draft, tokenSha256: string, actor: string): Answer {
  const run = draft.get("run", tokenSha256);
  if (!run) return { decision: "UNCHANGED" };
  draft.put("run", tokenSha256, null);
  const details = { run: run.receipt, grant: run.grant, agent: run.agent };
  return {
    decision: "RECORDED",
    receipt: note(draft, undefined, { kind: "run", actor, decision: "closed", details }),
  };
}

export const closeRun = requestRule(
  (draft, { caller, tokenSha256 }: { caller: Caller; tokenSha256: string }): Answer => {
    const run = draft.get("run", tokenSha256);
    if (run && !caller.isHuman && caller.name !== run.agent)
      return refuse(
        draft,
        { kind: "run", actor: caller.name },
        notPermitted("its agent or a person", "close a run token"),
      );
    return close(draft, tokenSha256, caller.name);
  },
);

export const closeEndedRun = rule((draft, tokenSha256: string) => close(draft, tokenSha256, BARRIER));
