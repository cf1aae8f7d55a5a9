// Work with no ticket: what its agents do, and what the oracle takes it to mean.
import { GIT_PUSH } from "../../src/api/effect-types.ts";
import { resultOf } from "../../src/api/result.ts";
import { asCaller } from "../../src/broker/handlers.ts";
import { handoffFor, ticketlessGrants } from "../../src/broker/work/ticketless.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { proposePush } from "../../src/server/git/push.ts";
import { HANDOFF_SIGNER, HUMANS } from "./cast.ts";
import { DEFAULT_BRANCH, DELETION, packFor } from "./target.ts";

export const isTicketless = (work) => work.packet.handoff.waybill.ticketless === true;

/** The agent's own token, or a run token that it or a person has just opened. */
async function tokenUnder(world, { id, receiver }) {
  const { oracle, random } = world;
  if (random.chance(0.5)) return oracle.bearers.get(receiver);
  const token_sha256 = crypto.sha256(`wb_model_run_${world.nextNumber()}`);
  await world.call(random.pick([receiver, "owner"]), "openRun", { grant: id, token_sha256 });
  return token_sha256;
}

/** What the git endpoint does with a push, in its two steps, so that the oracle knows the key of the second. */
export async function pushWithNoTicket(world, grant, branch, commit, { reviewSecrets, seen } = {}) {
  const { oracle } = world;
  const { receiver } = grant;
  const tokenSha256 = await tokenUnder(world, grant);
  const mayStand = (each) => each.ticketless && each.receiver === receiver && !each.isRevoked;
  const stood = new Set([...oracle.grants.values()].filter(mayStand).map(({ id }) => id));
  const known = new Set(oracle.grants.keys());
  const opening = { type: GIT_PUSH, action: "push", target: { remote: "origin", branch }, purpose: branch };
  const found = await world.request("begin", {}, (broker) =>
    asCaller(broker, { tokenSha256 }, async (request) => {
      const grants = await ticketlessGrants(request, "origin");
      if ("code" in grants) return undefined;
      const ended = grants.find(({ signed: { id } }) => known.has(id) && !stood.has(id));
      oracle.require(!ended, "authority", `${ended?.signed.id} opened the repository, and does not stand`);
      return handoffFor(request, grants, opening);
    }),
  );
  if (!found?.key) return;
  const { key } = found;
  const push = { options: reviewSecrets ? ["review-secrets"] : [], pack: packFor(oracle, receiver) };
  await world.request("push", { key, commit }, async (broker) => {
    const answer = await proposePush(
      broker,
      key,
      tokenSha256,
      { remote: "origin", branch, commit, seen },
      push,
    );
    return { ...answer, result: resultOf(answer) };
  });
}

/** One first push, or two at once. */
export function firstPush(world, grant, branch) {
  const { random, target } = world;
  const push = () => pushWithNoTicket(world, grant, branch, target.commit(target.tip(branch), "src/main.ts"));
  return Promise.all([push(), random.chance(0.4) && push()]);
}

/** No actor made this packet, so the oracle takes its terms from the grant, and only its branch from the ledger. */
export function packetOfBroker(oracle, key, receipt) {
  const { receiver: to, paths, expires_at, ticketless, ...grant } = oracle.grants.get(receipt.grant);
  const [branch] = oracle.records.get(key).operation.terms.branches;
  const isRival = (other) =>
    isTicketless(other) &&
    !other.isCancelled &&
    !other.isVerified &&
    other.packet.handoff.to === to &&
    other.packet.handoff.planned_actions[0].params.branch === branch;
  oracle.require(ticketless, "authority", `${key} was begun under a grant that wants tickets`);
  const rival = [...oracle.works.values()].find((other) => other.packet && isRival(other));
  oracle.require(!rival, "one live claim", `${key} was begun while ${rival?.key} has its branch`);
  const handoff = {
    idempotency_key: key,
    from: HANDOFF_SIGNER.agent,
    to,
    scope: { owned_paths: paths, forbidden: [] },
    authority: { approval_required_for: [], budget: { tokens: 0, usd: 0, minutes: 0 } },
    acceptance: { expires_at },
    planned_actions: [],
    waybill: { grant: receipt.grant, ticketless, optional_actions: [] },
  };
  planNextPush(handoff, { remote: "origin", branch, rewrite: grant.rewrite, delete: grant.delete });
  return { handoff, sha256: receipt.handoff.packet_sha256, kid: HANDOFF_SIGNER.kid, era: oracle.era };
}

export function planNextPush({ planned_actions: plan, waybill }, params = plan[0].params) {
  const name = plan.length === 0 ? "push" : `push-${plan.length + 1}`;
  plan.push({ name, tool: GIT_PUSH, params });
  waybill.optional_actions.push(name);
}

const lineOf = (work, { branch }) => `${work.packet.handoff.to} ${branch}`;

export function noteLanding({ ownTips, creators }, work, pins) {
  if (pins.expected_old === "new") creators.set(pins.branch, work.packet.handoff.to);
  if (pins.commit === DELETION) creators.delete(pins.branch);
  const line = lineOf(work, pins);
  if (pins.expected_old === "new" || pins.expected_old === ownTips.get(line)) ownTips.set(line, pins.commit);
  else ownTips.delete(line);
}

export const isOwnBranch = ({ ownTips }, work, pins) =>
  pins.branch !== DEFAULT_BRANCH &&
  (pins.expected_old === "new" || pins.expected_old === ownTips.get(lineOf(work, pins)));

export function noteStop({ suspended }, { packet: { handoff } }, { actor }) {
  if (HUMANS.includes(actor) && handoff.planned_actions[0].params?.remote) suspended.add(handoff.to);
}
