import type { ConsoleInput, ConsoleOutput } from "../api/console.ts";
import type { Operation } from "../decide/operation.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { distinct } from "../protocol/values.ts";
import type { LedgerReader } from "../store/types.ts";
import { ChainReader } from "./chain-reader.ts";
import { viewOf } from "./views.ts";

const PAGE = 50;
const STEM_LENGTH = 3;

interface Entry {
  key: string;
  /** Of the receipt that first names it, which orders results alike at every broker. */
  seq: number;
  /** Each word, after a space. */
  words: string;
}

/** Scripts that put no spaces between words are searched a character at a time. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\P{L}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|\p{N}+/gu;

function wordsIn(text: string): string[] {
  return distinct(text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(WORD) ?? []);
}

const stemOf = (word: string) => word.slice(0, STEM_LENGTH);

/** Finds operations through an index in memory, which is built on the first search and then follows the chain. */
export class Search {
  readonly #ledger: LedgerReader;
  readonly #reader: ChainReader;
  readonly #byKey = new Map<string, Entry>();
  readonly #byStem = new Map<string, Entry[]>();

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
    this.#reader = new ChainReader(ledger, (lines) => this.#take(lines));
  }

  async find({
    text,
    after = Number.POSITIVE_INFINITY,
  }: ConsoleInput<"search">): Promise<ConsoleOutput<"search">> {
    await this.#reader.catchUp();
    const wanted = wordsIn(text);
    const found = this.#candidates(wanted)
      .filter(({ seq, words }) => seq < after && wanted.every((word) => words.includes(` ${word}`)))
      .sort((a, b) => b.seq - a.seq);
    const page = found.slice(0, PAGE);
    const operations = await this.#ledger.getMany(
      "operation",
      page.map(({ key }) => key),
    );
    return {
      operations: operations.flatMap((operation) =>
        operation ? [viewOf(operation, this.#ledger.now())] : [],
      ),
      next: found.length > PAGE ? String(page.at(-1)?.seq) : undefined,
    };
  }

  /** The entries that have the rarest of these words' stems. */
  #candidates(wanted: string[]): Entry[] {
    const groups = wanted.map((word) =>
      word.length >= STEM_LENGTH
        ? [this.#byStem.get(stemOf(word)) ?? []]
        : [...this.#byStem].flatMap(([stem, entries]) => (stem.startsWith(word) ? [entries] : [])),
    );
    const sizeOf = (group: Entry[][]) => group.reduce((sum, { length }) => sum + length, 0);
    const [rarest = []] = groups.sort((a, b) => sizeOf(a) - sizeOf(b));
    return distinct(rarest.flat());
  }

  async #take(lines: string[]): Promise<void> {
    const changed = new Map<string, number>();
    for (const line of lines) {
      const { seq, handoff, status, decision }: BrokerReceipt = JSON.parse(line);
      const key = handoff?.idempotency_key;
      const hasNewWords = status?.was === null || decision === "amended";
      if (key !== undefined && hasNewWords && !changed.has(key)) changed.set(key, seq);
    }
    for (const operation of await this.#ledger.getMany("operation", [...changed.keys()])) {
      if (operation) this.#index(operation, changed.get(operation.key) ?? 0);
    }
  }

  #index({ key, from, to, terms }: Operation, seq: number): void {
    const words = wordsIn([key, from, to, terms?.summary].join(" "));
    const entry = this.#byKey.get(key) ?? { key, seq, words: "" };
    entry.words = ` ${words.join(" ")}`;
    this.#byKey.set(key, entry);
    for (const stem of distinct(words.map(stemOf))) {
      const entries = this.#byStem.get(stem);
      if (entries) entries.push(entry);
      else this.#byStem.set(stem, [entry]);
    }
  }
}
