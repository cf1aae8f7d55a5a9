import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import { distinct, isObject, isStringList, type JsonObject, own } from "../protocol/values.ts";
import type { PublicKeyEntry, Role } from "./admin.ts";

const AGENT_POLICY = { lifecycle_limits: { ack_seconds: 1800 } };

const objectAt = (parent: JsonObject, name: string): JsonObject => {
  const value = own(parent, name);
  return isObject(value) ? value : {};
};

export interface Member {
  name: string;
  role: Role;
  /** People always may. */
  maySend: boolean;
  key: PublicKeyEntry;
}

/** The registry with one more person or agent. */
export function withMember(registry: JsonObject, { name, role, maySend, key }: Member): JsonObject {
  const agents = objectAt(registry, "agents");
  if (Object.hasOwn(agents, name)) throw new WaybillError("name_taken", `${name} is in the registry already`);
  const entry =
    role === "agent"
      ? { kind: "agent", keys: [key], policy: AGENT_POLICY }
      : { kind: "human", operator: role === "operator" || undefined, keys: [key] };
  const added = { ...registry, agents: { ...agents, [name]: entry } };
  return maySend || role !== "agent" ? withSenders(added, (senders) => distinct([...senders, name])) : added;
}

export function withoutMember(registry: JsonObject, name: string): JsonObject {
  const agents = Object.entries(objectAt(registry, "agents"));
  if (!agents.some(([each]) => each === name))
    throw new WaybillError("name_unknown", `${name} is not in the registry`);
  const removed = { ...registry, agents: Object.fromEntries(agents.filter(([each]) => each !== name)) };
  return withSenders(removed, (senders) => senders.filter((sender) => sender !== name));
}

/** The registry with one of a member's keys removed, or replaced. Passkeys go with a replaced key, whose thief could have enrolled one. */
export function withKeyReplaced(
  registry: JsonObject,
  name: string,
  kid: string,
  next?: PublicKeyEntry,
): JsonObject {
  const agents = objectAt(registry, "agents");
  const entry = objectAt(agents, name);
  const keys = Array.isArray(entry.keys) ? entry.keys : [];
  const others = keys.filter((key) => !(isObject(key) && key.kid === kid));
  if (others.length === keys.length) throw new WaybillError("name_unknown", `${name} has no key ${kid}`);
  return {
    ...registry,
    agents: {
      ...agents,
      [name]: {
        ...entry,
        keys: next ? [...others.filter((key) => !(isObject(key) && "webauthn" in key)), next] : others,
      },
    },
  };
}

function withSenders(registry: JsonObject, change: (senders: string[]) => string[]): JsonObject {
  const policy = objectAt(registry, "policy");
  const senders = policy.trusted_senders;
  return isStringList(senders)
    ? { ...registry, policy: { ...policy, trusted_senders: change(senders) } }
    : registry;
}

/** The registry with a branch pattern added to everybody's policy, and to one agent's own, where those limit branches. */
export function withBranchesAllowed(registry: JsonObject, pattern: string, agent?: string): JsonObject {
  function widened(holder: JsonObject): JsonObject {
    const policy = objectAt(holder, "policy");
    const allowed = policy.allowed_branches;
    if (allowed === undefined) return holder;
    const present = isStringList(allowed) ? allowed : [];
    return { ...holder, policy: { ...policy, allowed_branches: distinct([...present, pattern]) } };
  }
  const agents = objectAt(registry, "agents");
  if (agent === undefined) return widened(registry);
  if (!Object.hasOwn(agents, agent))
    throw new WaybillError("name_unknown", `${agent} is not in the registry`);
  return widened({ ...registry, agents: { ...agents, [agent]: widened(objectAt(agents, agent)) } });
}

/** A line for each value that was removed (-) or added (+), by its dotted path. */
export function differences(before: unknown, after: unknown, path = ""): string[] {
  if (isObject(before) && isObject(after)) {
    return distinct([...Object.keys(before), ...Object.keys(after)]).flatMap((name) =>
      differences(own(before, name), own(after, name), path ? `${path}.${name}` : name),
    );
  }
  const areLists = Array.isArray(before) && Array.isArray(after);
  const spell = (value: unknown) =>
    value === undefined ? [] : (areLists ? (value as unknown[]) : [value]).map(canonical);
  const [was, is] = [spell(before), spell(after)];
  return [
    ...was.filter((value) => !is.includes(value)).map((value) => `- ${path}: ${value}`),
    ...is.filter((value) => !was.includes(value)).map((value) => `+ ${path}: ${value}`),
  ];
}
