import { shellWord } from "../../api/commands.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import {
  checkOpening,
  closeEndedRun as closeEndedRule,
  closeRun as closeRule,
  openRun as openRule,
  runFault,
} from "../../decide/admin/runs.ts";
import type { Caller } from "../../decide/core/draft.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { factsOf } from "../commit/facts.ts";
import type { Broker, Request } from "../context.ts";
import type { Membership } from "./membership.ts";

const wayOn = (agent: string) =>
  `This token opens nothing more. Keep your commits, and ask a person to start waybill run again, or to make a new token with: waybill token ${shellWord(agent)}`;

/** Undefined if this is no run token. One that has ended throws, with the cause. */
export async function callerOfRun(
  broker: Broker,
  membership: Membership,
  tokenSha256: string,
): Promise<Caller | undefined> {
  const run = await broker.ledger.get("run", tokenSha256);
  if (!run) return undefined;
  const grant = await broker.ledger.get("grant", run.grant);
  const fault = runFault(factsOf(broker, membership), run, grant, membership.nameByToken);
  if (fault) throw new WaybillError("unauthorized", `${fault.code}: ${fault.message}. ${wayOn(run.agent)}`);
  return { name: run.agent, isHuman: false, isOperator: false, registryVersion: membership.version, run };
}

export async function openRun(request: Request, input: InputOf<"openRun">): Promise<OutputOf<"openRun">> {
  const { broker, caller, membership } = request;
  const grant = await broker.ledger.get("grant", input.grant);
  const [, openedWith = ""] = membership.tokens.find(([name]) => name === caller.name) ?? [];
  const answer = await broker.ledger.submit(openRule, {
    caller,
    tokenSha256: input.token_sha256,
    lifetimeMs: input.lifetime_seconds && input.lifetime_seconds * SECOND,
    checked: checkOpening(factsOf(broker, membership), { caller, id: input.grant, grant, openedWith }),
  });
  return answer.decision === "REJECT" ? answer : { ...answer, remote: grant?.signed.remote ?? "" };
}

export function closeRun({ broker, caller }: Request, input: InputOf<"closeRun">): Promise<Answer> {
  return broker.ledger.submit(closeRule, { caller, tokenSha256: input.token_sha256 });
}

/** The broker's own closing, for a run that ended without it. */
export function closeEndedRun({ ledger }: Broker, tokenSha256: string): Promise<Answer> {
  return ledger.submit(closeEndedRule, tokenSha256);
}
