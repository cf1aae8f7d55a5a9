import { DAY, HOUR, MINUTE, SECOND } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { AGENTS, NARROWINGS, prose } from "./cast.ts";
import {
  amend,
  answer,
  anyoneOr,
  approve,
  approveAmiss,
  approveUpFront,
  ask,
  BRANCHES,
  cancel,
  claimNext,
  deny,
  isHeld,
  isOpen,
  isUnderReview,
  moveClock,
  openWorks,
  passOn,
  propose,
  reconcile,
  recordOf,
  recover,
  repeat,
  replace,
  report,
  SCOPES,
  send,
  stop,
  tokenFor,
} from "./choices.ts";
import { grantAtRandom, recentGrants, startAtRandom } from "./grants.ts";
import { backUp, handInAgain, restore, vouch } from "./restores.ts";
import { rotateBrokerKey, rotateKey, rotateToken, useOldToken } from "./rotation.ts";
import { canBeLed, leadTask } from "./task.ts";
import { firstPush, isTicketless } from "./ticketless.ts";

/** Few enough that requests meet on one key. */
const OPEN_AT_ONCE = 5;

const hasEffect = (work) => act.branchOf(work) ?? act.endpointOf(work) ?? act.tagsOf(work);

function isHopeless(work, { history: { conditions, attempts } }, world) {
  if (isTicketless(work)) return false;
  const sponsor = world.oracle.grants.get(work.sponsor);
  const hasLapsed = sponsor && (sponsor.isRevoked || conditions.expires_at <= Date.now());
  const isUnsound = work.isHolderRevoked || work.packet.kid !== world.signer(work.packet.handoff.from).kid;
  return isOpen(work) && (hasLapsed || isUnsound || conditions.dependency_cancelled || attempts > 4);
}

const isNarrowed = ({ oracle, usualRules }) =>
  JSON.stringify({ ...oracle.rules, reviewerKey: 1 }) !== JSON.stringify(usualRules);

/** What is done to one piece of work: how often, and which work it usually suits. */
// biome-ignore format: a table reads best with a row to a move
const ON_WORK = {
  claim: [10, (work) => isOpen(work) && !work.isHeld, (world, work) => act.claim(world, work)],
  claimAgain: [1, isOpen, (world, work) => act.claim(world, work, { token: tokenFor(world, work) })],
  takeover: [2, isHeld, (world, work) => act.claim(world, work, { takeover: true })],
  propose: [16, (work, { stages }) => isHeld(work) && hasEffect(work) && !stages, propose],
  proposeOver: [4, isHeld, propose],
  proposeInDoubt: [3, (work) => isHeld(work) && work.open, propose],
  replace: [9, (work, { stages }, { oracle }) => isHeld(work) && !stages && oracle.creators.get(act.branchOf(work)) === work.packet.handoff.to, replace],
  repeat: [2.5, (work) => work.executed.size > 0, repeat],
  wait: [1.5, (work) => work.executed.size > 0, (world, { key }) => world.call("owner", "wait", { key })],
  approve: [14, isUnderReview, approve],
  approveUpFront: [1.5, (work) => isOpen(work) && act.branchOf(work), approveUpFront],
  leadTask: [0.5, canBeLed, leadTask],
  approveAmiss: [2, isUnderReview, approveAmiss],
  deny: [1.5, isUnderReview, deny],
  stopInFlight: [1.5, (work) => isOpen(work) && work.open, stop],
  amend: [3, isOpen, amend],
  narrowParent: [1, (work) => isOpen(work) && work.children.length > 0, (world, work) => amend(world, work, { paths: world.random.pick(SCOPES) })],
  extend: [10, (work, { status, terms }) => isOpen(work) && status.state === "uncertain" && terms.expiresAt <= Date.now(), (world, work) => amend(world, work, { lifetime: 7 * DAY })],
  passOn: [2.5, isHeld, passOn],
  ask: [1, isHeld, ask],
  answer: [3, (_, { question }) => question, answer],
  report: [2, isOpen, report],
  resolve: [1, (_, { status }) => status.state === "uncertain", (world, { key }) => world.call("owner", "report", { key, event: "resolved" })],
  complete: [4, (work) => isHeld(work) && (work.executed.size > 0 || !hasEffect(work)), (world, work) => act.complete(world, work, tokenFor(world, work), { content: world.random.pick([undefined, "", prose("a result")]) })],
  noChange: [1.2, isHeld, (world, work) => act.complete(world, work, tokenFor(world, work), { noChange: true })],
  cancel: [1, isOpen, cancel],
  giveUp: [2, isHopeless, (world, { key }) => world.call("owner", "cancel", { key })],
  release: [1.5, isHeld, (world, { key }) => world.call(anyoneOr(world, "owner"), "release", { key, force: world.random.chance(0.8) })],
  reconcile: [8, (work) => work.open, reconcile],
  reconcileLater: [4, (work) => work.open, (world, work) => { world.moveClock(MINUTE); return reconcile(world, work); }],
  recover: [2, (_, { status }) => ["orphaned", "stuck", "failed_outcome"].includes(status.state), recover],
};

/** What happens around the work, and how often as things stand. */
// biome-ignore format: a table reads best with a row to a move
const AROUND = {
  send: [(world) => (openWorks(world).length < OPEN_AT_ONCE ? 8 : 0.3), send],
  grant: [() => 1, grantAtRandom],
  revokeGrant: [({ oracle }) => (oracle.grants.size > 0 ? 0.4 : 0), (world) => world.call(anyoneOr(world, "reviewer"), "revokeGrant", { id: world.random.pick(recentGrants(world)).id })],
  start: [(world) => (world.oracle.grants.size > 0 && openWorks(world).length < 2 * OPEN_AT_ONCE ? 2 : 0), (world) => startAtRandom(world, world.random.pick(BRANCHES))],
  firstPush: [(world) => (recentGrants(world).some(({ ticketless }) => ticketless) && openWorks(world).length < 2 * OPEN_AT_ONCE ? 3 : 0), (world) => firstPush(world, world.random.pick(recentGrants(world)), world.random.pick(BRANCHES))],
  claimNext: [() => 2, claimNext],
  narrow: [() => 0.8, (world) => act.applyRules(world, { ...world.oracle.rules, ...world.random.pick(NARROWINGS) })],
  widen: [(world) => (isNarrowed(world) ? 4 : 0), (world) => act.applyRules(world, world.usualRules)],
  hold: [() => 0.3, (world) => world.call(anyoneOr(world, "owner"), "hold", {})],
  resume: [({ oracle }) => (oracle.isOnHold ? 8 : 0), act.resume],
  pause: [() => 1.5, (world) => world.call(anyoneOr(world, "owner"), "hold", { agent: world.random.pick(AGENTS) })],
  endPause: [({ oracle }) => (oracle.paused.size > 0 ? 5 : 0), (world) => act.endPause(world, world.random.pick([...world.oracle.paused]))],
  thirdParty: [() => 1, ({ target, random }) => target.moveByThirdParty(random.pick(BRANCHES))],
  resetBranch: [() => 0.5, ({ target, random }) => target[random.pick(["reset", "delete"])](random.pick(BRANCHES))],
  repoint: [() => 0.12, ({ target }) => target.repoint()],
  rotateToken: [() => 0.4, rotateToken],
  rotateKey: [() => 0.1, rotateKey],
  rotateBrokerKey: [() => 0.15, rotateBrokerKey],
  useOldToken: [({ oracle }) => (oracle.oldBearers.length > 0 ? 0.4 : 0), useOldToken],
  handInAgain: [({ oracle }) => (oracle.era > 0 ? 0.7 : 0), handInAgain],
  landLate: [({ target }) => (target.hasDelayed ? 2 : 0), ({ target }) => target.deliverDelayed()],
  loseWorkspace: [() => 0.5, ({ settings }) => Object.assign(settings, { workspace: settings.workspace ? undefined : "workspace" })],
  clockOn: [() => 8, moveClock],
  leapAhead: [(world) => (world.clockError < HOUR ? 0.12 : 0), (world) => world.leapClock(world.random.pick([10 * HOUR, 10 * HOUR, 365 * DAY]))],
  setClockRight: [(world) => (world.clockError > HOUR ? 12 : 0), (world) => world.leapClock(-world.clockError)],
  clockBack: [() => 0.6, (world) => world.leapClock(-world.random.between(SECOND, world.random.pick([10 * SECOND, 5 * MINUTE])))],
};

const needsWord = ({ open, doubts }) => doubts.size > 0 || (open && open.time < Date.now() - MINUTE);
const worksToVouchFor = ({ oracle }) => [...oracle.works.values()].filter(needsWord);

async function vouchForAll(world) {
  for (const work of worksToVouchFor(world)) await vouch(world, work);
}

/** What an operator does while nothing else begins. */
// biome-ignore format: a table reads best with a row to a move
const ALONE = {
  backUp: [(world) => (world.isInMemory && !world.backup && world.oracle.era < 2 ? 0.25 : 0), backUp],
  restore: [({ backup, oracle }) => (backup && oracle.chain.length > backup.story.receipts + 60 ? 1 : 0), restore],
  vouch: [(world) => (worksToVouchFor(world).length === 0 ? 0 : world.oracle.isOnHold ? 20 : 1.5), vouchForAll],
};

/** Starts one thing, and waits for it only if it is done alone. */
export async function makeMove(world) {
  const { random, oracle } = world;
  const all = [...oracle.works.values()];
  const recent = all.filter((work, index) => isOpen(work) || work.open || index >= all.length - OPEN_AT_ONCE);
  const suited = (name) => recent.filter((work) => ON_WORK[name][1](work, recordOf(world, work), world));
  const weights = {};
  for (const [name, [weight]] of Object.entries({ ...AROUND, ...ALONE })) weights[name] = weight(world);
  for (const [name, [weight]] of Object.entries(recent.length > 0 ? ON_WORK : {}))
    weights[name] = suited(name).length > 0 ? weight : weight / 20;
  const name = world.choose(weights);
  if (name in ALONE) return ALONE[name][1](world);
  const work =
    name in ON_WORK ? (random.chance(0.9) && random.pick(suited(name))) || random.pick(recent) : undefined;
  const started = work ? ON_WORK[name][2](world, work) : AROUND[name][1](world);
  Promise.resolve(started).catch((error) => oracle.broken("the model", error.stack));
}
