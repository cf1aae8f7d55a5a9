// Who was who under earlier registries. Revoking somebody must not change what their past work and approvals were.
import { ENDED_STATES, STATES } from "../../api/vocabulary.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Registry } from "../../protocol/registry.ts";
import type { LedgerReader } from "../../store/types.ts";
import type { Request } from "../context.ts";
import { pagesIn } from "./paging.ts";

/** Whether each name is a person's. */
export type Kinds = ReadonlyMap<string, boolean>;

/** Empty for a version that a restore skipped. */
export async function kindsUnder(ledger: LedgerReader, version: number): Promise<Kinds> {
  const stored = await ledger.get("registry", String(version));
  const agents: Record<string, { kind?: string }> = stored ? JSON.parse(stored.text).agents : {};
  return new Map(Object.entries(agents).map(([name, { kind }]) => [name, kind === "human"]));
}

const everListed = new WeakMap<LedgerReader, { before: number; kinds: Kinds }>();

/** Those who have left the registry, each with what they last were. Each earlier version is read once. */
async function formerMembers({ broker: { ledger }, membership }: Request): Promise<Kinds> {
  const known = everListed.get(ledger) ?? { before: 1, kinds: new Map() };
  const kinds = new Map(known.kinds);
  for (let version = known.before; version < membership.version; version++)
    for (const [name, isHuman] of await kindsUnder(ledger, version)) kinds.set(name, isHuman);
  everListed.set(ledger, { before: Math.max(known.before, membership.version), kinds });
  return new Map([...kinds].filter(([name]) => !membership.registry.agents.has(name)));
}

/** Whether a name is an agent's, or was when it was revoked. */
export async function agentsOf(request: Request): Promise<(name: string) => boolean> {
  const former = await formerMembers(request);
  return (name) => (request.membership.registry.agents.get(name)?.isHuman ?? former.get(name)) === false;
}

const OPEN_STATES = STATES.filter((state) => !ENDED_STATES.includes(state));
const leftWork = new WeakMap<Registry, string[]>();

/** Those who left open work behind. Nobody can send them more, so one look serves until the registry changes. */
export async function revokedWithWork(request: Request): Promise<string[]> {
  const { broker, membership } = request;
  const known = leftWork.get(membership.registry);
  if (known) return known;
  const names = [];
  for (const name of (await formerMembers(request)).keys()) {
    const ranges = OPEN_STATES.map((state) => INDEX.inState(state, name));
    if (!(await pagesIn(broker.ledger, ranges, 1).next()).done) names.push(name);
  }
  leftWork.set(membership.registry, names);
  return names;
}
