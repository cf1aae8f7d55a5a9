// After the operator has changed or removed a target, nobody should go on waiting for what can no longer land there.
import { ENDED_STATES, STATES } from "../../api/vocabulary.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { type Stage, stageOf } from "../../decide/core/operation.ts";
import { type Broker, requireOperation, withFreshChecks } from "../context.ts";
import { entriesIn } from "../queries/paging.ts";
import { Candidate } from "./candidate.ts";
import { passBarrier } from "./commit.ts";

const PAGE = 256;

/** Sends nothing: only a stage with a lasting fault, or whose target has moved, is taken to the barrier. */
function returnIfStale(broker: Broker, key: string, action: string): Promise<boolean> {
  return withFreshChecks(broker, async (membership) => {
    const operation = await requireOperation(broker, key);
    const stage = operation.intent ? undefined : stageOf(operation, action);
    if (!stage) return false;
    const candidate = Candidate.fromStage(broker, stage);
    try {
      const plan = await candidate.plan(membership, operation);
      const checked = "faults" in plan ? plan : await candidate.inspect(membership, plan);
      const isStale =
        "faults" in checked
          ? checked.faults[0]?.state !== "retryable"
          : stage.address !== undefined && stage.address !== checked.proposal.address;
      if (!isStale) return false;
      const found = { origin: { stage }, checked, lookedFor: [] };
      return (await passBarrier(broker, membership, operation, found, candidate)).decision === "REJECT";
    } finally {
      await candidate.discard();
    }
  });
}

/** Returns to its agent each of these stages that can no longer land, and gives their keys. */
export async function returnStaleStages(broker: Broker, isConcerned: (stage: Stage) => boolean) {
  const open = STATES.filter((state) => !ENDED_STATES.includes(state)).map((state) => INDEX.inState(state));
  const returned: string[] = [];
  for await (const { key } of entriesIn(broker.ledger, open, PAGE)) {
    const { stages = [] } = await requireOperation(broker, key);
    for (const { action } of stages.filter(isConcerned))
      if (await returnIfStale(broker, key, action)) returned.push(key);
  }
  return returned;
}
