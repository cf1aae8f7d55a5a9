// What the ledger knows of a proposal's target, and its connector cannot see there.
import type { Proposed } from "../../connectors/connector.ts";
import { lineOf } from "../../decide/commit/facts.ts";
import type { Plan } from "../../decide/commit/plan.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Operation } from "../../decide/core/operation.ts";
import type { Params } from "../../protocol/packet.ts";
import type { Broker } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";

export async function surroundingsOf(
  broker: Broker,
  { operation, planned, kind }: Plan,
): Promise<Pick<Proposed, "isOwed" | "own" | "staged">> {
  const hasState = kind.pinning.state.length > 0;
  const own = hasState
    ? await ownershipOf(broker, operation.to, planned.tool, planned.params ?? {})
    : undefined;
  const type = kind.mayComeAfter;
  return {
    isOwed: operation.terms?.effects.some(({ action, optional }) => action === planned.name && !optional),
    own,
    staged: type === undefined ? undefined : await stagesBeside(broker, operation, type),
  };
}

/** Undefined unless the target is this agent's own. */
export async function ownershipOf(
  { ledger, connectors: kinds, crypto }: Broker,
  agent: string,
  type: string,
  target: Params,
) {
  const own = (await ledger.get("trail", lineOf({ kinds, crypto }, type, target)))?.own;
  return own?.agent === agent ? own : undefined;
}

/** Those of the work itself come first. */
async function stagesBeside({ ledger }: Broker, operation: Operation, type: string) {
  const found = [operation];
  const ranges = (["waiting", "working"] as const).map((state) => INDEX.inState(state, operation.to));
  for await (const page of pagesIn(ledger, ranges, 100)) {
    const keys = page.map(({ key }) => key).filter((key) => key !== operation.key);
    for (const other of await ledger.getMany("operation", keys))
      if (other?.stages && other.to === operation.to) found.push(other);
  }
  return found.flatMap(({ key, stages = [] }) =>
    stages
      .filter((stage) => stage.type === type)
      .map(({ fingerprint, pins }) => ({ key, fingerprint, pins })),
  );
}
