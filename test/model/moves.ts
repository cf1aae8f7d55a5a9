import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { AGENTS, claimToken, HUMANS, NARROWINGS, NOT_THE_OWNER, prose, SIGNERS } from "./cast.ts";
import { RESULT_FILE } from "./story.ts";

const BRANCHES = ["agent/one", "agent/two", "agent/three", "agent/four", "agent/five"];
const SCOPES = [["**"], ["**"], ["src/**"], ["src/**", "docs/**"], ["docs/**"]];
/** Few enough that requests meet on one key. */
const OPEN_AT_ONCE = 5;

const recordOf = (world, { key }) => world.oracle.records.get(key).operation;
const isOpen = (work) => !work.isVerified && !work.isCancelled;
const isHeld = (work) => isOpen(work) && work.isHeld;
const openWorks = (world) => [...world.oracle.works.values()].filter(isOpen);
const senderOf = (work) => work.packet.handoff.from;
const receiverOf = (work) => work.packet.handoff.to;
const isUnderReview = (work, { stages, review }) => isOpen(work) && (stages || review);

/** Usually the token that holds the key, and sometimes one that once did or never has. */
function tokenFor(world, work) {
  const { tokens } = act.memoryOf(world, work.key);
  const live = tokens.find((token) => crypto.sha256(token) === work.tokens.at(-1));
  return (
    (world.random.chance(0.88) ? live : undefined) ??
    world.random.pick(tokens) ??
    claimToken(world.nextNumber())
  );
}

const anyoneOr = ({ random }, usual) => (random.chance(0.9) ? usual : random.pick([...HUMANS, ...AGENTS]));

function nextCommit(world, work) {
  const { random, target } = world;
  const earlier = act.memoryOf(world, work.key).commits.at(-1);
  const how = earlier ? world.choose({ onTip: 6, again: 2, onEarlier: 3 }) : "onTip";
  if (how === "again") return earlier;
  const owned = work.packet.handoff.scope.owned_paths[0] === "docs/**" ? "docs/guide.md" : "src/main.ts";
  const path = random.chance(0.85) ? owned : random.pick(["docs/guide.md", "LICENSE", ".github/ci.yml"]);
  return target.commit(how === "onTip" ? target.tip(act.branchOf(work)) : earlier, path);
}

async function send(world) {
  const { random, oracle } = world;
  const [from, known] = [random.pick(["owner", "owner", "reviewer"]), [...oracle.works.keys()].slice(-6)];
  const branch = random.chance(0.9) ? random.pick(BRANCHES) : undefined;
  const key = (random.chance(0.05) && random.pick(known)) || `work-${world.nextNumber()}`;
  const packet = await act.send(world, from, {
    key,
    to: random.pick(AGENTS),
    branch,
    paths: branch && random.pick(SCOPES),
    pushes: random.pick([1, 1, 2, 3]),
    after: known.length > 0 && random.chance(0.2) ? [random.pick(known)] : undefined,
    expect: random.pick([undefined, undefined, undefined, "review", RESULT_FILE]),
    expires: random.pick(["7d", "7d", "7d", "1h"]),
  });
  if (packet && branch && random.chance(0.3)) await act.approveUpFront(world, { key, packet }, SIGNERS[from]);
}

function passOn(world, work) {
  const { random } = world;
  return act.send(world, receiverOf(work), {
    key: `work-${world.nextNumber()}`,
    to: AGENTS.find((name) => name !== receiverOf(work)),
    branch: act.branchOf(work),
    paths: random.chance(0.3) ? random.pick(SCOPES) : undefined,
    parent: { key: work.key, claimToken: tokenFor(world, work) },
  });
}

function amend(world, work, wanted) {
  const { random, oracle } = world;
  const parent = oracle.works.get(work.packet.handoff.waybill.parent);
  const change =
    wanted ??
    random.pick([
      { paths: random.pick(SCOPES) },
      { paths: random.pick(SCOPES) },
      { pushes: random.between(1, 4) },
      { lifetime: random.pick([MINUTE, 7 * DAY, 7 * DAY]) },
      { after: random.chance(0.5) ? [] : [random.pick([...oracle.works.keys()].slice(-6))] },
    ]);
  return act.amend(world, work, { ...change, parentToken: parent && tokenFor(world, parent) });
}

async function claimNext(world) {
  const claim_token = claimToken(world.nextNumber());
  const answer = await world.call(world.random.pick(AGENTS), "claimNext", { claim_token });
  if (answer?.decision !== "ACCEPT") return;
  act.memoryOf(world, answer.key).tokens.push(claim_token);
  world.oracle.reach("claim next");
}

/** An approval that must not count, or one that was given before. */
function approveAmiss(world, work) {
  const { random } = world;
  const { key, packet } = work;
  const approval = random.pick(act.memoryOf(world, key).approvals);
  if (approval && random.chance(0.5)) return world.call("owner", "approve", { key, approval });
  const [stage] = recordOf(world, work).stages ?? [];
  const params = { ...stage?.pins, packet_sha256: packet.sha256 };
  const [signer, wrong] = random.pick([
    [NOT_THE_OWNER, {}],
    [SIGNERS[random.pick(AGENTS)], {}],
    [SIGNERS.owner, { [random.pick(["commit", "expected_old", "branch", "packet_sha256"])]: "other" }],
    [SIGNERS.owner, { [random.pick(["expected_old", "branch", "packet_sha256"])]: undefined }],
  ]);
  const terms = JSON.parse(
    JSON.stringify({ action: stage?.action ?? "push", params: { ...params, ...wrong } }),
  );
  return act.approve(world, work, signer, terms);
}

function report(world, work) {
  const event = world.random.weighted({
    progress: 5,
    waiting: 2,
    completed: 1,
    rejected: 1,
    outcome_verified: 1,
  });
  const claim_token = event === "rejected" ? undefined : tokenFor(world, work);
  return world.call(receiverOf(work), "report", { key: work.key, event, claim_token, reason: "tests" });
}

async function recover(world, { key }) {
  const step = (await world.call("owner", "previewRecovery", { key }))?.step ?? "redeliver";
  await world.call(anyoneOr(world, "owner"), "recover", { key, step });
}

/** The operator says only what is so. */
function reconcile(world, { key, open }) {
  const truth = open && world.oracle.hasLanded(key, open.action, open.pins) ? undefined : "not_executed";
  return world.call(anyoneOr(world, "owner"), "reconcile", {
    key,
    finding: world.random.chance(0.5) ? truth : undefined,
  });
}

function moveClock(world) {
  const { random } = world;
  const most = Number(random.weighted({ [MINUTE]: 80, [20 * MINUTE]: 16, [2 * HOUR]: 3.6, [3 * DAY]: 0.2 }));
  world.moveClock(random.between(SECOND, most));
}

/** What is done to one piece of work: how often, and which work it usually suits. */
// biome-ignore format: a table reads best with a row to a move
const ON_WORK = {
  claim: [10, (work) => isOpen(work) && !work.isHeld, (world, work) => act.claim(world, work)],
  claimAgain: [1, isOpen, (world, work) => act.claim(world, work, { token: tokenFor(world, work) })],
  takeover: [2, isHeld, (world, work) => act.claim(world, work, { takeover: true })],
  push: [16, (work, { stages }) => isHeld(work) && act.branchOf(work) && !stages, (world, work) => act.push(world, work, tokenFor(world, work), nextCommit(world, work))],
  pushOver: [4, isHeld, (world, work) => act.push(world, work, tokenFor(world, work), nextCommit(world, work))],
  pushInDoubt: [3, (work) => isHeld(work) && work.open, (world, work) => act.push(world, work, tokenFor(world, work), nextCommit(world, work))],
  approve: [14, isUnderReview, (world, work) => act.reviewAndApprove(world, work, SIGNERS[world.random.pick(HUMANS)], { lifetime: world.random.pick([MINUTE, DAY, DAY, DAY]) })],
  approveUpFront: [1.5, (work) => isOpen(work) && act.branchOf(work), (world, work) => act.branchOf(work) && act.approveUpFront(world, work, SIGNERS[world.random.pick(HUMANS)], world.random.pick(act.pushesOf(work)))],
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
  giveUp: [2, (work, { history }) => isOpen(work) && (work.isHolderRevoked || history.conditions.dependency_cancelled || history.attempts > 4), (world, { key }) => world.call("owner", "cancel", { key })],
  release: [1.5, isHeld, (world, { key }) => world.call(anyoneOr(world, "owner"), "release", { key, force: world.random.chance(0.8) })],
  reconcile: [8, (work) => work.open, reconcile],
  reconcileLater: [4, (work) => work.open, (world, work) => { world.moveClock(MINUTE); return reconcile(world, work); }],
  recover: [2, (_, { status }) => ["orphaned", "stuck", "failed_outcome"].includes(status.state), recover],
};

/** What happens around the work, and how often as things stand. */
// biome-ignore format: a table reads best with a row to a move
const AROUND = {
  send: [(world) => (openWorks(world).length < OPEN_AT_ONCE ? 8 : 0.3), send],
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

/** Starts one thing, and does not wait for it. Gives its name. */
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
  return work ? `${name} ${work.key}` : name;
}
