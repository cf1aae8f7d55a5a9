import { distinct } from "../../protocol/values.ts";

/** Scripts that put no spaces between words are searched a character at a time. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\P{L}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|\p{N}+/gu;

export function wordsIn(text: string): string[] {
  return distinct(text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(WORD) ?? []);
}

const BITS = 2 ** 15;
const LONGEST_START = 8;

/** A Bloom filter of the starts of words, by which a search passes over most blocks without reading their words. */
export class WordStarts {
  readonly #bits = new Uint8Array(BITS / 8);

  add(word: string): void {
    for (const bit of WordStarts.bitsOf(word))
      this.#bits[bit >> 3] = (this.#bits[bit >> 3] ?? 0) | (1 << (bit & 7));
  }

  /** False only if no word that was added starts with the one that gave these bits. */
  mayHold(bits: readonly number[]): boolean {
    return bits.every((bit) => (this.#bits[bit >> 3] ?? 0) & (1 << (bit & 7)));
  }

  /** One for each start of the word, by FNV-1a. */
  static bitsOf(word: string): number[] {
    const bits = [];
    for (let at = 0, hash = 0x811c9dc5; at < Math.min(word.length, LONGEST_START); at++) {
      hash = Math.imul(hash ^ word.charCodeAt(at), 0x01000193);
      bits.push((hash >>> 8) % BITS);
    }
    return bits;
  }
}
