import { statSync } from "node:fs";
import { homedir } from "node:os";
import { STATES } from "../../api/vocabulary.ts";
import { call } from "../../client/client.ts";
import { Transport } from "../../client/transport.ts";
import { findIdentityFile, readIdentity } from "../../node/identity.ts";
import { REASONS } from "../../protocol/reasons.ts";
import { parseRegistry } from "../../protocol/registry.ts";
import type { ListName, Word } from "./offers.ts";

const MOST_KEYS = 200;
const OPEN_STATES = STATES.filter((state) => state !== "verified" && state !== "closed");

export interface Asking {
  /** The options that have been typed. */
  given: Map<string, string>;
  isForAgent: boolean;
  withBranches: boolean;
  signal: AbortSignal;
}

/** Unlike `connect`, this starts no broker and renews no token, so it never asks for a passphrase. */
function transportFor({ given, isForAgent }: Asking): Transport | undefined {
  // A token goes to an address on the line only once the person has pressed Enter.
  if (given.has("--url")) return undefined;
  const { WAYBILL_TOKEN: token, WAYBILL_IDENTITY: named, WAYBILL_URL: url } = process.env;
  const typed = given.get("--as")?.replace(/^~(?=\/)/, homedir);
  if (token && url && !named && typed === undefined) return new Transport(url, token);
  const file = findIdentityFile(typed, isForAgent ? ["agent", "human"] : ["human", "agent"]);
  // Reading a pipe or a terminal would wait for ever.
  if (!statSync(file).isFile()) return undefined;
  const identity = readIdentity(file);
  return new Transport(url || identity.url, identity.token);
}

export async function listOf(list: ListName, asking: Asking): Promise<Word[]> {
  if (list === "reason codes")
    return Object.entries(REASONS).map(([value, { meaning }]) => ({ value, about: meaning }));
  const transport = transportFor(asking);
  if (!transport) return [];
  if (list === "names") {
    const { agents } = parseRegistry(JSON.parse((await call(transport, "registry", {}, asking)).registry));
    return [...agents].map(([value, { isHuman }]) => ({ value, about: isHuman ? "a person" : "an agent" }));
  }
  if (list === "grants") {
    const { grants } = await call(transport, "grants", {}, asking);
    return grants.flatMap(({ id, receiver, state }) =>
      state === "live" ? { value: id, about: `for ${receiver}` } : [],
    );
  }
  const state = list === "open keys" ? OPEN_STATES : undefined;
  const { operations } = await call(transport, "status", { state, limit: MOST_KEYS }, asking);
  return operations.flatMap(({ operation_id, purpose, summary, staged = [] }) => {
    const branches = asking.withBranches ? staged.flatMap(({ pins }) => pins.branch ?? []) : [];
    return [operation_id, ...branches].map((value) => ({ value, about: purpose ?? summary }));
  });
}
