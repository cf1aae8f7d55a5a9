// What a search remembers of one stretch of the chain.
import { setImmediate as breathe } from "node:timers/promises";
import type { Operation } from "../../decide/core/operation.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { distinct, isText } from "../../protocol/values.ts";
import type { LedgerReader } from "../../store/types.ts";
import { WordStarts, wordsIn } from "./search-words.ts";
import { storedHandoff } from "./stored-handoff.ts";

/** In receipts. */
export const BLOCK = 250;
/** Only this many characters of a purpose are searched, so that a huge one holds up nobody. */
const LONGEST_PURPOSE = 32_000;
/** Other requests are served after this many packets have been read. */
const PACKETS_AT_ONCE = 25;

export interface SearchEntry {
  key: string;
  /** Of the receipt that first names it, which orders results alike at every broker. */
  seq: number;
  /** Each word, after a space. */
  words: string;
}

export interface SearchBlock {
  /** Of its first receipt. */
  time: string | undefined;
  /** Its last receipt. Only the newest block can still grow. */
  through: number;
  /** The operations that began in it, newest first. */
  entries: SearchEntry[];
  /** The commits that its receipts name, newest first, each as its only word. */
  commits: SearchEntry[];
  starts: WordStarts;
}

async function wordsOf(ledger: LedgerReader, { key, from, to, terms }: Operation): Promise<string> {
  const handoff = await storedHandoff(ledger, terms?.packetSha256);
  const refs = handoff?.planned_actions?.flatMap(({ params }) => [params?.branch, params?.tag]) ?? [];
  const texts = [key, from, to, ...refs.filter(isText), handoff?.purpose.slice(0, LONGEST_PURPOSE)];
  return ["", ...wordsIn(texts.join(" "))].join(" ");
}

async function wordsByKey(ledger: LedgerReader, keys: string[]): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for (let start = 0; start < keys.length; start += PACKETS_AT_ONCE) {
    if (start > 0) await breathe();
    const operations = await ledger.getMany("operation", keys.slice(start, start + PACKETS_AT_ONCE));
    await Promise.all(
      operations.map(async (each) => each && found.set(each.key, await wordsOf(ledger, each))),
    );
  }
  return found;
}

export function setWords(block: SearchBlock, entry: SearchEntry, words: string): void {
  entry.words = words;
  for (const word of words.split(" ")) block.starts.add(word);
}

/** Also gives the present words of the work that was amended in it, which may have begun in an earlier block. */
export async function readBlock(ledger: LedgerReader, number: number) {
  await breathe();
  const rows = await ledger.receipts({ after: number * BLOCK, limit: BLOCK });
  const receipts = rows.map(({ line }): BrokerReceipt => JSON.parse(line));
  const [begun, amended] = [new Map<string, number>(), new Set<string>()];
  const commits = new Map<string, SearchEntry>();
  for (const { seq, handoff, status, decision, effect } of receipts) {
    const key = handoff?.idempotency_key;
    if (key === undefined) continue;
    if (status?.was === null) begun.set(key, seq);
    if (decision === "amended") amended.add(key);
    const id = `${effect?.commit} ${key}`;
    if (effect?.commit && !commits.has(id)) commits.set(id, { key, seq, words: ` ${effect.commit}` });
  }
  const words = await wordsByKey(ledger, distinct([...begun.keys(), ...amended]));
  const block: SearchBlock = {
    time: receipts[0]?.time,
    through: number * BLOCK + rows.length,
    entries: [...begun].map(([key, seq]) => ({ key, seq, words: words.get(key) ?? "" })).reverse(),
    commits: [...commits.values()].reverse(),
    starts: new WordStarts(),
  };
  for (const entry of [...block.entries, ...block.commits]) setWords(block, entry, entry.words);
  return { block, amended: new Map([...words].filter(([key]) => amended.has(key))) };
}

/** Roughly, in bytes. */
export const sizeOf = ({ entries, commits }: SearchBlock) =>
  [...entries, ...commits].reduce((sum, { key, words }) => sum + 100 + key.length + words.length, 5000);
