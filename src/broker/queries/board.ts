import { buffer } from "node:stream/consumers";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { ENDED_STATES, type OperationState, STATES, TROUBLED_STATES } from "../../api/vocabulary.ts";
import { checkpointWarnings } from "../../decide/admin/restore.ts";
import { MAY_BE_LISTED_FIRST } from "../../decide/core/advice.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { maySee } from "../../decide/core/journal.ts";
import type { Operation } from "../../decide/core/operation.ts";
import { CONTROL, TALLY } from "../../decide/core/records.ts";
import { lastWordsOf } from "../../decide/work/account.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { decodeText } from "../../protocol/json.ts";
import { formatTime } from "../../protocol/time.ts";
import type { IndexEntry } from "../../store/types.ts";
import { loadHandoff, packetBytes } from "../commit/facts.ts";
import { type Request, requireVisible } from "../context.ts";
import { readStoredFile } from "../work/attachments.ts";
import { revokedWithWork } from "./former.ts";
import { entriesOnFrom } from "./paging.ts";
import { progressOf } from "./progress.ts";
import { hasLostReceiver, holdView, viewFor } from "./stops.ts";
import { storyOf } from "./story.ts";
import { briefOf, describeFollowed, viewOf } from "./views.ts";

const DEFAULT_PAGE = 50;
const MAX_RELATIVES = 1000;

interface Paging {
  limit?: number | undefined;
  after?: string | undefined;
}

function startOf(after: string | undefined): IndexEntry | undefined {
  if (after === undefined) return undefined;
  const [, term, key] = /^([^|]*)\|(.*)$/s.exec(after) ?? [];
  if (term !== undefined && key !== undefined) return { term, key };
  throw new WaybillError("request_malformed", "after: expected the next of an earlier page");
}

/** It reads on past what it does not keep, so a page is short only if it is the last. */
export async function pageOf(
  request: Request,
  ranges: TermRange[],
  { limit = DEFAULT_PAGE, after }: Paging,
  keep: (operation: Operation, entry: IndexEntry) => boolean,
) {
  const { ledger } = request.broker;
  const unread: IndexEntry[] = [];
  const kept: { entry: IndexEntry; operation: Operation }[] = [];
  async function read(): Promise<number> {
    const operations = await ledger.getMany(
      "operation",
      unread.map(({ key }) => key),
    );
    for (const [index, entry] of unread.splice(0).entries()) {
      const operation = operations[index];
      if (operation && maySee(operation, request.caller) && keep(operation, entry))
        kept.push({ entry, operation });
    }
    return kept.length;
  }
  for await (const entry of entriesOnFrom(ledger, ranges, limit + 1, startOf(after)))
    if (unread.push(entry) > limit && (await read()) > limit) break;
  const last = (await read()) > limit ? kept[limit - 1]?.entry : undefined;
  return {
    operations: await Promise.all(kept.slice(0, limit).map(({ operation }) => viewFor(request, operation))),
    next: last && `${last.term}|${last.key}`,
  };
}

export function inbox(request: Request, paging: InputOf<"inbox">): Promise<OutputOf<"inbox">> {
  const { name } = request.caller;
  return pageOf(request, INDEX.inboxOf(name), paging, ({ to }) => to === name);
}

export function queue(request: Request, paging: InputOf<"queue">): Promise<OutputOf<"queue">> {
  return pageOf(request, [INDEX.toReview], paging, ({ to }) => to !== request.caller.name);
}

/** The parts of the index that hold the open work of those who were revoked, but for what is in trouble. */
async function rangesOfRevoked(request: Request, states: OperationState[]) {
  const untroubled = states.filter((state) => ![...TROUBLED_STATES, ...ENDED_STATES].includes(state));
  return (await revokedWithWork(request)).flatMap((name) =>
    untroubled.map((state) => ({ name, ...INDEX.inState(state, name) })),
  );
}

export async function status(request: Request, input: InputOf<"status">): Promise<OutputOf<"status">> {
  const { broker, caller } = request;
  await broker.catchUp();
  const seesAll = caller.isHuman || caller.isOperator;
  const wanted: OperationState[] = [input.state ?? STATES].flat();
  const party = seesAll ? input.agent : caller.name;
  const states = STATES.filter((state) => wanted.includes(state));
  const first = states
    .filter((state) => MAY_BE_LISTED_FIRST.includes(state))
    .map((state) => INDEX.listedFirst(state, party));
  const revoked = party === undefined ? await rangesOfRevoked(request, states) : [];
  const inStates = (isTroubled: boolean) =>
    states
      .filter((state) => TROUBLED_STATES.includes(state) === isTroubled)
      .map((state) => INDEX.inState(state, party));
  const ranges = [...inStates(true), ...first, ...revoked, ...inStates(false)];
  const isAbandoned = (operation: Operation) =>
    revoked.some(({ name }) => name === operation.to) &&
    !TROUBLED_STATES.includes(operation.status.state) &&
    hasLostReceiver(operation, viewOf(operation, broker.ledger.now()), request.membership);
  // What is listed early is in its state's own range too.
  const isInPlace = (operation: Operation, { term }: IndexEntry) => {
    const isAtStart = first.some(({ from }) => term.startsWith(from));
    if (isAtStart || operation.status.isListedFirst) return isAtStart;
    const under = revoked.find(({ from }) => term.startsWith(from))?.name;
    return under === (isAbandoned(operation) ? operation.to : undefined);
  };
  const isOfAgent = ({ from, to }: Operation) =>
    input.agent === undefined || [from, to].includes(input.agent);
  const { hold, pauses } = await broker.membership.current();
  return {
    ...(await pageOf(
      request,
      ranges,
      input,
      (operation, entry) => isOfAgent(operation) && isInPlace(operation, entry),
    )),
    now: formatTime(broker.ledger.now()),
    counts: seesAll ? ((await broker.ledger.get("tally", TALLY))?.states ?? {}) : undefined,
    hold: hold && { by: hold.by, since: formatTime(hold.since), restored: hold.restored !== undefined },
    pauses: pauses?.filter(({ agent }) => seesAll || agent === caller.name).map(holdView),
    warnings: seesAll
      ? checkpointWarnings(await broker.ledger.get("control", CONTROL), broker.ledger.now())
      : undefined,
  };
}

export async function show(
  request: Request,
  { key, story, story_before }: InputOf<"show">,
): Promise<OutputOf<"show">> {
  const { broker, membership } = request;
  const operation = await requireVisible(request, key);
  const { terms } = operation;
  const keysIn = async (range: TermRange) =>
    (await broker.ledger.scan(range, { limit: MAX_RELATIVES })).map((entry) => entry.key);
  const claim = await broker.ledger.get("claim", key);
  const handoff = terms && (await loadHandoff(broker, terms));
  return {
    ...(await viewFor(request, operation)),
    brief:
      terms && handoff && briefOf(operation, terms, handoff, membership.registry.policyFor(operation.to)),
    packet: terms && decodeText(await packetBytes(broker, terms)),
    claim: claim && { state: claim.state ?? "COMPLETED", epoch: claim.epoch ?? 1 },
    story: story && (await storyOf(broker, operation, story_before)),
    pull_request_standing: operation.followed && describeFollowed(operation.followed),
    last_words: lastWordsOf(operation),
    usage: operation.usage,
    progress: request.caller.isHuman ? progressOf(request, operation) : undefined,
    handed_in: operation.handedIn ?? [],
    dependants: await keysIn(INDEX.dependantsOf(key)),
    children: await keysIn(INDEX.childrenOf(key)),
  };
}

/** A file of an operation that the caller can see, a piece at a time. */
export async function openFile(
  request: Request,
  { key, sha256 }: InputOf<"file">,
): Promise<AsyncIterable<Uint8Array>> {
  const { terms, handedIn = [] } = await requireVisible(request, key);
  const isOfOperation = [...(terms?.files ?? []), ...handedIn].some((each) => each.sha256 === sha256);
  if (!isOfOperation) throw new WaybillError("not_found", `${key} has no such file`);
  return readStoredFile(request.broker, key, sha256);
}

/** Whole, for the small files that MCP quotes. The HTTP route streams instead. */
export async function file(request: Request, input: InputOf<"file">): Promise<OutputOf<"file">> {
  return { base64: (await buffer(await openFile(request, input))).toString("base64") };
}
