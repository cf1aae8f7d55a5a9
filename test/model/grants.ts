import { signGrant } from "../../src/api/grant-terms.ts";
import { MAY_REPLACE } from "../../src/api/push-powers.ts";
import { FLAG_RULES } from "../../src/api/routine.ts";
import { DAY, formatTime, MINUTE } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { AGENTS, BROKER, isGenuine, NOT_THE_OWNER, SIGNERS } from "./cast.ts";

/** Gives the grant's id. */
export async function grant(world, signer, terms) {
  const id = `g-${String(world.nextNumber()).padStart(12, "0")}`;
  const { lifetime = 7 * DAY, ...rest } = terms;
  const usual = { remote: "origin", branches: "agent/**", paths: ["**"], start: false, review: false };
  const signed = signGrant(
    BROKER,
    {
      ...usual,
      id,
      signed_at: formatTime(Date.now()),
      restored_at: await act.restoreMark(world, "owner", id),
      expires_at: formatTime(Date.now() + lifetime),
      ...rest,
    },
    signer,
  );
  world.oracle.grants.set(id, {
    ...signed,
    signed,
    isForged: !isGenuine(signer),
    era: world.oracle.era,
    used: 0,
  });
  await world.call(signer.agent, "grant", { grant: signed });
  return id;
}

/** An agent writes a handoff for itself. */
export function start(world, { id, receiver, paths, expires_at, rewrite }, terms) {
  const usual = {
    key: `work-${world.nextNumber()}`,
    to: receiver,
    paths,
    expires: expires_at,
    grant: { id },
    mayReplace: rewrite,
  };
  return act.send(world, receiver, { ...usual, ...terms });
}

export function grantAtRandom(world) {
  const { random } = world;
  const signers = [SIGNERS.owner, SIGNERS.owner, world.signer("reviewer"), world.signer("reviewer")];
  const hasNoTickets = random.chance(0.4);
  return grant(world, random.pick(random.chance(0.9) ? signers : [NOT_THE_OWNER, SIGNERS.tester]), {
    receiver: random.pick(AGENTS),
    branches: random.pick(["agent/**", "agent/**", "agent/one"]),
    paths: random.pick([["**"], ["src/**"], ["docs/**"]]),
    uses: random.between(1, hasNoTickets ? 8 : 3),
    lifetime: random.pick([10 * MINUTE, DAY, 7 * DAY]),
    start: random.chance(0.6),
    review: random.chance(0.25),
    ...(random.chance(0.7) && MAY_REPLACE),
    ...(random.chance(0.35) && { routine: FLAG_RULES }),
    ...(hasNoTickets && { ticketless: true }),
  });
}

/** The latest few, whether or not they still stand. */
export function recentGrants({ oracle }) {
  const latest = (count, isOfApproval) =>
    [...oracle.grants.values()].filter((each) => each.isOfApproval === isOfApproval).slice(-count);
  return [...latest(1, true), ...latest(3, undefined)];
}

export function startAtRandom(world, branch) {
  const { random } = world;
  const beyond = random.pick([{ paths: ["**"] }, { expires: "30d" }, { to: "tester" }, { mayReplace: true }]);
  const terms = { branch, pushes: random.pick([1, 3]), ...(random.chance(0.15) && beyond) };
  return start(world, random.pick(recentGrants(world)), terms);
}
