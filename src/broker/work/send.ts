import type { InputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { readPacket } from "../../checker/read.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { fileBlob } from "../../decide/core/operation.ts";
import { amend } from "../../decide/work/amend.ts";
import { type Consignment, deliver } from "../../decide/work/deliver.ts";
import { checkNewPacket, readExtension } from "../../decide/work/new-packet.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { keySchema } from "../../protocol/scalars.ts";
import { verifierFaults } from "../background/verifiers.ts";
import { factsOf, inSlices, loadHandoff, loadSources } from "../commit/facts.ts";
import { decide, digestOf, findVisible, type Request, refuseFor } from "../context.ts";
import { readAttachments } from "./attachments.ts";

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

  const stored = key === undefined ? undefined : (await findVisible(request, key))?.terms;
  const present = extension.amends === undefined ? undefined : stored;
  if (extension.amends !== undefined && !present) return refuse([unknownOperation(key ?? "that key")]);
  const attachments = readAttachments(request, input.files);
  const files = [
    ...attachments.map(({ path, sha256, bytes }) => ({ path, sha256, bytes })),
    ...(present?.files ?? []),
  ];
  const facts = { ...factsOf(broker, membership), ...(await loadSources(broker, extension)) };
  const checked = await inSlices(checkNewPacket(facts, { packet, extension, files, present: stored }));
  if ("faults" in checked) return refuse(checked.faults);
  const { examined, terms, addresses } = checked;
  const unverifiable = verifierFaults(broker.home.settings, terms.expected, terms.effects.length > 0);
  if (unverifiable.length > 0) return refuse(unverifiable);

  const { handoff } = examined;
  const [parent] = facts.ancestors;
  const consignment: Consignment & { key: string } = {
    key: handoff.idempotency_key,
    caller,
    handoff,
    terms,
    traceparent: extension.traceparent,
    restoredAt: extension.restored_at,
    addresses,
    sentByAgent: !membership.registry.agents.get(handoff.from)?.isHuman,
    packet: Buffer.from(canonical(packet)),
    blobs: attachments
      .filter(({ sha256 }) => terms.files.some((file) => file.sha256 === sha256))
      .map(({ sha256, content }) => [fileBlob(sha256), content]),
    parent: parent && {
      packetSha256: parent.terms.packetSha256,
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
