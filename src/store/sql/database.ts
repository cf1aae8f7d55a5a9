import type { Maybe, Store } from "../store.ts";
import type { Flavour, Tables } from "./schema.ts";
import type { Statement, Statements } from "./statements.ts";

export type HeadRow = Tables["waybill_head"];

export interface Queries {
  /** The rows of all the statements, in order. */
  query<Row>(statements: readonly Statement[]): Maybe<Row[]>;
}

/** An open transaction. It ends with one of its own two methods, whether or not that throws. */
export interface SqlSession extends Queries {
  /** Runs the statements and commits. `news` is told to other processes, where the database can. */
  commit(
    statements: readonly Statement[],
    news?: { version: number; keys: ReadonlySet<string> },
  ): Maybe<void>;
  rollback(): Maybe<void>;
}

export interface Locked {
  session: SqlSession;
  head: HeadRow | undefined;
  bodies?: Tables["waybill_records"][];
}

/** What differs between SQLite and PostgreSQL: connections, locks and errors. */
export interface Database extends Queries, Pick<Store, "clock" | "pollMs" | "listen" | "close"> {
  flavour: Flavour;
  statements: Statements;
  /** Names it in a message. Never a password. */
  name: string;
  /** Reads the head without the lock. A database with a clock of its own reads that too. */
  head(): Maybe<HeadRow | undefined>;
  /** Takes the ledger's lock. Where that is a round trip, it brings the `bodies` of these records too. */
  lock(needed?: readonly string[]): Maybe<Locked>;
  /** Takes the lock under which tables are made, which needs none to exist. */
  lockSchema(): Maybe<SqlSession>;
  /** One consistent view, which holds up no writer. */
  snapshot(): Maybe<SqlSession>;
  hasLedger(queries: Queries): Maybe<boolean>;
}
