import { statementText } from "../../src/api/endpoint.ts";
import { holdAfterGoingBack } from "../../src/broker/home/restore.ts";
import { renew, requireRenewal } from "../../src/broker/identity/renewal.ts";
import { MINUTE } from "../../src/protocol/time.ts";
import { memoryStore } from "../../src/store/memory.ts";
import { resume } from "./acts.ts";
import { AGENTS, BROKER, bearerDigest, HUMANS } from "./cast.ts";

/** A store in memory that begins with these commits, and adds its own to them. */
export function storeWith(commits) {
  const store = memoryStore();
  for (const writes of commits) store.begin([]).commit(writes);
  const begin = (needed) => {
    const transaction = store.begin(needed);
    return { ...transaction, commit: (writes) => transaction.commit(commits[commits.push(writes) - 1]) };
  };
  return { ...store, begin };
}

export function backUp(world) {
  world.backup = { commits: [...world.commits], story: world.oracle.saveStory() };
}

/** Both brokers die, and start again on the backup. The targets and the actors forget nothing. */
export async function restore(world) {
  const { oracle, target, backup, random } = world;
  const { registryVersion: version, chain } = oracle;
  const registry = { ...(await world.ledger.get("registry", String(version))), version };
  // With the old ledger lost, each renews their token with their key.
  const isLost = backup.story.story.rules.keyless.length === 0 && random.chance(0.4);
  const predecessor = isLost ? undefined : { registry, kid: chain.at(-1).receipt.kid };
  world.backup = undefined;
  await world.stopProcesses();
  world.moveClock(MINUTE);
  target.loseDelayed(() => true);
  oracle.goBackTo(backup.story);
  await world.startProcesses([...backup.commits], ({ broker }) =>
    world.quietly(() => holdAfterGoingBack(broker, { cause: "restored", predecessor })),
  );
  oracle.require(oracle.isOnHold, "authority", "a restored broker is not on hold");
  if (isLost) await letEverybodyBackIn(world);
}

async function renewToken(world, name) {
  const { oracle } = world;
  const { broker } = world.processes[0];
  const held = oracle.bearers.get(name);
  const isTaken = await world.callWith(held, "hold", {});
  oracle.require(!isTaken, "authority", `the token of ${name} outlived a restore that cannot vouch for it`);
  const { restore } = await requireRenewal(broker, await broker.membership.refresh(), name, held);
  const input = { name, restore, token_sha256: bearerDigest(name, oracle.nextBearer) };
  const { kid, sign } = world.signer(name);
  const sig = sign(statementText(BROKER, "renew", { ...input, replaces: held }, 0));
  const { decision } = await renew(broker, held, { ...input, proof: { kid, registry_version: 0, sig } });
  oracle.require(decision === "RECORDED", "it can end", `${name} cannot get back in`);
  oracle.reach("token renewed");
}

async function letEverybodyBackIn(world) {
  const { oracle } = world;
  const [operator, ...others] = [...HUMANS, ...AGENTS].filter((name) => !oracle.rules.revoked.includes(name));
  await world.quietly(() => renewToken(world, operator));
  await settleDoubts(world);
  await world.quietly(() => resume(world));
  for (const name of others) await world.quietly(() => renewToken(world, name));
}

export async function settleDoubts(world) {
  for (const work of world.oracle.works.values()) if (work.doubts.size > 0) await vouch(world, work);
}

export const isUnsettled = (work) => work.open !== undefined || work.doubts.size > 0;

/** The operator waits until nothing is on its way, looks at the target, and says what is so. */
export async function vouch(world, work) {
  const { oracle, target } = world;
  const { key } = work;
  await world.quietly(async () => {});
  for (const action of work.open ? [work.open.action] : [...work.doubts]) {
    target.loseDelayed((attempt) => attempt.key === key);
    const finding = oracle.hasLanded(key, action, work.open?.pins) ? "executed" : "not_executed";
    await world.quietly(() => world.call("owner", "reconcile", { key, action, finding }));
  }
}

/** Somebody who holds only a token hands in what was signed earlier, most often what the ledger has forgotten. */
export async function handInAgain(world) {
  const { oracle, random } = world;
  const earlier = (made) => [...made.values()].filter(({ era }) => era < oracle.era).slice(-8);
  const [packet, given, grant] = [oracle.packets, oracle.approvals, oracle.grants].map((made) =>
    random.pick(earlier(made)),
  );
  const handIn = async (what, name, input) => {
    const answer = await world.call("owner", name, input);
    if (["signed_before_restore", "grant_ended"].includes(answer?.reasons?.[0].code))
      oracle.reach(`old ${what} refused`);
  };
  if (packet) await handIn("packet", "send", packet.request);
  if (given) await handIn("approval", "approve", { key: given.key, approval: given.approval });
  if (grant) await handIn("grant", "grant", { grant: grant.signed });
}
