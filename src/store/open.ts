import { existsSync } from "node:fs";
import Database from "better-sqlite3";
import { type Kind, type Records, termsOf } from "../decide/records.ts";
import type { Change, Rule } from "../decide/state.ts";
import { type Head, seal } from "../ledger/chain.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { IndexEntry, Sequencer, SequencerOptions } from "./types.ts";

const SCHEMA = `
  create table if not exists records (kind text, key text, body, primary key (kind, key));
  create table if not exists terms (term text, key text, primary key (term, key)) without rowid;
  create table if not exists receipts (seq integer primary key, key text, line text);
  create index if not exists receipts_by_key on receipts (key, seq)`;

/** SQLite only, with one transaction for each command. */
export async function openSequencer(
  location: string | undefined,
  {
    sealing,
    clock = Date.now,
    create = true,
  }: SequencerOptions & { create?: boolean; readOnly?: boolean } = {},
): Promise<Sequencer> {
  if (!create && !existsSync(location ?? ""))
    throw new WaybillError("ledger_corrupt", `${location} is missing`);
  const db = new Database(location ?? ":memory:");
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  db.exec(SCHEMA);
  const listeners = new Set<(keys: ReadonlySet<string>) => void>();
  const read = db
    .prepare<[string, string], string | Uint8Array>("select body from records where kind = ? and key = ?")
    .pluck();
  const get = <K extends Kind>(kind: K, key: string): Records[K] | undefined =>
    JSON.parse(String(read.get(kind, key) ?? null)) ?? undefined;
  const scan = (from: string, to: string, after: IndexEntry | undefined, limit: number) =>
    db
      .prepare<unknown[], IndexEntry>(
        "select * from terms where term >= ? and term < ? and (term, key) > (?, ?) order by 1, 2 limit ?",
      )
      .all(from, to, after?.term ?? "", after?.key ?? "", limit);
  const lastLine = () =>
    db.prepare<[], string>("select line from receipts order by seq desc limit 1").pluck().get();
  const headOf = (line: string | undefined): Head => ({
    seq: line ? JSON.parse(line).seq : 0,
    digest: (line && sealing?.crypto.sha256(line)) || null,
  });
  let time = 0;
  const now = () => {
    time = Math.max(time, clock());
    return time;
  };

  function write({ kind, key, value }: Change): void {
    if (kind !== "blob") {
      const before = get(kind, key);
      for (const term of before ? termsOf(kind, before) : [])
        db.prepare("delete from terms where term = ? and key = ?").run(term, key);
      for (const term of value ? termsOf(kind, value as Records[typeof kind]) : [])
        db.prepare("insert into terms values (?, ?)").run(term, key);
    }
    if (value === null) db.prepare("delete from records where kind = ? and key = ?").run(kind, key);
    else
      db.prepare("replace into records values (?, ?, ?)").run(
        kind,
        key,
        kind === "blob" ? value : JSON.stringify(value),
      );
  }

  function run<C, A>(rule: Rule<C, A>, command: C) {
    const at = now();
    const find = (ranges: readonly { from: string; to: string }[]) =>
      [
        ...new Set(ranges.flatMap(({ from, to }) => scan(from, to, undefined, -1).map(({ key }) => key))),
      ].sort();
    const decision = rule({ get, find, nextSeq: headOf(lastLine()).seq + 1 }, command, at);
    decision.changes.forEach(write);
    for (const body of decision.receipts) {
      if (!sealing) break;
      const last = JSON.parse(lastLine() ?? "{}");
      const signer = sealing.signerFor(last.next_key?.kid ?? last.kid ?? sealing.firstKid);
      const { seq, line } = seal(body, headOf(lastLine()), at, signer, sealing.crypto);
      db.prepare("insert into receipts values (?, ?, ?)").run(
        seq,
        body.handoff?.idempotency_key ?? null,
        line,
      );
    }
    return decision;
  }

  return {
    now,
    get: async (kind, key) => get(kind, key),
    getMany: async (kind, keys) => keys.map((key) => get(kind, key)),
    scan: async ({ from, to }, { limit, after }) => scan(from, to, after, limit),
    blob: async (key) => read.get("blob", key) as Uint8Array | undefined,
    receipts: async ({ after = 0, before = Number.MAX_SAFE_INTEGER, key = null, newestFirst, limit }) =>
      db
        .prepare<unknown[], { seq: number; line: string }>(
          `select seq, line from receipts where seq > ? and seq < ? and (? is null or key = ?) order by seq ${newestFirst ? "desc" : ""} limit ?`,
        )
        .all(after, before, key, key, limit),
    head: async () => headOf(lastLine()),
    onCommit(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    async submit(rule, command) {
      const { changes, answer } = db.transaction(() => run(rule, command)).immediate();
      for (const listener of listeners) listener(new Set(changes.map(({ key }) => key)));
      return answer;
    },
    close: async () => void db.close(),
  };
}
