// A handoff that the broker began plans one effect, which repeats unless it is a one-off.
// Each repeat is an action of its own, and so happens at most once.
import { BARRIER } from "../../api/vocabulary.ts";
import type { Handoff } from "../../protocol/packet.ts";
import { Registry } from "../../protocol/registry.ts";
import { own } from "../../protocol/values.ts";
import { fencedOut, tellDependants } from "../core/attempts.ts";
import type { Draft } from "../core/draft.ts";
import { unsettledOf } from "../core/effect.ts";
import { journal } from "../core/journal.ts";
import { isExecuted, isFollowing, isOpen, isPending, type Operation, type Terms } from "../core/operation.ts";
import { completion } from "../work/complete.ts";

/** Every decision reads its operation whole, so that keeps only the latest landings. The chain has them all. */
export const LANDINGS_KEPT = 50;

/** The registry as one handoff sees it: with the key that the broker signed it with. No identity can have that name. */
export function withBrokerKey(registry: Registry, publicKey: string): Registry {
  const { agents, basePolicy: policy } = registry;
  const keys = [{ kid: BARRIER, alg: "Ed25519" as const, publicKey }];
  const broker = { isHuman: false, isOperator: false, isAlias: false, keys, passkeys: [], policy };
  return new Registry(new Map(agents).set(BARRIER, broker), policy);
}

/** The plan with its one action spelt out as the repeat that landed last and the next, and with what was added on request. */
export function withRepeats(handoff: Handoff, { ticketless, effects }: Terms): Handoff {
  const [planned] = handoff.planned_actions ?? [];
  if (!planned || !(ticketless || effects.some(({ params }) => params))) return handoff;
  const spelt = effects.flatMap(({ action: name, type: tool, params }) =>
    params ? [{ name, tool, params }] : ticketless ? [{ ...planned, name }] : [],
  );
  return { ...handoff, planned_actions: [...((!ticketless && handoff.planned_actions) || []), ...spelt] };
}

/** Once an action has landed, the next is open. Nothing that was approved or checked for the one counts for the other. */
export function withNextAction(operation: Operation, landed: string): Operation {
  const { terms, executed, approvals = [], addresses, revision } = operation;
  const last = terms?.effects.findLast(({ params }) => !params);
  if (!terms?.ticketless || terms.ticketless.isOneOff || last?.action !== landed) return operation;
  const action = landed.replace(/(?:-(\d+))?$/, (_, number = "1") => `-${Number(number) + 1}`);
  const address = own(addresses, landed);
  const left = approvals.filter(({ approval }) => approval.action !== landed);
  // One that has landed goes before its landing is forgotten.
  const requested = terms.effects.filter((each) => each.params && !isExecuted(operation, each.action));
  return {
    ...operation,
    terms: { ...terms, effects: [last, { ...last, action }, ...requested] },
    executed: executed?.slice(-LANDINGS_KEPT),
    approvals: left.length > 0 ? left : undefined,
    addresses: address === undefined ? {} : { [action]: address },
    revision: revision + 1,
  };
}

/** Nobody has to finish such work. It ends with its grant: as verified if its last word was a landing, and else as cancelled. */
export function endTicketless(draft: Draft, key: string, cause: string): void {
  const operation = draft.get("operation", key);
  if (!operation?.terms?.ticketless || !isOpen(operation)) return;
  const { executed, notice, intent } = operation;
  const isAtRest = !isPending(operation) && !isFollowing(operation) && unsettledOf(operation).length === 0;
  if (executed && isAtRest && notice?.kind !== "denied" && notice?.kind !== "refused") {
    const end = completion(draft, operation, { noChange: false, report: { reason: cause } });
    journal(draft, end.operation, { ...end.entry, kind: "complete", decision: "completed", actor: BARRIER });
    return;
  }
  journal(draft, fencedOut(draft, { ...operation, intent: intent && { ...intent, isStopped: true } }), {
    kind: "cancel",
    decision: "cancelled",
    actor: BARRIER,
    events: [{ event: "cancelled", reason: cause }],
    notice: { kind: "cancelled", by: BARRIER, text: cause },
  });
  tellDependants(draft, key);
}
