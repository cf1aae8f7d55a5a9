import { GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import type { InputOf } from "../../api/endpoints.ts";
import type { Answer, StoredFile } from "../../api/views.ts";
import { isPlainlyOutside } from "../../checker/artifacts.ts";
import { evidencePath } from "../../checker/evidence.ts";
import { type Examined, reasonsIn } from "../../checker/examine.ts";
import { readPacket } from "../../checker/read.ts";
import { isPushTo } from "../../connectors/git/connector.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { fileBlob, type Terms } from "../../decide/core/operation.ts";
import { amend } from "../../decide/work/amend.ts";
import { type Consignment, deliver } from "../../decide/work/deliver.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { type Extension, extensionSchema } from "../../protocol/extension.ts";
import type { Handoff } from "../../protocol/packet.ts";
import type { LifecycleLimits, Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { keySchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import { parseTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { verifierFaults } from "../background/verifiers.ts";
import { addressOf, examineAtBroker, isMediated, lineageOf, loadHandoff } from "../commit/facts.ts";
import { ownedPathFaults } from "../commit/path-checks.ts";
import { type Broker, decide, digestOf, findVisible, type Request, refuseFor } from "../context.ts";
import { readAttachments } from "./attachments.ts";

const SUMMARY_LENGTH = 120;
const MAX_LIST = 1000;

/** Checks a signed packet and stores it, as new work or as new terms for work under way. */
export async function send(request: Request, input: InputOf<"send">): Promise<Answer> {
  const { broker, caller, membership } = request;
  const read = readPacket(input.packet);
  if ("fault" in read) return refuseFor(request, "send", undefined, [read.fault]);
  const { packet } = read;
  const key = keySchema.safeParse(packet.handoff.idempotency_key).data;
  const refuse = (reasons: Reason[]) => refuseFor(request, "send", key, reasons);
  const extension = readExtension(packet.handoff.waybill);
  if ("fault" in extension) return refuse([extension.fault]);

  const present =
    extension.amends !== undefined && key !== undefined
      ? (await findVisible(request, key))?.terms
      : undefined;
  if (extension.amends !== undefined && !present) return refuse([unknownOperation(key ?? "that key")]);
  const attachments = readAttachments(request, input.files);
  const files = [
    ...attachments.map(({ path, sha256, bytes }) => ({ path, sha256, bytes })),
    ...(present?.files ?? []),
  ];
  const examined = examineAtBroker(broker, membership, packet, files);
  const found = reasonsIn(examined.findings);
  if (!examined.handoff || found.length > 0) return refuse(found);

  const { handoff } = examined;
  const lineage = await lineageOf(broker, membership, examined, extension.parent);
  const terms = {
    ...termsOf(broker, examined, extension, files),
    sponsor: lineage.sponsor,
    root: present ? present.root : lineage.ancestors.at(-1)?.key,
  };
  const faults = [
    ...sizeFaults(handoff),
    ...lineage.faults,
    ...planFaults(broker, handoff, terms, lineage.policies),
  ];
  if (faults.length === 0) faults.push(...(await ownedPathFaults(broker, examined, terms)));
  if (faults.length > 0) return refuse(faults);

  const consignment: Consignment & { key: string } = {
    key: handoff.idempotency_key,
    caller,
    handoff,
    terms,
    traceparent: extension.traceparent,
    restoredAt: extension.restored_at,
    addresses: Object.fromEntries(
      (handoff.planned_actions ?? []).flatMap(({ name, tool, params }) => {
        const address = addressOf(broker, tool, params ?? {});
        return address === undefined ? [] : [[name, address]];
      }),
    ),
    sentByAgent: !membership.registry.agents.get(handoff.from)?.isHuman,
    packet: Buffer.from(canonical(packet)),
    blobs: attachments
      .filter(({ sha256 }) => terms.files.some((file) => file.sha256 === sha256))
      .map(({ sha256, content }) => [fileBlob(sha256), content]),
    parent: lineage.ancestors[0] && {
      packetSha256: lineage.ancestors[0].packetSha256,
      tokenSha256: digestOf(broker, input.claim_token),
    },
  };
  if (!present || extension.amends === undefined) return decide(broker, deliver, consignment);
  return decide(broker, amend, {
    ...consignment,
    amends: extension.amends,
    present: {
      handoff: await loadHandoff(broker, present),
      packetSha256: present.packetSha256,
    },
    exclusivePaths: examined.policy.exclusivePaths,
  });
}

function readExtension(value: unknown): Extension | { fault: Reason } {
  try {
    return parseWith(
      extensionSchema,
      value ?? {},
      (fault) => new WaybillError("malformed", `waybill.${fault}`),
    );
  } catch (error) {
    if (error instanceof WaybillError) return { fault: reason("malformed", error.message, "waybill") };
    throw error;
  }
}

/** A handoff's own limits stand in place of its receiver's. */
export function lifecycleLimits(
  { lifecycleLimits: usual }: Policy,
  own: LifecycleLimits | undefined,
): LifecycleLimits {
  const limit = (name: keyof LifecycleLimits) => own?.[name] ?? usual[name] ?? undefined;
  return {
    ack_seconds: limit("ack_seconds"),
    evidence_seconds: limit("evidence_seconds"),
    verify_seconds: limit("verify_seconds"),
  };
}

function termsOf(broker: Broker, examined: Examined, extension: Extension, files: StoredFile[]): Terms {
  const { handoff, policy, packetSha256 } = examined;
  const mediated = (handoff.planned_actions ?? []).filter(isMediated(broker));
  const arenas = distinct(
    mediated.flatMap(({ tool, params }) => broker.connectors.get(tool)?.arena?.(params ?? {}) ?? []),
  );
  const cited = (handoff.acceptance.evidence ?? []).flatMap(({ ref }) =>
    typeof ref === "string" ? [evidencePath(ref)] : [],
  );
  const named = distinct([...handoff.inputs.artifact_refs.map(({ path }) => path), ...cited]);
  return {
    id: handoff.id,
    traceId: handoff.trace_id,
    packetSha256,
    summary: (handoff.purpose.split("\n", 1)[0] ?? "").slice(0, SUMMARY_LENGTH).toWellFormed(),
    // A file that the sender did not sign for is no part of the handoff.
    files: named.flatMap((wanted) => files.find(({ path }) => path === wanted) ?? []),
    effects: mediated.map(({ name, tool }) => ({
      action: name,
      type: tool,
      optional: extension.optional_actions?.includes(name) ?? false,
      automatic: broker.connectors.get(tool)?.follows === undefined ? undefined : true,
    })),
    expected: extension.expect ?? (mediated.length > 0 ? "effects" : "review"),
    expiresAt: Math.ceil(parseTime(handoff.acceptance.expires_at) ?? 0),
    limits: lifecycleLimits(policy, extension.limits),
    dependsOn: distinct(handoff.depends_on ?? []),
    ownedPaths: handoff.scope.owned_paths,
    arenas: arenas.length > 0 ? arenas : [`to:${handoff.to}`],
    parent: extension.parent,
    grant: extension.grant,
    onFailure: handoff.on_failure,
    budgetUsd: Math.min(Number(handoff.authority.budget.usd), Number.MAX_SAFE_INTEGER),
  };
}

/** Ids go into every receipt and lists into every decision, so a broker bounds what the format does not. */
function sizeFaults(handoff: Handoff): Reason[] {
  const { id, trace_id, idempotency_key, depends_on, planned_actions, scope, authority } = handoff;
  const ids = [
    id,
    trace_id,
    idempotency_key,
    ...(depends_on ?? []),
    ...(planned_actions ?? []).map(({ name }) => name),
  ];
  const lists = [depends_on, planned_actions, scope.owned_paths, authority.approvals];
  return [
    ids.some((each) => !keySchema.safeParse(each).success) &&
      "keys, ids and action names have 1 to 200 characters and no controls",
    lists.some((list) => (list?.length ?? 0) > MAX_LIST) &&
      `a packet lists at most ${MAX_LIST} paths, actions, approvals or dependencies`,
    scope.owned_paths.some((path) => path.length > 1024) && "a path pattern has at most 1024 characters",
  ].flatMap((limit) => (limit ? [reason("limit_exceeded", limit)] : []));
}

function planFaults(broker: Broker, handoff: Handoff, terms: Terms, policies: Policy[]): Reason[] {
  const planned = handoff.planned_actions ?? [];
  const ambiguous = terms.effects.find(
    ({ action }) => planned.filter(({ name }) => name === action).length > 1,
  );
  if (ambiguous)
    return [reason("malformed", `two actions are called ${ambiguous.action}`, "planned_actions")];
  const ofTargets = planned.flatMap(
    ({ tool, params }) => broker.connectors.get(tool)?.targetFaults(params ?? {}, policies) ?? [],
  );
  const unserved = planned.filter(
    ({ tool, params }) =>
      tool === GITHUB_PULL_REQUEST && !planned.some(isPushTo(String(params?.remote), String(params?.branch))),
  );
  if (unserved.length > 0)
    return [reason("effect_params_unplanned", "a pull request must be for a branch that the handoff pushes")];
  return [
    ...ofTargets.slice(0, 1),
    ...expectedFileFaults(terms.expected),
    ...verifierFaults(broker.home.settings, terms.expected, terms.effects.length > 0),
  ];
}

/** Anything that names no verifier is read as a file, and these could never be handed in or found. */
function expectedFileFaults(expected: string): Reason[] {
  const expectation = parseExpectation(expected);
  if (expectation.kind !== "file") return [];
  const isUnfindable = isPlainlyOutside(expectation.path) || /^\.\.\/|^\w+:\/\//.test(expectation.path);
  return isUnfindable ? [reason("verifier_unknown", `${expected} is not a file's relative path`)] : [];
}
