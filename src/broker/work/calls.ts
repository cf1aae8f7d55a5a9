// Calls by name. A read passes through. Any other call is proposed, in the handoff that plans it or in one of its own.
import type { Callable } from "../../api/calls.ts";
import { fillCommand } from "../../api/commands.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { type Connector, EffectRefusal } from "../../connectors/connector.ts";
import { paramsPayload } from "../../connectors/request.ts";
import { pauseOf, reasonOfHold } from "../../decide/core/holds.ts";
import { isExecuted, isOpen, stageOf } from "../../decide/core/operation.ts";
import { notPermitted, tokenFault } from "../../decide/core/rights.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { named } from "../commit/candidate.ts";
import { loadHandoff } from "../commit/facts.ts";
import { proposeEffect } from "../commit/propose.ts";
import { findVisible, type Request, refuseFor } from "../context.ts";
import { handoffFor, ticketlessGrants } from "./ticketless.ts";

type Offered = { connector: Connector; callable: Callable };

/** A person sees them all. Policy is an agent's ceiling, for reads too. */
function offeredTo({ broker, caller, membership }: Request): Offered[] {
  const agent = caller.isHuman ? undefined : caller.name;
  const { allowedTools, forbidden } = membership.registry.policyFor(caller.name);
  const isAllowed = ({ name, type }: Callable) =>
    allowedTools?.includes(type) !== false && !forbidden.includes(name) && !forbidden.includes(type);
  return [...broker.connectors.values()]
    .flatMap((connector) =>
      (connector.callables?.(agent) ?? []).map((each) => ({
        connector,
        callable: { ...each, type: connector.type },
      })),
    )
    .filter(({ callable }) => caller.isHuman || isAllowed(callable));
}

export async function tools(request: Request): Promise<OutputOf<"tools">> {
  return { tools: offeredTo(request).map(({ callable }) => callable) };
}

const inspect = ({ caller }: Request, { connector }: Offered, planned: Params, params: Params) =>
  connector.inspect({ id: "", agent: caller.name, planned, pins: {}, payload: paramsPayload(params) });

const digestOf = ({ broker }: Request, action: string, params: Params) =>
  broker.crypto.sha256(canonical([action, params]));

/**
 * The planned action that a call is for: the one that it has been proposed for already, or else the first that is free
 * and takes it. A call never replaces another that waits, since that one was told that it is kept.
 */
async function findPlanned(
  request: Request,
  offered: Offered,
  { claims = [], params = {} }: InputOf<"call">,
) {
  const { broker, caller } = request;
  const { type, target } = offered.callable;
  let misfit: EffectRefusal | undefined;
  for (const { key, claim_token } of claims) {
    const operation = await findVisible(request, key);
    const tokenSha256 = broker.crypto.sha256(claim_token);
    if (!operation?.terms || operation.terms.ticketless || operation.to !== caller.name) continue;
    const actions = ((await loadHandoff(broker, operation.terms)).planned_actions ?? []).filter(
      ({ tool, params: planned }) =>
        tool === type && Object.entries(target).every(([name, value]) => planned?.[name] === value),
    );
    const { stages = [], executed = [], intent } = operation;
    const same = [...stages, ...executed, ...(intent ? [intent] : [])].find(
      ({ action, paramsSha256 }) =>
        actions.some(({ name }) => name === action) && paramsSha256 === digestOf(request, action, params),
    );
    // Whatever has become of the claim since, so that a request which is sent again is never a second call.
    if (same) return { key, tokenSha256, action: same.action };
    if (tokenFault(operation, await broker.ledger.get("claim", key), tokenSha256)) continue;
    for (const { name, params: planned } of actions) {
      if (!isOpen(operation) || isExecuted(operation, name) || stageOf(operation, name)) continue;
      try {
        await inspect(request, offered, planned ?? {}, params);
        return { key, tokenSha256, action: name };
      } catch (error) {
        if (!(error instanceof EffectRefusal)) throw error;
        misfit ??= error;
      }
    }
  }
  return { misfit };
}

async function propose(
  request: Request,
  offered: Offered,
  input: InputOf<"call">,
): Promise<OutputOf<"call">> {
  const { params = {} } = input;
  const { name, type, target } = offered.callable;
  const proposeIn = (key: string, tokenSha256: string, action: string) =>
    proposeEffect(request.broker, key, tokenSha256, {
      ...named(action),
      proposed: {},
      paramsSha256: digestOf(request, action, params),
      payload: paramsPayload(params),
    });
  const planned = await findPlanned(request, offered, input);
  if (planned.key !== undefined) return proposeIn(planned.key, planned.tokenSha256, planned.action);

  if (input.only_planned)
    throw (
      planned.misfit ??
      new EffectRefusal(reason("effect_not_planned", `no call of ${name} is open under this claim`))
    );

  const grants = await ticketlessGrants(request);
  if ("code" in grants) {
    const values = { AGENT: request.caller.name, TOOL: name };
    const remedy = `A person allows it with \`${fillCommand("waybill grant AGENT --tool TOOL --review", values)}\``;
    const lacking = reason("call_not_granted", `no handoff plans ${name}, and ${grants.message}. ${remedy}`);
    throw planned.misfit ?? new EffectRefusal(lacking);
  }
  // Before its handoff is begun, so that a mistaken call leaves none behind.
  const { contentSha256, values } = await inspect(request, offered, target, params);
  const opening = { type, action: name, target, contentSha256, values, purpose: `${name}, with no ticket` };
  const found = await handoffFor(request, grants, opening);
  return "decision" in found ? found : proposeIn(found.key, "", name);
}

export async function call(request: Request, input: InputOf<"call">): Promise<OutputOf<"call">> {
  const { caller } = request;
  const refuse = (fault: EffectRefusal["reason"]) => refuseFor(request, "effect", undefined, [fault]);
  if (caller.isHuman) return refuse(notPermitted("an agent", "call a tool"));
  const offered = offeredTo(request).find(({ callable }) => callable.name === input.name);
  if (!offered) return refuse(reason("tool_unknown", `${caller.name} has no tool called ${input.name}`));
  const { connector, callable } = offered;
  try {
    if (!callable.is_read || !connector.read) return await propose(request, offered, input);
    // Reads go on during a hold, but not for an agent that somebody has singled out.
    const paused = pauseOf(await request.broker.membership.refresh(), caller.name);
    if (paused) return refusal([reasonOfHold(paused)]);
    return {
      decision: "READ",
      output: await connector.read(callable.target, input.params ?? {}, caller.name),
    };
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
    return callable.is_read ? refusal([error.reason]) : refuse(error.reason);
  }
}
