// When each agent last made a request. The ledger is told at most once a minute for each, and no request waits for that.
import { recordSighting } from "../../decide/admin/sightings.ts";
import { MINUTE } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "./membership.ts";

interface Sighting {
  at: number;
  storedAt: number;
  registryVersion: number;
}

const sightings = new WeakMap<Broker["ledger"], Map<string, Sighting>>();

/** Whoever had the name before a revocation was somebody else. */
function isOfPresentHolder(
  { enrolled }: Membership,
  name: string,
  seen: { registryVersion: number },
): boolean {
  const since = enrolled.find(([each]) => each === name)?.[1];
  return since === undefined || since <= seen.registryVersion;
}

export function noteSeen({ ledger }: Broker, membership: Membership, name: string): void {
  if (membership.registry.agents.get(name)?.isHuman !== false) return;
  const known = sightings.get(ledger) ?? new Map<string, Sighting>();
  sightings.set(ledger, known);
  const [last, now, registryVersion] = [known.get(name), ledger.now(), membership.version];
  // Either way round, since the ledger's time may have stepped back.
  const isStored = last?.registryVersion === registryVersion && Math.abs(now - last.storedAt) < MINUTE;
  known.set(name, { at: now, storedAt: isStored ? last.storedAt : now, registryVersion });
  // The first request of each minute is the one that is stored, so even a crash loses less than a minute.
  if (!isStored) ledger.submit(recordSighting, { name, registryVersion }).catch(() => known.delete(name));
}

export async function lastSeen({ ledger }: Broker, membership: Membership, name: string) {
  const times = [await ledger.get("seen", name), sightings.get(ledger)?.get(name)].flatMap((seen) =>
    seen && isOfPresentHolder(membership, name, seen) ? seen.at : [],
  );
  return times.length > 0 ? Math.min(Math.max(...times), ledger.now()) : undefined;
}
