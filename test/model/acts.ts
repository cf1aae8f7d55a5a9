import { statementText } from "../../src/api/endpoint.ts";
import { MAY_REPLACE } from "../../src/api/push-powers.ts";
import { resultOf } from "../../src/api/result.ts";
import { termsToSign } from "../../src/api/routine.ts";
import { composeHandoff, filesOf, plannedPush } from "../../src/client/compose.ts";
import { encodeFiles } from "../../src/client/send.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { approvalText, signApproval, signHandoff } from "../../src/protocol/signatures.ts";
import { DAY, formatTime } from "../../src/protocol/time.ts";
import { claimGateway } from "../../src/server/git/access.ts";
import { BROKER, bearerDigest, claimToken, isGenuine, prose, registryFor } from "./cast.ts";
import { RESULT_FILE } from "./story.ts";
import { packFor } from "./target.ts";
import { isTicketless, pushWithNoTicket } from "./ticketless.ts";

export const branchOf = ({ packet }) => packet.handoff.planned_actions[0].params?.branch;

export const endpointOf = ({ packet }) => packet.handoff.planned_actions[0].params?.endpoint;

export const tagsOf = ({ packet }) => packet.handoff.planned_actions[0].params?.tags;

export const mayReplace = ({ packet }) => packet.handoff.planned_actions[0].params?.rewrite;

export const pushesOf = ({ packet }) =>
  packet.handoff.planned_actions.filter(({ tool }) => tool === "git_push").map(({ name }) => name);

export function memoryOf(world, key) {
  if (!world.memory.has(key)) world.memory.set(key, { tokens: [], commits: [], amounts: [], approvals: [] });
  return world.memory.get(key);
}

/** What a signature must name once the ledger has been restored, as the broker gives it. */
export async function restoreMark(world, caller, key) {
  return world.oracle.era > 0 ? (await world.call(caller, "prepare", { key }))?.restored_at : undefined;
}

async function deliver(world, handoff, { files, claim_token }) {
  const { oracle } = world;
  handoff.waybill.restored_at = await restoreMark(world, handoff.from, handoff.idempotency_key);
  const [text, signer] = [canonical(handoff), world.signer(handoff.from)];
  const request = { packet: canonical(signHandoff(handoff, signer)), files };
  const sha256 = crypto.sha256(text);
  const packet = { handoff: JSON.parse(text), sha256, kid: signer.kid, era: oracle.era, request };
  oracle.packets.set(sha256, packet);
  const answer = await world.call(handoff.from, "send", { ...request, claim_token });
  return answer?.decision === "RECORDED" ? packet : undefined;
}

/** Gives the packet, if it was taken. */
export function send(world, from, { branch, endpoint, tagged, mayReplace, ...terms }) {
  const id = `h-${world.nextNumber()}`;
  const actions = endpoint && [{ name: "refund", tool: "http_request", params: { endpoint } }];
  const assignment = {
    purpose: prose("the purpose"),
    actions,
    tags: tagged && [{ remote: "origin", glob: tagged }],
    ...terms,
  };
  const pushParams = branch && { remote: "origin", branch, ...(mayReplace && MAY_REPLACE) };
  const stamp = { id, traceId: `trace-${id}`, issuedAt: Date.now(), pushParams };
  const parent = world.oracle.works.get(terms.parent?.key)?.packet.handoff;
  return deliver(world, composeHandoff(from, assignment, stamp, { budget: {} }, parent), {
    files: encodeFiles(filesOf(assignment)),
    claim_token: terms.parent?.claimToken,
  });
}

export function amend(world, work, { paths, pushes, lifetime, after, parentToken }) {
  if (isTicketless(work)) return undefined;
  const next = structuredClone(work.packet.handoff);
  next.waybill.amends = work.packet.sha256;
  if (paths) next.scope.owned_paths = paths;
  if (lifetime) next.acceptance.expires_at = formatTime(Math.max(Date.now(), world.oracle.time) + lifetime);
  if (after) next.depends_on = after.length > 0 ? after : undefined;
  if (pushes && branchOf(work)) {
    const { params } = next.planned_actions[0];
    next.planned_actions = Array.from({ length: pushes }, (_, index) => plannedPush(index + 1, params));
    next.waybill.optional_actions = next.planned_actions.slice(1).map(({ name }) => name);
  }
  return deliver(world, next, { claim_token: parentToken });
}

/** As the client does, it saves the token before it asks. */
export async function claim(world, work, { token = claimToken(world.nextNumber()), takeover } = {}) {
  const { key } = work;
  memoryOf(world, key).tokens.push(token);
  const answer = await world.call(work.packet.handoff.to, "claim", { key, claim_token: token, takeover });
  return answer?.decision === "ACCEPT" ? token : undefined;
}

/** What the git endpoint does with a push. One that is forced says which tip its agent has `seen`. */
export function push(world, work, token, commit, { reviewSecrets, seen } = {}) {
  const branch = branchOf(work) ?? "agent/one";
  if (seen === undefined) memoryOf(world, work.key).commits.push(commit);
  if (isTicketless(work))
    return pushWithNoTicket(world, world.oracle.grants.get(work.sponsor), branch, commit, {
      reviewSecrets,
      seen,
    });
  return pushRef(world, work, token, { branch, commit, seen }, reviewSecrets ? ["review-secrets"] : []);
}

export const tag = (world, work, token, name, commit) =>
  pushRef(world, work, token, { tag: name, object: world.target.commit(commit, "the tag") }, []);

function pushRef(world, { key }, token, ref, options) {
  const content = { options, pack: packFor(world.oracle, crypto.sha256(token)) };
  return world.request("push", { key, commit: ref.object ?? ref.commit }, async (broker) => {
    const gateway = await claimGateway(broker, key, "origin", crypto.sha256(token));
    const answer = await gateway?.decideRef(ref, content);
    return answer && { ...answer, result: resultOf(answer) };
  });
}

export function refund(world, { key, packet }, token, amount) {
  memoryOf(world, key).amounts.push(amount);
  world.oracle.refunds.add(`${key} ${amount} ${crypto.sha256(token)}`);
  const input = { key, claim_token: token, action: "refund", params: { amount } };
  return world.call(packet.handoff.to, "propose", input);
}

export function approve(world, { key, packet }, signer, terms, { lifetime = 30 * DAY, reviewed } = {}) {
  // No two are alike, so the oracle can tell them apart by signature.
  const expires_at = formatTime(Date.now() + lifetime + world.nextNumber());
  const unsigned = { ...terms, expires_at, approver: signer.agent, kid: signer.kid };
  const approval = signer.assert
    ? { ...unsigned, ...signer.assert(approvalText(unsigned, packet.handoff)) }
    : signApproval(unsigned, packet.handoff, signer);
  world.oracle.approvals.set(approval.sig, {
    key,
    approval,
    isForged: !isGenuine(signer),
    era: world.oracle.era,
  });
  memoryOf(world, key).approvals.push(approval);
  return world.call(signer.agent, "approve", { key, approval, reviewed });
}

export async function approveUpFront(world, work, signer, action = "push", further = {}) {
  const branch = branchOf(work);
  const params = {
    remote: "origin",
    branch,
    expected_old: world.target.tip(branch),
    packet_sha256: work.packet.sha256,
    ...further,
  };
  const restoredAt = await restoreMark(world, signer.agent, work.key);
  if (restoredAt) params.restored_at = restoredAt;
  return approve(world, work, signer, { action, params });
}

export async function reviewAndApprove(world, work, signer, { lifetime, overrides, routine } = {}) {
  const review = await world.call(signer.agent, "review", { key: work.key });
  if (review?.decision !== "REVIEW") return;
  for (const terms of termsToSign(review, { overrideSecrets: overrides, routine }, Date.now()))
    await approve(world, work, signer, terms, { lifetime, reviewed: true });
}

export function complete(world, { key, packet }, token, { noChange, content } = {}) {
  const files =
    content === undefined ? undefined : encodeFiles([{ path: RESULT_FILE, content: Buffer.from(content) }]);
  return world.call(packet.handoff.to, "complete", { key, claim_token: token, no_change: noChange, files });
}

/** A request that changes rights, with its sender's proof. */
export function signedCall(world, caller, name, input) {
  const { registryVersion } = world.oracle;
  const { kid, sign } = world.signer(caller);
  const sig = sign(statementText(BROKER, name, input, registryVersion));
  return world.call(caller, name, { ...input, proof: { kid, registry_version: registryVersion, sig } });
}

export function applyRules(world, rules) {
  const { oracle } = world;
  const { text, members } = registryFor({ ...rules, reviewerKey: oracle.rules.reviewerKey });
  const returning = members.filter((name) => oracle.rules.revoked.includes(name));
  const tokens = returning.map((name) => [name, bearerDigest(name, oracle.nextBearer)]);
  return signedCall(world, "owner", "applyRegistry", { registry: text, tokens });
}

export async function endPause(world, agent) {
  const { pauses } = (await world.call("owner", "whoami", {})) ?? {};
  const hold = pauses?.find((each) => each.agent === agent)?.id ?? null;
  return signedCall(world, "owner", "resume", { agent, hold, registry_confirmed: false });
}

export async function resume(world) {
  const hold = (await world.call("owner", "whoami", {}))?.hold ?? null;
  return signedCall(world, "owner", "resume", { hold, registry_confirmed: true });
}
