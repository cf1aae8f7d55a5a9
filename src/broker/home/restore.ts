import { ENDED_STATES, STATES } from "../../api/vocabulary.ts";
import { renewalsFor, voided } from "../../decide/admin/renew.ts";
import {
  finishVoiding,
  type GoingBack,
  holdAfterRestore,
  voidAfterRestore,
} from "../../decide/admin/restore.ts";
import { embeddedApprovals } from "../../decide/commit/approvals.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { RegistryVersion, StoredRegistry } from "../../decide/core/records.ts";
import { canonical } from "../../protocol/canonical.ts";
import { parseJson } from "../../protocol/json.ts";
import { type KnownRegistry, recall } from "../background/checkpoint-evidence.ts";
import { loadHandoff } from "../commit/facts.ts";
import { type Broker, decide } from "../context.ts";
import { keyInForce, kidAfter, numberOf } from "../identity/chain-keys.ts";
import { entriesIn } from "../queries/paging.ts";

const AT_ONCE = 64;

export interface Loss {
  cause: GoingBack["cause"];
  /** The checkpoints that showed it. */
  lost?: { digest: string; kid: string }[];
  /** How the ledger that a restored one replaces ended, if it can still be read. */
  predecessor?: { registry: KnownRegistry; kid: string } | undefined;
}

/** The latest registry that is known. Only a ledger that nothing shows to be behind can vouch for its tokens. */
function latestOf(
  own: KnownRegistry,
  saved: KnownRegistry | undefined,
  carried: KnownRegistry | undefined,
): KnownRegistry & { source: StoredRegistry } {
  const contentOf = ({ text, tokens }: RegistryVersion) => canonical([text, tokens]);
  if (carried && carried.version >= own.version) {
    const isLatest = !saved || saved.version < carried.version || contentOf(saved) === contentOf(carried);
    if (isLatest) return { ...carried, source: "ledger" };
  }
  return saved && saved.version >= own.version
    ? { ...saved, tokens: voided(saved.tokens), source: "saved" }
    : { ...own, tokens: voided(own.tokens), source: "backup" };
}

async function tokensUpTo({ ledger }: Broker, latest: number): Promise<RegistryVersion["tokens"]> {
  const owners = new Map<string, string>();
  for (let version = 1; version <= latest; version++) {
    const registry = await ledger.get("registry", String(version));
    for (const [name, digest] of registry?.tokens ?? []) owners.set(digest, name);
  }
  return [...owners].map(([digest, name]) => [name, digest]);
}

/** Holds the broker, takes back every right that may have ended in the time that was lost, and voids all open work. */
export async function holdAfterGoingBack(
  broker: Broker,
  { cause, lost = [], predecessor }: Loss,
): Promise<StoredRegistry> {
  const { keyring } = broker;
  const own = await broker.membership.refresh();
  const recalled = await recall(broker);
  const { version, text, tokens, source } = latestOf(own, recalled.registry, predecessor?.registry);

  const { kid: inForce } = await keyInForce(broker);
  const seen = [...recalled.kids, ...lost.map(({ kid }) => kid), predecessor?.kid ?? inForce];
  const newest = seen.reduce((a, b) => (numberOf(b) > numberOf(a) ? b : a), inForce);
  // A backup alone does not show whether its key has been retired since.
  const mayBeRetired = newest !== inForce || (cause === "restored" && source === "backup");
  const isAtHand = newest !== inForce && keyring.has(newest);
  const next = mayBeRetired ? keyring.create(isAtHand ? newest : kidAfter(newest)) : undefined;

  await broker.ledger.submit(holdAfterRestore, {
    cause,
    lostHeads: lost.map(({ digest }) => digest),
    registry: { version, source, next: { text, tokens }, details: { registry: parseJson(text), source } },
    renewals: renewalsFor(tokens, await tokensUpTo(broker, own.version)),
    nextKey: next && { kid: next.kid, public_key: next.publicKey },
  });
  if (next) keyring.destroy(inForce);
  await voidOpenWork(broker);
  return source;
}

/** Voids the claim tokens and approvals of all open work. It can be run again after a crash. */
export async function voidOpenWork(broker: Broker): Promise<void> {
  const { ledger } = broker;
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
    embedded: embeddedApprovals(broker.crypto, handoff).map(({ digest }) => digest),
  });
}
