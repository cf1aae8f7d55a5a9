import { setImmediate as breathe } from "node:timers/promises";
import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import type { Operation } from "../../decide/core/operation.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { distinct } from "../../protocol/values.ts";
import type { LedgerReader } from "../../store/types.ts";
import { viewOf } from "./views.ts";

const PAGE = 50;
/** The chain is read in blocks of this many receipts, with other requests served in between. */
const BLOCK = 250;
/** These two bound a request's time, and the memory of all searches. */
const BLOCKS_READ = 40;
const BLOCKS_KEPT = 400;

interface SearchEntry {
  key: string;
  /** Of the receipt that first names it, which orders results alike at every broker. */
  seq: number;
  /** Each word, after a space. */
  words: string;
}

interface SearchBlock {
  /** Of its first receipt. */
  time: string | undefined;
  /** The operations that began in it, newest first. */
  entries: SearchEntry[];
}

/** Scripts that put no spaces between words are searched a character at a time. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\P{L}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|\p{N}+/gu;

function wordsIn(text: string): string[] {
  return distinct(text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(WORD) ?? []);
}

const wordsOf = ({ key, from, to, terms }: Operation) =>
  ["", ...wordsIn([key, from, to, terms?.summary].join(" "))].join(" ");

/** Finds operations from the newest back. An answer that stops short of the oldest says so, and where to go on. */
export class Search {
  readonly #ledger: LedgerReader;
  readonly #kept = new Map<number, SearchBlock>();

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  async find({ text, after }: ConsoleInput<"search">): Promise<ConsoleOutput<"search">> {
    const wanted = wordsIn(text).map((word) => ` ${word}`);
    const isMatch = ({ key, words }: SearchEntry) =>
      key !== text && wanted.length > 0 && wanted.every((word) => words.includes(word));
    const { found, stop } = await this.#matching(isMatch, after);
    const page = found.slice(0, PAGE);
    // A whole key needs no search, so it comes first however old it is.
    const keys = [...(after === undefined ? [text] : []), ...page.map(({ key }) => key)];
    const operations = await this.#ledger.getMany("operation", keys);
    return {
      operations: operations.flatMap((operation) =>
        operation ? [viewOf(operation, this.#ledger.now())] : [],
      ),
      next: (found.length > PAGE ? page.at(-1) : stop)?.seq.toString(),
      searched_back_to: stop?.time,
    };
  }

  /** Goes back from this receipt until it has more than a page, or has read all that one request may. */
  async #matching(isMatch: (entry: SearchEntry) => boolean, before = Number.POSITIVE_INFINITY) {
    const found: SearchEntry[] = [];
    const newest = Math.min((await this.#ledger.head()).seq, before - 1);
    let read = 0;
    for (let number = Math.ceil(newest / BLOCK) - 1; number >= 0; number--) {
      if (!this.#kept.has(number)) read++;
      const { time, entries } = this.#kept.get(number) ?? (await this.#read(number));
      found.push(...entries.filter((entry) => entry.seq < before && isMatch(entry)));
      if (found.length > PAGE) break;
      if (read === BLOCKS_READ && number > 0) return { found, stop: { seq: number * BLOCK + 1, time } };
    }
    return { found };
  }

  async #read(number: number): Promise<SearchBlock> {
    await breathe();
    const rows = await this.#ledger.receipts({ after: number * BLOCK, limit: BLOCK });
    const receipts = rows.map(({ line }): BrokerReceipt => JSON.parse(line));
    const [begun, amended] = [new Map<string, number>(), new Set<string>()];
    for (const { seq, handoff, status, decision } of receipts) {
      const key = handoff?.idempotency_key;
      if (key !== undefined && status?.was === null) begun.set(key, seq);
      if (key !== undefined && decision === "amended") amended.add(key);
    }
    const operations = await this.#ledger.getMany("operation", distinct([...begun.keys(), ...amended]));
    const wordsByKey = new Map(operations.flatMap((each) => (each ? [[each.key, wordsOf(each)]] : [])));
    // An amendment may change the purpose of work that began in a block that is kept.
    for (const { entries } of amended.size > 0 ? this.#kept.values() : []) {
      for (const entry of entries) entry.words = wordsByKey.get(entry.key) ?? entry.words;
    }
    const entries = [...begun].map(([key, seq]) => ({ key, seq, words: wordsByKey.get(key) ?? "" }));
    const block = { time: receipts[0]?.time, entries: entries.reverse() };
    if (rows.length === BLOCK) this.#kept.set(number, block);
    if (this.#kept.size > BLOCKS_KEPT) this.#kept.delete(Math.min(...this.#kept.keys()));
    return block;
  }
}
