import { INDEX } from "../../decide/core/indexes.ts";
import { occupiesReceiver, type QueueFacts } from "../../decide/work/queueing.ts";
import type { LedgerReader } from "../../store/types.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { pagesIn } from "./paging.ts";

/** Whether an agent holds work that it is making progress on. */
async function isBusy(ledger: LedgerReader, agent: string): Promise<boolean> {
  for await (const page of pagesIn(ledger, [INDEX.inState("working", agent)], 20)) {
    const held = await ledger.getMany(
      "operation",
      page.map(({ key }) => key),
    );
    if (held.some((each) => each?.to === agent && occupiesReceiver(each, ledger.now()))) return true;
  }
  return false;
}

export async function queueFactsOf(
  { ledger }: Broker,
  { registry }: Membership,
  agent: string,
): Promise<QueueFacts> {
  return {
    isReceiverBusy: await isBusy(ledger, agent),
    exclusivePaths: registry.policyFor(agent).exclusivePaths,
  };
}
