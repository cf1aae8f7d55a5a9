import type { ConsoleInput } from "../../api/console.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Operation } from "../../decide/core/operation.ts";
import { distinct } from "../../protocol/values.ts";
import type { LedgerReader } from "../../store/types.ts";
import { BLOCK, readBlock, type SearchBlock, type SearchEntry, setWords, sizeOf } from "./search-block.ts";
import { WordStarts, wordsIn } from "./search-words.ts";

const PAGE = 50;
/** These two bound a request's time, and the memory of all searches. */
const BLOCKS_READ = 40;
const BYTES_KEPT = 48 * 2 ** 20;
/** As short as git takes the start of a commit's id. */
const COMMIT_START = /^[0-9a-f]{4,64}$/i;

export interface Found {
  operations: Operation[];
  next?: string | undefined;
  searched_back_to?: string | undefined;
}

type Matcher = (block: SearchBlock) => SearchEntry[];

function matcherOf(words: string[], among: "entries" | "commits"): Matcher {
  const bits = words.flatMap(WordStarts.bitsOf);
  const starts = words.map((word) => ` ${word}`);
  return (block) =>
    words.length > 0 && block.starts.mayHold(bits)
      ? block[among].filter((entry) => starts.every((start) => entry.words.includes(start)))
      : [];
}

/** Finds operations from the newest back. An answer that stops short of the oldest says so, and where to go on. */
export class Search {
  readonly #ledger: LedgerReader;
  readonly #bytesKept: number;
  readonly #kept = new Map<number, { block: SearchBlock; bytes: number }>();
  #bytes = 0;
  #reading: Promise<void> | undefined;

  constructor(ledger: LedgerReader, bytesKept = BYTES_KEPT) {
    this.#ledger = ledger;
    this.#bytesKept = bytesKept;
  }

  async find({ text, after }: ConsoleInput<"search">): Promise<Found> {
    const inWords = matcherOf(wordsIn(text), "entries");
    const inCommits = matcherOf(COMMIT_START.test(text) ? [text.toLowerCase()] : [], "commits");
    // A whole key or branch needs no search, so it comes first however old it is.
    const named = await this.#named(text);
    const match: Matcher = (block) => [...inWords(block), ...inCommits(block)].sort((a, b) => b.seq - a.seq);
    const { found, stop } = await this.#matching(match, new Set(named), after);
    const page = found.slice(0, PAGE);
    const keys = [...(after === undefined ? named : []), ...page.map(({ key }) => key)];
    return {
      operations: (await this.#ledger.getMany("operation", keys)).filter((each) => each !== undefined),
      next: (found.length > PAGE ? page.at(-1) : stop)?.seq.toString(),
      searched_back_to: stop?.time,
    };
  }

  /** Reads on into the past, between other requests, until it has all that it may keep. Later searches read none of that. */
  readAhead(): Promise<void> {
    this.#reading ??= this.#readAhead().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #readAhead(): Promise<void> {
    const { seq } = await this.#ledger.head();
    for (let number = Math.floor(seq / BLOCK) - 1; number >= 0; number--) {
      if (!this.#current(number, seq)) await this.#read(number);
      if (!this.#kept.has(number)) return;
    }
  }

  async #named(text: string): Promise<string[]> {
    const ranges = text.isWellFormed() ? [INDEX.openOnBranch(text), INDEX.endedOnBranch(text)] : [];
    const onBranch = await Promise.all(ranges.map((range) => this.#ledger.scan(range, { limit: PAGE / 2 })));
    return distinct([text, ...onBranch.flat().map(({ key }) => key)]);
  }

  /** Goes back from this receipt until it has more than a page, or has read all that one request may. */
  async #matching(match: Matcher, listed: Set<string>, before = Number.POSITIVE_INFINITY) {
    const found: SearchEntry[] = [];
    const { seq: head } = await this.#ledger.head();
    let read = 0;
    for (let number = Math.ceil(Math.min(head, before - 1) / BLOCK) - 1; number >= 0; number--) {
      const kept = this.#current(number, head);
      if (!kept) read++;
      const block = kept ?? (await this.#read(number));
      for (const entry of match(block)) {
        if (entry.seq < before && !listed.has(entry.key)) found.push(entry);
        listed.add(entry.key);
      }
      if (found.length > PAGE) break;
      if (read === BLOCKS_READ && number > 0)
        return { found, stop: { seq: number * BLOCK + 1, time: block.time } };
    }
    return { found };
  }

  #current(number: number, head: number): SearchBlock | undefined {
    const block = this.#kept.get(number)?.block;
    return block && block.through >= Math.min(head, (number + 1) * BLOCK) ? block : undefined;
  }

  async #read(number: number): Promise<SearchBlock> {
    const { block, amended } = await readBlock(this.#ledger, number);
    for (const kept of amended.size > 0 ? this.#kept.values() : []) {
      for (const entry of kept.block.entries) {
        const words = amended.get(entry.key);
        if (words !== undefined) setWords(kept.block, entry, words);
      }
    }
    this.#forget(number);
    const bytes = sizeOf(block);
    this.#kept.set(number, { block, bytes });
    this.#bytes += bytes;
    while (this.#bytes > this.#bytesKept) this.#forget(Math.min(...this.#kept.keys()));
    return block;
  }

  #forget(number: number): void {
    this.#bytes -= this.#kept.get(number)?.bytes ?? 0;
    this.#kept.delete(number);
  }
}
