import { ENDED_STATES, STATES } from "../api/vocabulary.ts";
import { finishVoiding, holdAfterRestore, voidAfterRestore } from "../decide/control.ts";
import { INDEX } from "../decide/indexes.ts";
import { type Broker, decide } from "./context.ts";
import { entriesIn } from "./paging.ts";
import { embeddedApprovals, loadHandoff } from "./recheck.ts";

const AT_ONCE = 64;

/** Holds the broker, and voids the claim tokens and approvals of all open work. It can be run again after a crash. */
export async function voidOpenWork(
  broker: Broker,
  cause: "restored" | "behind_checkpoint",
  lostHead?: string,
): Promise<void> {
  const { ledger } = broker;
  await ledger.submit(holdAfterRestore, { cause, lostHead });
  const open = STATES.filter((state) => !ENDED_STATES.includes(state)).map((state) => INDEX.inState(state));
  const keys: string[] = [];
  for await (const { key } of entriesIn(ledger, open, 1000)) keys.push(key);
  while (keys.length > 0) await Promise.all(keys.splice(-AT_ONCE).map((key) => voidOne(broker, key)));
  await ledger.submit(finishVoiding, undefined);
}

async function voidOne(broker: Broker, key: string): Promise<void> {
  const terms = (await broker.ledger.get("operation", key))?.terms;
  if (!terms) return;
  const handoff = await loadHandoff(broker, terms);
  await decide(broker, voidAfterRestore, {
    key,
    embedded: embeddedApprovals(broker, handoff).map(({ digest }) => digest),
  });
}
