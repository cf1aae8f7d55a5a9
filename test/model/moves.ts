import { DAY, MINUTE, SECOND } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { NARROWINGS, prose } from "./cast.ts";
import {
  amend,
  anyoneOr,
  approve,
  approveAmiss,
  approveUpFront,
  BRANCHES,
  claimNext,
  isHeld,
  isOpen,
  isUnderReview,
  moveClock,
  openWorks,
  passOn,
  push,
  receiverOf,
  reconcile,
  recordOf,
  recover,
  report,
  SCOPES,
  send,
  senderOf,
  tokenFor,
} from "./choices.ts";
import { grantAtRandom, recentGrants, startAtRandom } from "./grants.ts";

/** Few enough that requests meet on one key. */
const OPEN_AT_ONCE = 5;

/** What is done to one piece of work: how often, and which work it usually suits. */
// biome-ignore format: a table reads best with a row to a move
const ON_WORK = {
  claim: [10, (work) => isOpen(work) && !work.isHeld, (world, work) => act.claim(world, work)],
  claimAgain: [1, isOpen, (world, work) => act.claim(world, work, { token: tokenFor(world, work) })],
  takeover: [2, isHeld, (world, work) => act.claim(world, work, { takeover: true })],
  push: [16, (work, { stages }) => isHeld(work) && act.branchOf(work) && !stages, push],
  pushOver: [4, isHeld, push],
  pushInDoubt: [3, (work) => isHeld(work) && work.open, push],
  approve: [14, isUnderReview, approve],
  approveUpFront: [1.5, (work) => isOpen(work) && act.branchOf(work), approveUpFront],
  approveAmiss: [2, isUnderReview, approveAmiss],
  deny: [1.5, isUnderReview, (world, { key }) => world.call(anyoneOr(world, "reviewer"), "deny", { key, text: prose("why not") })],
  amend: [3, isOpen, amend],
  narrowParent: [1, (work) => isOpen(work) && work.hasPassedOn, (world, work) => amend(world, work, { paths: world.random.pick(SCOPES) })],
  extend: [10, (work, { status, terms }) => isOpen(work) && status.state === "uncertain" && terms.expiresAt <= Date.now(), (world, work) => amend(world, work, { lifetime: 7 * DAY })],
  passOn: [1, isHeld, passOn],
  ask: [1, isHeld, (world, work) => world.call(receiverOf(work), "ask", { key: work.key, claim_token: tokenFor(world, work), text: prose("a question") })],
  answer: [3, (_, { question }) => question, (world, work) => world.call(anyoneOr(world, senderOf(work)), "answer", { key: work.key, text: prose("a reply") })],
  report: [2, isOpen, report],
  resolve: [1, (_, { status }) => status.state === "uncertain", (world, { key }) => world.call("owner", "report", { key, event: "resolved" })],
  complete: [4, (work) => isHeld(work) && (work.executed.size > 0 || !act.branchOf(work)), (world, work) => act.complete(world, work, tokenFor(world, work), { content: world.random.pick([undefined, "", prose("a result")]) })],
  noChange: [0.7, isHeld, (world, work) => act.complete(world, work, tokenFor(world, work), { noChange: true })],
  cancel: [1, isOpen, (world, work) => world.call(anyoneOr(world, senderOf(work)), "cancel", { key: work.key })],
  giveUp: [2, (work, { history }) => isOpen(work) && (work.isHolderRevoked || work.sponsor?.isRevoked || work.sponsor && history.conditions.expires_at <= Date.now() || history.conditions.dependency_cancelled || history.attempts > 4), (world, { key }) => world.call("owner", "cancel", { key })],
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
  claimNext: [() => 2, claimNext],
  narrow: [() => 0.8, (world) => act.applyRules(world, { ...world.oracle.rules, ...world.random.pick(NARROWINGS) })],
  widen: [({ oracle, usualRules }) => (JSON.stringify(oracle.rules) === JSON.stringify(usualRules) ? 0 : 4), (world) => act.applyRules(world, world.usualRules)],
  hold: [() => 0.3, (world) => world.call(anyoneOr(world, "owner"), "hold", {})],
  resume: [({ oracle }) => (oracle.isOnHold ? 8 : 0), act.resume],
  thirdParty: [() => 1, ({ target, random }) => target.moveByThirdParty(random.pick(BRANCHES))],
  landLate: [({ target }) => (target.hasDelayed ? 2 : 0), ({ target }) => target.deliverDelayed()],
  loseWorkspace: [() => 0.5, ({ settings }) => Object.assign(settings, { workspace: settings.workspace ? undefined : "workspace" })],
  clockOn: [() => 8, moveClock],
  clockBack: [() => 0.6, (world) => world.moveClock(-world.random.between(SECOND, 5 * MINUTE))],
};

/** Starts one thing, and does not wait for it. */
export function makeMove(world) {
  const { random, oracle } = world;
  const all = [...oracle.works.values()];
  const recent = all.filter((work, index) => isOpen(work) || work.open || index >= all.length - OPEN_AT_ONCE);
  const suited = (name) => recent.filter((work) => ON_WORK[name][1](work, recordOf(world, work)));
  const weights = {};
  for (const [name, [weight]] of Object.entries(AROUND)) weights[name] = weight(world);
  for (const [name, [weight]] of Object.entries(recent.length > 0 ? ON_WORK : {}))
    weights[name] = suited(name).length > 0 ? weight : weight / 20;
  const name = world.choose(weights);
  const work =
    name in ON_WORK ? (random.chance(0.9) && random.pick(suited(name))) || random.pick(recent) : undefined;
  const started = work ? ON_WORK[name][2](world, work) : AROUND[name][1](world);
  Promise.resolve(started).catch((error) => oracle.broken("the model", error.stack));
}
