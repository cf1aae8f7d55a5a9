import type { InputOf, OutputOf } from "../api/endpoints.ts";
import { type OperationState, STATES } from "../api/vocabulary.ts";
import { INDEX } from "../decide/indexes.ts";
import { maySee } from "../decide/journal.ts";
import { fileBlob, type Operation } from "../decide/operation.ts";
import { TALLY } from "../decide/records.ts";
import type { TermRange } from "../ledger/terms.ts";
import { WaybillError } from "../protocol/errors.ts";
import { decodeText } from "../protocol/json.ts";
import { formatTime } from "../protocol/time.ts";
import type { IndexEntry } from "../store/types.ts";
import { type Request, requireVisible } from "./context.ts";
import { entriesIn } from "./paging.ts";
import { loadHandoff, packetBytes } from "./recheck.ts";
import { briefOf, viewOf } from "./views.ts";

const DEFAULT_PAGE = 50;
const MAX_RELATIVES = 1000;

async function pageOf(
  { broker }: Request,
  entries: AsyncIterable<IndexEntry>,
  limit: number,
  keep: (operation: Operation) => boolean,
) {
  const taken: IndexEntry[] = [];
  for await (const entry of entries) if (taken.push(entry) > limit) break;
  const page = taken.slice(0, limit);
  const last = taken.length > limit ? page.at(-1) : undefined;
  const operations = await broker.ledger.getMany(
    "operation",
    page.map(({ key }) => key),
  );
  const now = broker.ledger.now();
  return {
    operations: operations.flatMap((operation) =>
      operation && keep(operation) ? [viewOf(operation, now)] : [],
    ),
    next: last && `${last.term}|${last.key}`,
  };
}

export function inbox(
  request: Request,
  { limit = DEFAULT_PAGE }: InputOf<"inbox">,
): Promise<OutputOf<"inbox">> {
  const entries = entriesIn(request.broker.ledger, INDEX.inboxOf(request.caller.name), limit + 1);
  return pageOf(request, entries, limit, ({ to }) => to === request.caller.name);
}

export function queue(
  request: Request,
  { limit = DEFAULT_PAGE }: InputOf<"queue">,
): Promise<OutputOf<"queue">> {
  const entries = entriesIn(request.broker.ledger, [INDEX.toReview], limit + 1);
  return pageOf(
    request,
    entries,
    limit,
    (operation) => maySee(operation, request.caller) && operation.to !== request.caller.name,
  );
}

export async function status(request: Request, input: InputOf<"status">): Promise<OutputOf<"status">> {
  const { broker, caller } = request;
  const { limit = DEFAULT_PAGE, after } = input;
  await broker.catchUp();
  const seesAll = caller.isHuman || caller.isOperator;
  const wanted: OperationState[] = [input.state ?? STATES].flat();
  const party = seesAll ? input.agent : caller.name;
  const ranges = STATES.filter((state) => wanted.includes(state)).map((state) => INDEX.inState(state, party));
  const [, term, key] = /^([^|]*)\|(.*)$/s.exec(after ?? "") ?? [];
  const start = term === undefined || key === undefined ? undefined : { term, key };
  if (after !== undefined && !start)
    throw new WaybillError("request_malformed", "after: expected the next of an earlier page");
  const isOfAgent = ({ from, to }: Operation) =>
    input.agent === undefined || [from, to].includes(input.agent);
  const { hold } = await broker.roster.current();
  return {
    ...(await pageOf(request, entriesIn(broker.ledger, ranges, limit + 1, start), limit, isOfAgent)),
    now: formatTime(broker.ledger.now()),
    counts: seesAll ? ((await broker.ledger.get("tally", TALLY))?.states ?? {}) : undefined,
    hold: hold && { by: hold.by, since: formatTime(hold.since), restored: hold.restored !== undefined },
  };
}

export async function show(request: Request, { key }: InputOf<"show">): Promise<OutputOf<"show">> {
  const { broker, roster } = request;
  const operation = await requireVisible(request, key);
  const { terms } = operation;
  const keysIn = async (range: TermRange) =>
    (await broker.ledger.scan(range, { limit: MAX_RELATIVES })).map((entry) => entry.key);
  const claim = await broker.ledger.get("claim", key);
  const handoff = terms && (await loadHandoff(broker, terms));
  return {
    ...viewOf(operation, broker.ledger.now()),
    brief: terms && handoff && briefOf(operation, terms, handoff, roster.registry.policyFor(operation.to)),
    packet: terms && decodeText(await packetBytes(broker, terms)),
    claim: claim && { state: claim.state ?? "COMPLETED", epoch: claim.epoch ?? 1 },
    handed_in: operation.handedIn ?? [],
    dependants: await keysIn(INDEX.dependantsOf(key)),
    children: await keysIn(INDEX.childrenOf(key)),
  };
}

export async function file(request: Request, { key, sha256 }: InputOf<"file">): Promise<OutputOf<"file">> {
  const { terms, handedIn = [] } = await requireVisible(request, key);
  const isOfOperation = [...(terms?.files ?? []), ...handedIn].some((each) => each.sha256 === sha256);
  const bytes = isOfOperation ? await request.broker.ledger.blob(fileBlob(sha256)) : undefined;
  if (!bytes) throw new WaybillError("not_found", `${key} has no such file`);
  return { base64: Buffer.from(bytes).toString("base64") };
}
