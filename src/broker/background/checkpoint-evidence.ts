// What the places outside the ledger show. Others may be able to write there, so only what is signed counts.
import { existsSync } from "node:fs";
import * as z from "zod/mini";
import { statementText } from "../../api/endpoint.ts";
import { CONTROL, type RegistryVersion } from "../../decide/core/records.ts";
import { isCheckpointSignedBy, readCheckpoint } from "../../ledger/checkpoint.ts";
import { withSuccessors } from "../../ledger/handovers.ts";
import { type ChainKey, readTrust } from "../../ledger/trust.ts";
import { readJson } from "../../node/files.ts";
import { messageOf } from "../../protocol/errors.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { Broker } from "../context.ts";
import { type CheckpointPlace, defaultPlace, earlierDefaultPlaces } from "../home/checkpoint-places.ts";
import { TRUST_FILE } from "../home/home.ts";
import { handoversIn, keyInForce } from "../identity/chain-keys.ts";

export type CheckpointFinding =
  { is: "fine" } | { is: "lost"; digest: string; kid: string } | { is: "junk" | "foreign"; fault: string };

export async function handoversAt(place: CheckpointPlace): Promise<unknown[]> {
  const found = await place.read("handovers");
  return Array.isArray(found) ? found : [];
}

/** The key in force, and those that took its place in a part of the chain that has been lost. */
async function liveKeys(broker: Broker, place: CheckpointPlace): Promise<ChainKey[]> {
  return withSuccessors(await keyInForce(broker), await handoversAt(place), broker.crypto);
}

async function everyKey({ home, ledger, crypto }: Broker, place: CheckpointPlace): Promise<ChainKey[]> {
  const file = home.path(TRUST_FILE);
  const first = existsSync(file) ? readTrust(readJson(file, "the broker's public key")).keys : [];
  const handovers = [...(await handoversIn(ledger)), ...(await handoversAt(place))];
  return first.flatMap((key) => withSuccessors(key, handovers, crypto));
}

export async function examine(broker: Broker, place: CheckpointPlace): Promise<CheckpointFinding> {
  const { ledger, crypto, home } = broker;
  const found = await place.read("checkpoint");
  if (found === undefined) return { is: "fine" };
  if (found === null) return { is: "junk", fault: "it cannot be read as JSON" };
  let checkpoint: ReturnType<typeof readCheckpoint>;
  try {
    checkpoint = readCheckpoint(found, "it");
  } catch (error) {
    return { is: "junk", fault: messageOf(error).slice(0, 200) };
  }
  const { seq, digest, time, kid } = checkpoint;
  if (checkpoint.broker !== home.settings.broker) return { is: "foreign", fault: "it is another broker's" };

  const signed = (key: ChainKey) => isCheckpointSignedBy(key, checkpoint, crypto);
  const isLive = signed(await keyInForce(broker)) || (await liveKeys(broker, place)).some(signed);
  if (!isLive && !(await everyKey(broker, place)).some(signed))
    return { is: "junk", fault: "no key of this chain signed it" };
  const [receipt] = await ledger.receipts({ after: seq - 1, limit: 1 });
  if (receipt && crypto.sha256(receipt.line) === digest) return { is: "fine" };
  // Each broker may keep a checkpoint of its own, and one loss is settled once for all.
  const { wentBack } = (await ledger.get("control", CONTROL)) ?? {};
  if (wentBack && (Date.parse(time) <= wentBack.at || wentBack.lostHeads.includes(digest)))
    return { is: "fine" };
  // A key may have been retired because it leaked.
  return isLive
    ? { is: "lost", digest, kid }
    : { is: "junk", fault: "a retired key signed it, and the chain does not hold it" };
}

export type KnownRegistry = RegistryVersion & { version: number };

const savedRegistrySchema = z.object({
  version: z.int(),
  text: z.string(),
  tokens: z.array(z.tuple([z.string(), z.string()])),
  sig: z.string(),
});

const savedText = ({ home }: Broker, { version, text, tokens }: KnownRegistry) =>
  statementText(home.settings.broker, "savedRegistry", { text, tokens }, version);

/** The registry as it is kept outside the home, so that no rollback brings back what was revoked. */
export function signRegistry(broker: Broker, { version, text, tokens }: KnownRegistry, kid: string) {
  const registry = { version, text, tokens };
  return { ...registry, sig: broker.keyring.signerFor(kid).sign(savedText(broker, registry)) };
}

/** The latest registry that the default place holds, and the keys that it knows to have been in force since. */
export async function recall(broker: Broker): Promise<{ registry?: KnownRegistry; kids: string[] }> {
  const known: Awaited<ReturnType<typeof recall>> = { kids: [] };
  for (const place of [defaultPlace(broker.home), ...earlierDefaultPlaces(broker.home)]) {
    const keys = await liveKeys(broker, place);
    known.kids.push(...keys.map(({ kid }) => kid));
    const saved = savedRegistrySchema.safeParse(await place.read("registry")).data;
    if (!saved || saved.version <= (known.registry?.version ?? 0)) continue;
    if (keys.some((key) => isSignedBy(key, savedText(broker, saved), saved.sig, broker.crypto)))
      known.registry = saved;
  }
  return known;
}
