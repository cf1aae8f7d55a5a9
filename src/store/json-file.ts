import { existsSync, realpathSync, statSync } from "node:fs";
import { termsOf } from "../decide/core/indexes.ts";
import type { Claim } from "../ledger/claim-record.ts";
import type { TermRange } from "../ledger/terms.ts";
import { causeOf, readJson, writeDurably } from "../node/files.ts";
import { canonical, formatJson } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { isAbsent, isFalsy, isObject, isStringList } from "../protocol/values.ts";
import { lockLedger } from "./folder-lock.ts";
import { FIRST_HEAD } from "./memory.ts";
import {
  corrupt,
  entryText,
  isInRange,
  missing,
  readOnly,
  recordId,
  type Store,
  type Transaction,
  type Writes,
} from "./store.ts";
import type { OpenOptions } from "./types.ts";

const CLAIM = recordId("claim", "");

const isString = (value: unknown) => typeof value === "string";

/** The members that the rules read. Any others are kept as they are. */
const MEMBERS: Record<string, (value: unknown) => boolean> = {
  state: (value) => value === "RESERVED" || value === "COMPLETED" || value === "RELEASED",
  epoch: Number.isSafeInteger,
  to: isString,
  packet_sha256: isString,
  claim_token_sha256: isString,
  spent_tokens: isStringList,
  owned_paths: isStringList,
  arenas: isStringList,
  depends_on: isStringList,
  effects: (value) => isObject(value) && Object.values(value).every(isObject),
};

export function readClaims(path: string): Map<string, Claim> {
  if (!existsSync(path)) return new Map();
  let document: unknown;
  try {
    document = readJson(path, "the ledger");
  } catch (error) {
    throw corrupt(path, causeOf((error as Error).cause ?? error));
  }
  if (isFalsy(document)) return new Map();
  if (!isObject(document)) throw corrupt(path, "it is not a JSON object");
  return new Map(Object.entries(document).map(([key, entry]) => [key, readClaim(path, key, entry)]));
}

function readClaim(path: string, key: string, entry: unknown): Claim {
  if (!isObject(entry)) throw corrupt(path, `the entry for ${key} is not an object`);
  for (const [name, isValid] of Object.entries(MEMBERS)) {
    if (entry[name] === null) delete entry[name];
    if (!isAbsent(entry[name]) && !isValid(entry[name]))
      throw corrupt(path, `the entry for ${key} has a bad ${name}`);
  }
  return entry;
}

function entriesOf(claims: Map<string, Claim>, ranges: readonly TermRange[]): string[] {
  const entries = [...claims].flatMap(([key, claim]) =>
    termsOf("claim", claim).map((term) => entryText({ term, key })),
  );
  return entries.filter((entry) => ranges.some((range) => isInRange(entry, range))).sort();
}

function save(path: string, claims: Map<string, Claim>, { records, blobs, receipts }: Writes): void {
  if (blobs.size + receipts.length > 0 || [...records.keys()].some((id) => !id.startsWith(CLAIM))) {
    throw new WaybillError("bad_option", "a JSON ledger holds only claims; use SQLite to keep receipts");
  }
  for (const [id, text] of records) {
    if (text === null) claims.delete(id.slice(CLAIM.length));
    else claims.set(id.slice(CLAIM.length), parseJson(text) as Claim);
  }
  const sorted = parseJson(canonical(Object.fromEntries(claims)));
  const mode = statSync(path, { throwIfNoEntry: false })?.mode;
  writeDurably(path, `${formatJson(sorted)}\n`, { replace: true, mode });
}

/** One JSON object of claims, read and replaced whole under a lock. */
export function jsonFileStore(location: string, options: OpenOptions): Store {
  if (options.create === false && !existsSync(location)) throw missing(location);
  // The rename must replace the file that a link points to, and all who share that file must share its lock.
  const path = existsSync(location) ? realpathSync(location) : location;
  const recordsIn = (claims: Map<string, Claim>, ids: readonly string[]) =>
    ids.map((id) => (id.startsWith(CLAIM) ? claims.get(id.slice(CLAIM.length)) : undefined));

  async function begin(): Promise<Transaction> {
    const unlock = options.readOnly ? () => {} : await lockLedger(path);
    let claims: Map<string, Claim>;
    try {
      claims = readClaims(path);
    } catch (error) {
      unlock();
      throw error;
    }
    function commit(writes: Writes): void {
      try {
        if (options.readOnly) throw readOnly();
        save(path, claims, writes);
      } finally {
        unlock();
      }
    }
    return {
      head: FIRST_HEAD,
      records: (ids) => recordsIn(claims, ids),
      entries: (ranges) => entriesOf(claims, ranges),
      receipts: () => [],
      commit,
      rollback: unlock,
    };
  }

  return {
    begin,
    head: () => FIRST_HEAD,
    records: (ids) => recordsIn(readClaims(path), ids),
    scan: (range, after, limit) =>
      entriesOf(readClaims(path), [range])
        .filter((entry) => entry > after)
        .slice(0, limit),
    blob: () => undefined,
    receipts: () => [],
    encode: canonical,
    close() {},
  };
}
