// An agent's tool often asks about a target a moment before it proposes an effect there. What the commit protocol
// will have to read from far away can then be on its way already. This decides nothing, and records nothing.
import type { Params } from "../../protocol/packet.ts";
import { lookAheadForEnd } from "../background/follower.ts";
import type { Broker } from "../context.ts";
import { ownershipOf } from "./surroundings.ts";

/** Never fails: whatever is not read now is read when it is needed. */
export async function expectProposal(
  broker: Broker,
  key: string,
  type: string,
  target: Params,
): Promise<void> {
  try {
    const operation = await broker.ledger.get("operation", key);
    if (!operation) return;
    lookAheadForEnd(broker, operation);
    const own = await ownershipOf(broker, operation.to, type, target);
    broker.connectors.get(type)?.expect?.(target, own);
  } catch {
    // The proposal meets the same fault, and reports it.
  }
}
