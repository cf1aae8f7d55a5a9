import { STATES } from "../../api/vocabulary.ts";
import { finishUpgrade, listIfNeedy, upgradeOperation } from "../../decide/admin/upgrade.ts";
import { addressOf, type BrokerFacts } from "../../decide/commit/facts.ts";
import { ancestorFor } from "../../decide/commit/family.ts";
import { placeOf } from "../../decide/commit/grants.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { CONTROL } from "../../decide/core/records.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { factsOf, loadHandoff, loadSources } from "../commit/facts.ts";
import { type Broker, decide } from "../context.ts";
import { entriesIn } from "../queries/paging.ts";

async function keysIn({ ledger }: Broker, ranges: TermRange[]): Promise<string[]> {
  const keys = [];
  for await (const { key } of entriesIn(ledger, ranges, 1000)) keys.push(key);
  return keys;
}

async function upgradeWork(broker: Broker, facts: BrokerFacts, key: string): Promise<void> {
  const terms = (await broker.ledger.get("operation", key))?.terms;
  if (!terms?.effects.length) return;
  const plan = (await loadHandoff(broker, terms)).planned_actions ?? [];
  const line = await Promise.all(
    (await loadSources(broker, terms)).ancestors.map(async ({ operation, terms }) => ({
      operation,
      handoff: await loadHandoff(broker, terms),
    })),
  );
  const addresses = plan.flatMap(({ name, tool, params }) => {
    const address = addressOf(facts, tool, params ?? {});
    return address === undefined ? [] : [[name, address]];
  });
  const ancestors = plan.map((planned) => [
    planned.name,
    line.map((above) => ancestorFor(planned, above, facts.kinds)),
  ]);
  await decide(broker, upgradeOperation, {
    key,
    addresses: Object.fromEntries(addresses),
    ancestors: Object.fromEntries(ancestors),
  });
}

/** Goes through the work that is not verified, and all that was passed on from it. */
export async function upgradeLedger(broker: Broker): Promise<void> {
  const { ledger } = broker;
  if ((await ledger.get("control", CONTROL))?.isUpgraded) return;
  const facts = factsOf(broker, await broker.membership.current());
  const keys = new Set(
    await keysIn(
      broker,
      STATES.filter((state) => state !== "verified").map((state) => INDEX.inState(state)),
    ),
  );
  for (const key of keys) {
    for (const child of await keysIn(broker, [INDEX.childrenOf(key)])) keys.add(child);
    await upgradeWork(broker, facts, key);
    await decide(broker, listIfNeedy, { key });
  }
  const grants = (await ledger.getMany("grant", await keysIn(broker, [INDEX.grants]))).flatMap(
    (grant) => grant?.signed ?? [],
  );
  await ledger.submit(
    finishUpgrade,
    new Map(grants.map((grant) => [grant.id, placeOf(facts, grant)?.address])),
  );
}
