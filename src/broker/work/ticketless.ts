// Gathers what the rules need to begin a handoff with no ticket, and signs it.
import { typeGranted } from "../../api/effects.ts";
import type { Link, RefusalAnswer } from "../../api/views.ts";
import { readPacket } from "../../checker/read.ts";
import { type Inspection, lineOf } from "../../decide/commit/facts.ts";
import { ticketlessFault } from "../../decide/commit/grants.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { fileBlob } from "../../decide/core/operation.ts";
import { type Grant, ofAgent } from "../../decide/core/records.ts";
import {
  type Beginning,
  begin,
  chooseGrant,
  composeTicketless,
  isContinued,
  type Outline,
} from "../../decide/work/begin.ts";
import { checkNewPacket, readExtension } from "../../decide/work/new-packet.ts";
import { canonical } from "../../protocol/canonical.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { signHandoff } from "../../protocol/signatures.ts";
import { factsOf, grantsIn, inSlices } from "../commit/facts.ts";
import { decide, type Request, refuseFor } from "../context.ts";

/** A first effect, as far as its handoff depends on it. */
export type Opening = Pick<Outline, "action" | "type" | "target" | "purpose"> &
  /** For a one-off effect, whose content tells its handoff from others. */
  Pick<Inspection, "contentSha256" | "values">;

/**
 * The grants under which this caller may use a remote with no ticket. With no remote, those of every kind and place,
 * for a one-off effect. A run token has only its own.
 */
export async function ticketlessGrants(request: Request, remote?: string): Promise<Grant[] | Reason> {
  const { broker, caller, membership } = request;
  const found = caller.run
    ? [await broker.ledger.get("grant", caller.run.grant)]
    : await grantsIn(broker, INDEX.ticketlessGrantsOf(caller.name, broker.ledger.now()));
  const facts = factsOf(broker, membership);
  // A tool may have a remote's name.
  const opens = ({ signed }: Grant) =>
    remote === undefined || (signed.remote === remote && !facts.kinds.get(typeGranted(signed))?.oneOff);
  const grants = found.flatMap((grant) => (grant && opens(grant) ? [grant] : []));
  const faults = grants.map((grant) => ticketlessFault(facts, grant.signed.id, grant));
  const standing = grants.filter((_, index) => !faults[index]);
  if (standing.length > 0) return standing;
  const whose = caller.run ? "this run token" : caller.name;
  return (
    faults[0] ??
    reason(
      "ticket_required",
      `no grant in force lets ${whose} ${remote ? `use ${remote}` : "work"} with no ticket`,
    )
  );
}

/**
 * The key of the handoff that an effect on this target belongs to. The first one begins it, and is given `merged` if
 * the work before it on that target ended in a merge.
 */
export async function handoffFor(
  request: Request,
  grants: readonly Grant[],
  opening: Opening,
): Promise<{ key: string; merged?: Link | undefined } | RefusalAnswer> {
  const { broker, caller, membership } = request;
  const { ledger, crypto, handoffSigner } = broker;
  const refuse = (...faults: Reason[]) => refuseFor(request, "send", undefined, faults);
  const facts = factsOf(broker, membership);
  // The answer to a request that was lost stands, though it has taken its grant's last use.
  const begun = caller.requestId && (await ledger.get("request", caller.requestId))?.key;
  if (begun) return { key: begun };
  const grant = chooseGrant(facts, grants, opening);
  if ("code" in grant) return refuse(grant);
  const isOneOff = facts.kinds.get(opening.type)?.oneOff && true;
  const line = (isOneOff && opening.contentSha256) || lineOf(facts, opening.type, opening.target);
  const known = (await ledger.get("line", ofAgent(caller.name, line)))?.handoff;
  const latest = known === undefined ? undefined : await ledger.get("operation", known);
  const ofLatest = grants.find(({ signed }) => signed.id === latest?.terms?.grant);
  const merged = latest?.followed?.end === "merged" ? latest.followed.link : undefined;
  if (isContinued(latest, { grant: grant.signed.id, ofLatest }, facts.now)) return { key: latest.key };

  const content = Buffer.from(canonical(grant.signed));
  const file = { path: "grant.json", sha256: crypto.sha256(content), bytes: content.length };
  // Keyed by a secret, so that no name gives the target away and nobody can take it first.
  const digestFor = (use: string) =>
    crypto.sha256(handoffSigner.sign(canonical([use, caller.name, line, known ?? null, facts.now])));
  const hex = digestFor("names");
  const names = { key: `w-${hex.slice(0, 12)}`, id: `h-${hex.slice(12, 28)}`, traceId: hex.slice(32) };
  const handoff = composeTicketless(facts, grant.signed, { ...opening, ...names, file });
  const text = canonical(signHandoff(handoff, handoffSigner));
  const read = readPacket(text);
  if ("fault" in read) return refuse(read.fault);
  const extension = readExtension(handoff.waybill);
  if ("fault" in extension) return refuse(extension.fault);
  const checked = await inSlices(
    checkNewPacket(
      { ...facts, grant, ancestors: [] },
      {
        ...read,
        extension,
        files: [file],
        present: undefined,
        ticketless: { publicKey: handoffSigner.publicKey, isOneOff },
      },
    ),
  );
  if ("faults" in checked) return refuse(...checked.faults);
  const beginning: Beginning & { key: string } = {
    ...checked,
    key: names.key,
    caller,
    handoff: checked.examined.handoff,
    line,
    tokenSha256: digestFor("claim"),
    packet: Buffer.from(text),
    blobs: [[fileBlob(file.sha256), content]],
    sentByAgent: false,
    restoredAt: facts.restoredAt,
    traceparent: undefined,
    parent: undefined,
  };
  const answer = await decide(broker, begin, beginning);
  return "decision" in answer ? answer : { ...answer, merged };
}
