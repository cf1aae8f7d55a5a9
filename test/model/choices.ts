import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import {
  AGENTS,
  claimToken,
  FLAGGED_FILE,
  HUMANS,
  NOT_THE_OWNER,
  PASSKEY,
  PASSKEY_AT_ANOTHER_PAGE,
  prose,
  REVIEW_FILE,
  replyTo,
  SECRET_FILE,
  SIGNERS,
} from "./cast.ts";
import { ENDPOINTS } from "./endpoints.ts";
import { commitToTag, replacementOn } from "./rewrites.ts";
import { RESULT_FILE } from "./story.ts";
import { isTicketless } from "./ticketless.ts";

export const BRANCHES = ["agent/one", "agent/two", "agent/three", "agent/four", "agent/five"];
export const SCOPES = [["**"], ["**"], ["src/**"], ["src/**", "docs/**"], ["docs/**"]];

export const recordOf = (world, { key }) => world.oracle.records.get(key).operation;
export const isOpen = (work) => !work.isVerified && !work.isCancelled;
export const isHeld = (work) => isOpen(work) && work.isHeld;
export const openWorks = (world) => [...world.oracle.works.values()].filter(isOpen);
export const senderOf = (work) => (isTicketless(work) ? "owner" : work.packet.handoff.from);
export const receiverOf = (work) => work.packet.handoff.to;
export const isUnderReview = (work, { stages, review }) => isOpen(work) && (stages || review);

/** Usually the token that holds the key, and sometimes one that once did or never has. */
export function tokenFor(world, work) {
  if (isTicketless(work)) return undefined;
  const { tokens } = act.memoryOf(world, work.key);
  const live = tokens.find((token) => crypto.sha256(token) === work.tokens.at(-1));
  return (
    (world.random.chance(0.88) ? live : undefined) ??
    world.random.pick(tokens) ??
    claimToken(world.nextNumber())
  );
}

export const anyoneOr = ({ random }, usual) =>
  random.chance(0.9) ? usual : random.pick([...HUMANS, ...AGENTS]);

function nextCommit(world, work) {
  const { random, target } = world;
  const earlier = act.memoryOf(world, work.key).commits.at(-1);
  const how = earlier ? world.choose({ onTip: 6, again: 2, onEarlier: 3 }) : "onTip";
  if (how === "again") return earlier;
  const owned = work.packet.handoff.scope.owned_paths[0] === "docs/**" ? "docs/guide.md" : "src/main.ts";
  const path = random.chance(0.7)
    ? owned
    : random.pick([
        SECRET_FILE,
        SECRET_FILE,
        "docs/guide.md",
        "LICENSE",
        ".github/ci.yml",
        FLAGGED_FILE,
        FLAGGED_FILE,
        REVIEW_FILE,
      ]);
  return target.commit(how === "onTip" ? target.tip(act.branchOf(work)) : earlier, path);
}

/** The effect that the work plans: a refund, a tag, or else a push. */
export function propose(world, work) {
  const { random } = world;
  const token = tokenFor(world, work);
  if (act.endpointOf(work)) return act.refund(world, work, token, random.pick([10, 10, 10, 20]));
  if (act.tagsOf(work)) {
    const name = random.pick(["v1", "other", ...Array(6).fill(`v${world.nextNumber()}`)]);
    return act.tag(world, work, token, name, commitToTag(world, receiverOf(work)));
  }
  return act.push(world, work, token, nextCommit(world, work), { reviewSecrets: random.chance(0.6) });
}

/** A forced push, or a deletion. */
export function replace(world, work) {
  const branch = act.branchOf(work) ?? "agent/one";
  const seen = world.target.tip(branch);
  return act.push(world, work, tokenFor(world, work), replacementOn(world, branch), { seen });
}

/** Sends a commit again that has landed, perhaps after somebody has moved the branch. */
export function repeat(world, work) {
  const { random, target } = world;
  const { commit, branch } = random.pick([...work.executed.values()]) ?? {};
  if (!branch) return propose(world, work);
  if (random.chance(0.4)) target[random.pick(["reset", "delete", "moveByThirdParty"])](branch);
  return act.push(world, work, tokenFor(world, work), commit, { seen: "" });
}

export function ask(world, work) {
  const text = prose(`question ${world.nextNumber()}`);
  return world.call(receiverOf(work), "ask", { key: work.key, claim_token: tokenFor(world, work), text });
}

export function answer(world, work) {
  const { id, text = "" } = recordOf(world, work).question ?? {};
  const reply = { key: work.key, question: id ?? 0, text: replyTo(crypto.sha256(text)) };
  return world.call(anyoneOr(world, senderOf(work)), "answer", reply);
}

export const cancel = (world, work) =>
  world.call(anyoneOr(world, senderOf(work)), "cancel", { key: work.key });

export const deny = (world, { key }) =>
  world.call(anyoneOr(world, "reviewer"), "deny", { key, text: prose("why not") });

/** Stops the work, or the work that it was passed on from. */
export function stop(world, work) {
  const { random, oracle } = world;
  const parent = random.chance(0.5) && oracle.works.get(work.packet.handoff.waybill.parent);
  return random.pick([cancel, deny])(world, parent || work);
}

const someApprover = (world) => world.random.pick([PASSKEY, ...HUMANS.map((name) => world.signer(name))]);

export function approve(world, work) {
  const { random } = world;
  const options = { lifetime: random.pick([MINUTE, DAY, DAY, DAY]), overrides: random.chance(0.7) };
  const bounds = { uses: random.between(1, 3), expiresAt: Date.now() + random.pick([10 * MINUTE, DAY, DAY]) };
  const routine = random.chance(0.4) ? bounds : undefined;
  return act.reviewAndApprove(world, work, someApprover(world), { ...options, routine });
}

/** An override that pins no commit overrides nothing. */
export function approveUpFront(world, work) {
  const { random } = world;
  const action = random.pick(act.pushesOf(work));
  const further = random.chance(0.3) ? { override: "secrets" } : {};
  return action && act.approveUpFront(world, work, someApprover(world), action, further);
}

export async function send(world) {
  const { random, oracle } = world;
  const [from, known] = [random.pick(["owner", "owner", "reviewer"]), [...oracle.works.keys()].slice(-6)];
  const effect = world.choose({ pushes: 58, refund: 32, tag: 9, noEffect: 8 });
  const branch = effect === "pushes" ? random.pick(BRANCHES) : undefined;
  const key = (random.chance(0.05) && random.pick(known)) || `work-${world.nextNumber()}`;
  const packet = await act.send(world, from, {
    key,
    to: random.pick(AGENTS),
    branch,
    endpoint: effect === "refund" ? random.pick(Object.keys(ENDPOINTS)) : undefined,
    tagged: effect === "tag" ? "v*" : undefined,
    mayReplace: random.chance(0.8),
    paths: branch && random.pick(SCOPES),
    pushes: Number(world.choose({ 1: 2, 2: 1, 3: 1, 12: 0.05 })),
    after: known.length > 0 && random.chance(0.2) ? [random.pick(known)] : undefined,
    expect: random.pick([undefined, undefined, undefined, "review", RESULT_FILE]),
    expires: random.pick(["7d", "7d", "7d", "1h"]),
  });
  if (packet && branch && random.chance(0.3))
    await act.approveUpFront(world, { key, packet }, world.signer(from));
}

export function passOn(world, work) {
  const { random } = world;
  return act.send(world, receiverOf(work), {
    key: `work-${world.nextNumber()}`,
    to: AGENTS.find((name) => name !== receiverOf(work)),
    branch: act.branchOf(work),
    endpoint: act.endpointOf(work),
    tagged: act.tagsOf(work),
    mayReplace: act.mayReplace(work) || random.chance(0.1),
    paths: random.chance(0.3) ? random.pick(SCOPES) : undefined,
    parent: { key: work.key, claimToken: tokenFor(world, work) },
  });
}

export function amend(world, work, wanted) {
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

export async function claimNext(world) {
  const claim_token = claimToken(world.nextNumber());
  const answer = await world.call(world.random.pick(AGENTS), "claimNext", { claim_token });
  if (answer?.decision !== "ACCEPT") return;
  act.memoryOf(world, answer.key).tokens.push(claim_token);
  world.oracle.reach("claim next");
}

/** An approval that must not count, or one that was given before. */
export function approveAmiss(world, work) {
  const { random } = world;
  const { key, packet } = work;
  const approval = random.pick(act.memoryOf(world, key).approvals);
  if (approval && random.chance(0.5)) return world.call("owner", "approve", { key, approval });
  const [stage] = recordOf(world, work).stages ?? [];
  const params = { ...stage?.pins, packet_sha256: packet.sha256 };
  const [signer, wrong] = random.pick([
    [NOT_THE_OWNER, {}],
    [PASSKEY_AT_ANOTHER_PAGE, {}],
    [SIGNERS[random.pick(AGENTS)], {}],
    [SIGNERS.owner, { [random.pick(["commit", "expected_old", "branch", "packet_sha256"])]: "other" }],
    [SIGNERS.owner, { [random.pick(["expected_old", "branch", "packet_sha256"])]: undefined }],
  ]);
  const terms = JSON.parse(
    JSON.stringify({ action: stage?.action ?? "push", params: { ...params, ...wrong } }),
  );
  return act.approve(world, work, signer, terms);
}

export function report(world, work) {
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

export async function recover(world, { key }) {
  const step = (await world.call("owner", "previewRecovery", { key }))?.step ?? "redeliver";
  await world.call(anyoneOr(world, "owner"), "recover", { key, step });
}

/** The operator says only what is so. Only of a push may that be out of date by the time it arrives. */
export function reconcile(world, { key, open }) {
  const isAbsent = open?.pins.commit && !world.oracle.hasLanded(key, open.action, open.pins);
  return world.call(anyoneOr(world, "owner"), "reconcile", {
    key,
    finding: isAbsent && world.random.chance(0.5) ? "not_executed" : undefined,
  });
}

export function moveClock(world) {
  const { random } = world;
  const most = Number(random.weighted({ [MINUTE]: 80, [20 * MINUTE]: 16, [2 * HOUR]: 3.6, [3 * DAY]: 0.2 }));
  world.moveClock(random.between(SECOND, most));
}
