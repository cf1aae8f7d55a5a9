import type { RefusalAnswer } from "../api/views.ts";
import type { Connector } from "../connectors/connector.ts";
import { type Caller, StaleCheck } from "../decide/core/draft.ts";
import type { ReceivedFile } from "../decide/core/files.ts";
import { maySee } from "../decide/core/journal.ts";
import type { Operation } from "../decide/core/operation.ts";
import { CONTROL, TALLY } from "../decide/core/records.ts";
import { type Rule, unchanged } from "../decide/core/state.ts";
import { refuseRequest } from "../decide/work/deliver.ts";
import type { CryptoSuite } from "../node/crypto.ts";
import type { Signer } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Reason } from "../protocol/reasons.ts";
import type { Sequencer } from "../store/types.ts";
import type { Home } from "./home/home.ts";
import type { RemotePool } from "./home/remotes.ts";
import type { Keyring } from "./identity/keyring.ts";
import type { Membership, MembershipCache } from "./identity/membership.ts";
import type { Log } from "./log.ts";
import type { Turns } from "./turns.ts";
import type { Watchers } from "./watchers.ts";

/** What a running broker has to work with. */
export interface Broker {
  home: Home;
  /** Where it listens, once it does. */
  url?: string;
  ledger: Sequencer;
  crypto: CryptoSuite;
  keyring: Keyring;
  /** Signs the handoffs that this process begins. The ledger keeps its public half with each, so it is never saved. */
  handoffSigner: Signer;
  membership: MembershipCache;
  /** The home's repositories, for serving fetches. Effects reach them only through a connector. */
  remotes: RemotePool["get"];
  connectors: ReadonlyMap<string, Connector>;
  /** Effects of one operation take turns in this process. Between processes the ledger decides. */
  turns: Turns;
  watchers: Watchers;
  /** Brings the stored states up to the present time. */
  catchUp(): Promise<void>;
  /** Writes a checkpoint now, without waiting for the schedule. */
  checkpoint(): Promise<void>;
  log: Log;
}

/** One authenticated request. */
export interface Request {
  broker: Broker;
  caller: Caller;
  membership: Membership;
  /** Aborts when the caller has gone. It is made on demand, as few requests wait. */
  signal(): AbortSignal;
  /** The files that were taken in as they arrived, by digest. */
  received?: ReadonlyMap<string, ReceivedFile> | undefined;
}

const MAX_RECHECKS = 20;

/** Runs checks outside the lock and the decision that rests on them, again if what they read has changed. */
export async function withFreshChecks<T>(
  broker: Broker,
  work: (membership: Membership) => Promise<T>,
): Promise<T> {
  for (let tries = 0; tries < MAX_RECHECKS; tries++) {
    try {
      return await work(await (tries === 0 ? broker.membership.current() : broker.membership.refresh()));
    } catch (error) {
      if (!(error instanceof StaleCheck)) throw error;
    }
  }
  throw new WaybillError("overloaded", "the terms kept changing while they were checked; try again");
}

/** An empty command meets all that would stop a real one: a broken chain, a missing key, a ledger that has moved. */
export function assertWritable({ ledger }: Broker): Promise<void> {
  return ledger.submit(() => unchanged(undefined), undefined);
}

/** Submits a command about one operation. */
export function decide<Command extends { key: string }, Answer>(
  broker: Broker,
  rule: Rule<Command, Answer>,
  command: Command,
): Promise<Answer> {
  return broker.ledger.submit(rule, command, [
    ["operation", command.key],
    ["claim", command.key],
    ...ALWAYS_NEEDED,
  ]);
}

const ALWAYS_NEEDED = [
  ["control", CONTROL],
  ["tally", TALLY],
] as const;

/** Receipts a refusal that the checks outside the lock have reached. */
export async function refuseFor(
  { broker, caller }: Request,
  kind: string,
  key: string | undefined,
  reasons: Reason[],
) {
  const command = { caller: { ...caller, requestId: undefined }, kind, key, reasons };
  return (await broker.ledger.submit(refuseRequest, command)) as RefusalAnswer;
}

export async function findVisible({ broker, caller }: Request, key: string): Promise<Operation | undefined> {
  const operation = await broker.ledger.get("operation", key);
  return operation && maySee(operation, caller) ? operation : undefined;
}

export async function requireVisible(request: Request, key: string): Promise<Operation> {
  const operation = await findVisible(request, key);
  if (operation) return operation;
  throw new WaybillError("operation_unknown", `there is no work under ${key}; waybill status lists the keys`);
}

export async function requireOperation({ ledger }: Broker, key: string): Promise<Operation> {
  const operation = await ledger.get("operation", key);
  if (operation) return operation;
  throw new WaybillError("operation_unknown", `there is no work under ${key}`);
}

export function digestOf(broker: Broker, secret: string | undefined): string | undefined {
  return secret === undefined ? undefined : broker.crypto.sha256(secret);
}
