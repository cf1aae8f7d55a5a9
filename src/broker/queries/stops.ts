// What keeps work from going on, apart from its own state: a hold, a paused agent or a revoked one.
import type { Need } from "../../api/needs.ts";
import type { HoldView, OperationView } from "../../api/views.ts";
import { ENDED_STATES } from "../../api/vocabulary.ts";
import { resumeCommand } from "../../api/wording.ts";
import { awaitedEndOf, type Holds, pauseOver } from "../../decide/core/holds.ts";
import { type Operation, principalOf } from "../../decide/core/operation.ts";
import type { Hold } from "../../decide/core/records.ts";
import { enrolmentFault } from "../../decide/core/rights.ts";
import { formatTime } from "../../protocol/time.ts";
import type { Broker, Request } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { viewOf } from "./views.ts";

/** The operation, and all that it was passed on from. */
export async function lineOfWork({ ledger }: Broker, operation: Operation): Promise<Operation[]> {
  const line = [];
  for (let each: Operation | undefined = operation; each; ) {
    line.push(each);
    const parent: string | undefined = each.terms?.parent;
    each = parent === undefined ? undefined : await ledger.get("operation", parent);
  }
  return line;
}

/** As `holdOver`, outside the lock. */
export async function findHold(
  broker: Broker,
  holds: Holds,
  operation: Operation,
): Promise<Hold | undefined> {
  return holds.hold ?? (holds.pauses && pauseOver(holds, await lineOfWork(broker, operation)));
}

export const holdView = ({ agent, by, since }: Hold): HoldView => ({ agent, by, since: formatTime(since) });

/** In these the work needs its receiver, or a recovery step that leads back to its receiver. */
const NEEDS_RECEIVER = ["delegated", "receiver_busy", "never_accepted", "active", "no_progress"];

const awaitsHold = ({ waiting_for = "" }: OperationView) => /^(resume|pause):/.test(waiting_for);

function withHold(view: OperationView, hold: Hold): OperationView {
  const held = { ...view, held: holdView(hold) };
  const response = `It cannot go on until an operator runs \`${resumeCommand(hold)}\`.`;
  const need: Need = { action: "resume", for: [], operators: true };
  // The stage names what stopped it first, and that may have been lifted since.
  if (awaitsHold(view)) {
    const waiting_for = awaitedEndOf(hold);
    return { ...held, waiting_for, summary: `waiting for ${waiting_for}`, response, need };
  }
  // No recovery step is taken under a hold.
  if (!NEEDS_RECEIVER.includes(view.cause))
    return view.need?.action === "recover" ? { ...held, response, need } : held;
  const summary =
    hold.agent === undefined ? view.summary : `it waits, because ${hold.by} paused ${hold.agent}`;
  return { ...held, summary, response, need: view.need && need };
}

export function hasLostReceiver(operation: Operation, view: OperationView, membership: Membership): boolean {
  // A person can still judge a result, and merge a pull request.
  const isWaitingOn = view.state === "waiting" && !/^(review|merge):/.test(view.waiting_for ?? "");
  if (!isWaitingOn && !NEEDS_RECEIVER.includes(view.cause)) return false;
  if (!membership.registry.agents.has(operation.to)) return true;
  // One that was added again under the same name holds nothing that it had claimed before.
  const isClaimed = operation.claimedUnder !== undefined && operation.history.attempt.accepted !== undefined;
  return isClaimed && enrolmentFault(operation, membership.enrolled) !== undefined;
}

/** An operation's view, with words and advice that take account of what has stopped it. */
export async function viewFor(
  { broker, membership }: Pick<Request, "broker" | "membership">,
  operation: Operation,
): Promise<OperationView> {
  const view = { ...viewOf(operation, broker.ledger.now()), sponsor: operation.terms?.sponsor };
  if (ENDED_STATES.includes(view.state)) return view;
  if (hasLostReceiver(operation, view, membership)) {
    return {
      ...view,
      receiver_revoked: true,
      need: { action: "cancel", for: [principalOf(operation)], operators: true },
      summary: `it cannot go on, because ${operation.to} was revoked`,
      response: "End it with `waybill cancel KEY`, and send the work again if it is still wanted.",
    };
  }
  const hold = await findHold(broker, membership, operation);
  return hold ? withHold(view, hold) : view;
}
