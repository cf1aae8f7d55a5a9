import { ENDED_STATES, type OperationState, STATES, TROUBLED_STATES } from "../../api/vocabulary.ts";
import { ownedPathTerms } from "../../ledger/path-index.ts";
import { exactly, ordinal, startingWith, type TermRange, term } from "../../ledger/terms.ts";
import { parseTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { isFollowing, isOpen, lapsesAt, type Operation, stagesToReview } from "./operation.ts";
import type { Grant, Kind, Records } from "./records.ts";
import { isSeeking } from "./sought.ts";

const rank = (state: OperationState) => String(STATES.indexOf(state));
/** Sorts after the ranks of the troubled states, and before all others. */
const FIRST = `${TROUBLED_STATES.length - 1}a`;
const END_OF_TIME = 1e14;
export const INBOX_STATES: readonly OperationState[] = ["orphaned", "queued"];

/** Open work lists oldest first, and ended work newest first. */
function place({ state, since }: Operation["status"]): string[] {
  return [rank(state), ordinal(ENDED_STATES.includes(state) ? END_OF_TIME - since : since)];
}

/** When the broker next has something to do for it, unasked. */
export function dueAt(operation: Operation): number | undefined {
  const { status, tendAt, followUpAt, stages, intent, abandoned, verification } = operation;
  const times = [
    lapsesAt(operation),
    status.changesAt,
    tendAt,
    intent?.checkAt,
    verification?.dueAt,
    ...(intent ? [] : [followUpAt, ...(stages?.map(({ retryAt }) => retryAt) ?? [])]),
    ...(abandoned?.map(({ checkAt }) => checkAt) ?? []),
  ].filter((time) => time !== undefined);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export function operationTerms(operation: Operation): string[] {
  const { status, terms, to, from } = operation;
  const due = dueAt(operation);
  const found = [term("board", ...place(status)), term("party", to, ...place(status))];
  if (operation.sentByAgent && from !== to) found.push(term("party", from, ...place(status)));
  if (status.isListedFirst) {
    found.push(term("board", FIRST, ...place(status)), term("party", to, FIRST, ...place(status)));
    if (operation.sentByAgent && from !== to) found.push(term("party", from, FIRST, ...place(status)));
  }
  if (due !== undefined) found.push(term("due", ordinal(Math.ceil(due))));
  if (operation.review || stagesToReview(operation).length > 0)
    found.push(term("review", ordinal(status.since)));
  if (operation.intent) found.push(term("intent"));
  if (isFollowing(operation) || isSeeking(operation)) found.push(term("following"));
  const sentFor = [operation.intent, ...(operation.abandoned ?? [])].flatMap((each) => each?.standsFor ?? []);
  found.push(...distinct(sentFor.map(({ key }) => term("sending", key))));
  found.push(
    ...distinct(operation.stages?.flatMap(({ after }) => (after ? term("behind", after.key) : [])) ?? []),
  );
  if (operation.doubts?.length) found.push(term("doubt"));
  if (terms?.parent !== undefined) found.push(term("child", terms.parent));
  const age = isOpen(operation) ? ["open"] : ["ended", ordinal(END_OF_TIME - status.since)];
  found.push(...(terms?.branches ?? []).map((branch) => term("branch", branch, ...age)));
  if (terms && isOpen(operation)) {
    if (terms.ticketless) found.push(term("begun", terms.grant ?? ""));
    found.push(...distinct(terms.dependsOn).map((key) => term("after", key)));
  }
  return found;
}

export function grantTerms({ signed, used, revoked }: Grant): string[] {
  const { receiver, uses, expires_at, ticketless } = signed;
  const expiry = ordinal(parseTime(expires_at) ?? 0);
  const found = ticketless && !revoked ? [term("ticketless", receiver, expiry)] : [];
  if (revoked || used >= uses) return [...found, term("grant", "spent", receiver)];
  return [...found, term("grant", "open", receiver), term("usable", receiver, expiry)];
}

export const uploadTerm = (expiresAt: number) => term("upload", ordinal(expiresAt));

const until = (name: string, time: number): TermRange => ({
  from: term(name),
  to: term(name, ordinal(time + 1)),
});

const unexpired = (name: string) => (receiver: string, now: number) => ({
  ...startingWith(term(name, receiver)),
  from: term(name, receiver, ordinal(now)),
});

export const INDEX = {
  /** One state's operations: everybody's, or those of one party. */
  inState: (state: OperationState, party?: string) =>
    startingWith(party === undefined ? term("board", rank(state)) : term("party", party, rank(state))),
  /** Those of one state that need a person, though the state is no trouble. They are in `inState` too. */
  listedFirst: (state: OperationState, party?: string) =>
    startingWith(
      party === undefined ? term("board", FIRST, rank(state)) : term("party", party, FIRST, rank(state)),
    ),
  /** What has waited longest comes first. It includes what the agent has sent to others. */
  inboxOf: (agent: string): TermRange[] => INBOX_STATES.map((state) => INDEX.inState(state, agent)),
  dueBy: (now: number) => until("due", now),
  dueAfter: (time: number): TermRange => ({ ...startingWith(term("due")), from: until("due", time).to }),
  verifiedAfter: (time: number): TermRange => ({
    from: term("board", rank("verified")),
    to: term("board", ...place({ state: "verified", since: time })),
  }),
  passes: startingWith(term("pass")),
  uploads: startingWith(term("upload")),
  uploadsExpiredBy: (now: number) => until("upload", now),
  grants: startingWith(term("grant")),
  grantsOf: (receiver: string) => ["open", "spent"].map((uses) => exactly(term("grant", uses, receiver))),
  usableGrantsOf: unexpired("usable"),
  ticketlessGrantsOf: unexpired("ticketless"),
  /** The open work that the broker began under a grant. */
  begunUnder: (grant: string) => exactly(term("begun", grant)),
  openOnBranch: (branch: string) => exactly(term("branch", branch, "open")),
  /** Newest first. */
  endedOnBranch: (branch: string) => startingWith(term("branch", branch, "ended")),
  channels: startingWith(term("channel")),
  channelsOf: (person: string) => exactly(term("channel", person)),
  runs: startingWith(term("run")),
  runsOf: (agent: string) => exactly(term("run", agent)),
  toReview: startingWith(term("review")),
  following: exactly(term("following")),
  underWay: exactly(term("intent")),
  inDoubt: exactly(term("doubt")),
  /** Work passed on from this key that has sent one of its planned actions, and not seen it land. */
  sendingFor: (key: string) => exactly(term("sending", key)),
  /** Work with a stage that comes after one of this key's. */
  stagedBehind: (key: string) => exactly(term("behind", key)),
  childrenOf: (key: string) => exactly(term("child", key)),
  dependantsOf: (key: string) => exactly(term("after", key)),
};

const INDEXES: { [K in Kind]?: (record: Records[K]) => string[] } = {
  claim: ownedPathTerms,
  operation: operationTerms,
  grant: grantTerms,
  channel: ({ person }) => [term("channel", person)],
  run: ({ agent }) => [term("run", agent)],
  pass: ({ use, expiresAt }) => (use === "lapsed" ? [] : [term("pass", ordinal(expiresAt))]),
  upload: ({ expiresAt }) => [uploadTerm(expiresAt)],
};

/** A record's distinct index entries. The store keeps them in step with it. No two kinds share a term. */
export function termsOf<K extends Kind>(kind: K, record: Records[K]): string[] {
  return INDEXES[kind]?.(record) ?? [];
}
