import { randomBytes } from "node:crypto";
import { leftOut, lfsAndSubmodules, MAY_REPLACE, pushPowersOf } from "../api/push-powers.ts";
import type { Answer, Pins } from "../api/views.ts";
import { MERGED } from "../api/vocabulary.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import type { Handoff, Packet, Params } from "../protocol/packet.ts";
import { signHandoff } from "../protocol/signatures.ts";
import { parseTime } from "../protocol/time.ts";
import { isObject } from "../protocol/values.ts";
import { signedApproval } from "./approve.ts";
import type { Client } from "./client.ts";
import {
  type Assignment,
  type Attachment,
  composeHandoff,
  extensionOf,
  filesOf,
  type HandoffDraft,
  type HandoffStamp,
  OPENED,
  pullRequestOf,
  pushesOf,
  pushParamsOf,
} from "./compose.ts";
import { inDelegatingSpan } from "./tracing.ts";

/** A request is one string, which has room for this much in base64 beside its packet. */
const MAX_FILE_BYTES = 380 * 1024 * 1024;

const NO_REPLACING = { rewrite: undefined, delete: undefined };

export function encodeFiles(files: readonly Attachment[]): { path: string; base64: string }[] {
  if (files.reduce((sum, { content }) => sum + content.length, 0) > MAX_FILE_BYTES) {
    const limits = `${MAX_FILE_BYTES} bytes for any request, and the broker's own is limits.attachment_bytes`;
    throw new WaybillError("request_too_large", `the files are over the limit of ${limits}`);
  }
  return files.map(({ path, content }) => ({ path, base64: Buffer.from(content).toString("base64") }));
}

export const handoffIn = (packet: string | undefined) =>
  packet === undefined ? undefined : (parseJson(packet) as Packet).handoff;

export interface SendOptions {
  /** Approves the first push up front: the first in scope on the branch's present tip lands with no review. */
  approve?: boolean | undefined;
}

/** Builds, signs and delivers a packet. Sending the same assignment again changes nothing. */
export async function sendHandoff(
  client: Client,
  assignment: Assignment,
  { approve }: SendOptions = {},
): Promise<Answer> {
  const { key, to, push, base, inputs = [], parent } = assignment;
  if (
    !push &&
    (approve ||
      base !== undefined ||
      inputs.length > 0 ||
      assignment.pushes !== undefined ||
      assignment.pullRequest)
  ) {
    throw new WaybillError(
      "bad_option",
      "a base, inputs, a number of pushes, a pull request and an approval all need a push to apply to",
    );
  }
  if ((assignment.expect === OPENED || assignment.expect === MERGED) && !assignment.pullRequest)
    throw new WaybillError("bad_option", `--expect ${assignment.expect} goes with --pr`);
  if (approve && !assignment.paths)
    throw new WaybillError("bad_option", "a push that nobody will review needs its paths named");
  const draft = await client.call("prepare", {
    key,
    to,
    parent: parent?.key,
    push:
      push && !parent && !assignment.grant
        ? { ...push, base, inputs, pull_request: assignment.pullRequest }
        : undefined,
    submodules: assignment.submodules !== false,
    approving: approve,
    effect_types: assignment.actions?.map(({ tool }) => tool),
  });
  if (draft.decision === "REJECT") return draft;

  const earlier = handoffIn(draft.existing);
  const isRepeat =
    earlier &&
    canonical(earlier) === canonical(compose(client, assignment, draft, stampOf(earlier, assignment)));
  const { handoff, answer } = isRepeat
    ? { handoff: earlier, answer: { decision: "UNCHANGED", key, handoff_id: earlier.id } as const }
    : await deliver(client, assignment, draft);
  const [first] = pushesOf(handoff);
  if (!approve || !first || !push || answer.decision === "REJECT") return answer;

  const ofPacket = {
    packet_sha256: builtinCrypto.sha256(canonical(handoff)),
    ...(draft.restored_at && { restored_at: draft.restored_at }),
  };
  const approvals: { action: string; params: Pins }[] = [
    { action: first.name, params: { ...push, expected_old: draft.push?.tip ?? "new", ...ofPacket } },
  ];
  if (assignment.pullRequest)
    approvals.push({
      action: "pull-request",
      params: { ...push, base: String(first.params?.base), ...ofPacket },
    });
  for (const terms of approvals) {
    const approval = await signedApproval(client, handoff, {
      ...terms,
      expires_at: handoff.acceptance.expires_at,
    });
    const approved = await client.call("approve", { key, approval });
    if (approved.decision !== "REJECT") continue;
    // A refusal means that nothing of the request stays, so the handoff that it made goes too.
    if (!isRepeat) await client.call("cancel", { key, reason: "its approval was refused" });
    return approved;
  }
  return answer;
}

function compose(client: Client, assignment: Assignment, draft: HandoffDraft, stamp: HandoffStamp): Handoff {
  return composeHandoff(client.identity.name, assignment, stamp, draft, handoffIn(draft.parent));
}

/** The parts of an earlier packet that a repeat of its assignment would not reproduce. */
function stampOf(earlier: Handoff, assignment: Assignment): HandoffStamp {
  const { push, base, inputs = [], rewrite } = assignment;
  const { issued_at, restored_at: restoredAt, traceparent } = extensionOf(earlier);
  const params = pushesOf(earlier)[0]?.params;
  const pinned = isObject(params?.inputs) ? Object.keys(params.inputs) : [];
  const isSameInputs =
    extensionOf(earlier).parent !== undefined ||
    canonical(pinned.toSorted()) === canonical(inputs.toSorted());
  const pushParams = push && {
    ...push,
    ...pushPowersOf(params ?? {}),
    ...(rewrite === false && NO_REPLACING),
    ...leftOut(assignment),
    base: base ?? params?.base,
    inputs: isSameInputs ? params?.inputs : {},
  };
  return {
    id: earlier.id,
    traceId: earlier.trace_id,
    issuedAt: parseTime(issued_at) ?? 0,
    restoredAt,
    traceparent,
    pushParams,
    isPushed: extensionOf(earlier).optional_actions?.includes("push"),
    isOpeningOnly: pullRequestOf(earlier) && !extensionOf(earlier).on_request,
  };
}

/** Work that is passed on pushes exactly where its parent may. */
function pushParamsFor(assignment: Assignment, draft: HandoffDraft): Params | undefined {
  const { push, grant, rewrite } = assignment;
  if (!push) return undefined;
  const givenUp = { ...(rewrite === false && NO_REPLACING), ...leftOut(assignment) };
  if (grant) return { ...push, base: grant.base, ...pushPowersOf(grant), ...givenUp };
  const inherited = pushesOf(handoffIn(draft.parent)).find(
    ({ params }) => params?.remote === push.remote && params.branch === push.branch,
  );
  const powers = { ...MAY_REPLACE, ...lfsAndSubmodules(assignment, draft.submodules) };
  return { ...(inherited?.params ?? { ...pushParamsOf(push, draft.push), ...powers }), ...givenUp };
}

async function deliver(
  client: Client,
  assignment: Assignment,
  draft: HandoffDraft,
): Promise<{ handoff: Handoff; answer: Answer }> {
  const signer = await client.signer();
  const id = `h-${randomBytes(8).toString("hex")}`;
  return inDelegatingSpan(client, { key: assignment.key, handoffId: id }, async (origin) => {
    const traceId = origin.traceId ?? handoffIn(draft.parent)?.trace_id ?? randomBytes(16).toString("hex");
    const stamp = {
      id,
      traceId,
      issuedAt: Date.now(),
      restoredAt: draft.restored_at,
      traceparent: origin.traceparent,
      pushParams: pushParamsFor(assignment, draft),
      isPushed: draft.push?.is_pushed,
    };
    const handoff = compose(client, assignment, draft, stamp);
    const packet = canonical(signHandoff(handoff, signer));
    const files = encodeFiles(filesOf(assignment));
    return {
      handoff,
      answer: await client.call("send", { packet, files, claim_token: assignment.parent?.claimToken }),
    };
  });
}
