import { type Authority, LANDINGS_A_PAGE, type Landing } from "../../../api/away.ts";
import type { ConsoleInput, ConsoleOutput } from "../../../api/console.ts";
import { markSeen, seenCursor } from "../../../decide/admin/seen.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { factsOf } from "../../commit/facts.ts";
import type { Broker, Request } from "../../context.ts";
import { grantViewOf } from "../../work/grants.ts";
import { type EffectReceipt, effectOf } from "./reviews.ts";
import { authorisationOf, receiptAt, UnreviewedLandings } from "./unreviewed.ts";

async function seenBy({ broker, caller, membership }: Request): Promise<number> {
  if (!caller.isHuman)
    throw new WaybillError("not_permitted", "only a person has a list of what landed unreviewed");
  return (await broker.ledger.get("cursor", seenCursor(caller.name, membership)))?.seq ?? 0;
}

/** What landed with no review since each person last marked it as seen. */
export class Away {
  readonly #landings: UnreviewedLandings;

  constructor({ ledger }: Broker) {
    this.#landings = new UnreviewedLandings(ledger);
  }

  async count(request: Request): Promise<ConsoleOutput<"unseenCount">> {
    return { count: (await this.#landings.after(await seenBy(request), 0)).count };
  }

  async list(request: Request, { after = 0 }: ConsoleInput<"unseen">): Promise<ConsoleOutput<"unseen">> {
    const { ledger } = request.broker;
    const seen = await seenBy(request);
    const page = await this.#landings.after(Math.max(seen, after), LANDINGS_A_PAGE);
    const landings: Landing[] = [];
    for (const seq of page.first) {
      const receipt = await receiptAt(ledger, seq);
      if (!receipt) throw new WaybillError("ledger_corrupt", `the ledger has lost receipt ${seq}`);
      landings.push(await landingOf(request, receipt, this.#landings));
    }
    return {
      landings,
      count: after > seen ? (await this.count(request)).count : page.count,
      as_of: page.asOf,
      next: page.count > landings.length ? page.first.at(-1) : undefined,
      seen_until: (await receiptAt(ledger, seen))?.time,
    };
  }

  /** The mark never passes a landing that the caller does not name, such as one that came after their page was drawn. */
  async markSeen(
    request: Request,
    { receipts }: ConsoleInput<"markSeen">,
  ): Promise<ConsoleOutput<"markSeen">> {
    const { first } = await this.#landings.after(await seenBy(request), LANDINGS_A_PAGE);
    const unshown = first.findIndex((seq) => !receipts.includes(seq));
    const through = (unshown < 0 ? first : first.slice(0, unshown)).at(-1) ?? 0;
    const { broker, caller, membership } = request;
    return broker.ledger.submit(markSeen, { caller, cursor: seenCursor(caller.name, membership), through });
  }
}

const asCount = (value: unknown) => (typeof value === "number" ? value : undefined);

async function landingOf(
  request: Request,
  receipt: EffectReceipt,
  all: UnreviewedLandings,
): Promise<Landing> {
  const { seq, time, handoff, observed, link } = receipt;
  const { action, type, pins } = effectOf(receipt);
  const commits = asCount(observed?.commits);
  const lines = { added: asCount(observed?.lines_added), deleted: asCount(observed?.lines_deleted) };
  return {
    receipt: seq,
    time,
    key: handoff?.idempotency_key ?? "",
    agent: handoff?.to ?? "",
    effect: { action, type, pins },
    size: commits === undefined ? undefined : { commits, ...lines },
    link,
    authority: await authorityOf(request, receipt, all),
  };
}

async function authorityOf(
  request: Request,
  landing: EffectReceipt,
  all: UnreviewedLandings,
): Promise<Authority> {
  const { ledger } = request.broker;
  const given = await authorisationOf(ledger, landing);
  if (!given) return { by: "unknown" };
  // Work that was begun under a grant names it even where an approval is what let the effect land.
  const approvers = given.approvals?.map(({ approver }) => approver) ?? [];
  const people = (await all.ofPeople(landing, given.approvals ?? [])).map(({ approver }) => approver);
  if (people.length > 0) return { by: "advance_approval", approvers: people };
  if (approvers.length > 0) return { by: "agent_approval", approvers };
  if (typeof given.grant !== "string") return { by: "policy" };
  const grant = await ledger.get("grant", given.grant);
  return {
    by: "grant",
    id: given.grant,
    signer: given.granted_by ?? grant?.signed.approver ?? "somebody",
    grant: grant && grantViewOf(factsOf(request.broker, request.membership), grant),
  };
}
