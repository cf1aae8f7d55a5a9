import type { Steps } from "./steps.ts";

/** `*`, `**` or `**` with its slash; a character, by its code point; or a test for one character. */
export type GlobToken = string | number | ((code: number) => boolean);

const SLASH = 47;
const ASCII = 128;

export const isNotSlash = (code: number) => code !== SLASH;

/**
 * Matches whole texts in one pass, with no backtracking. Place n of a pattern lies before its nth character, and the
 * places that the text so far can reach are bits, so that 32 of them move on at once.
 */
export function automatonOf(
  tokens: readonly GlobToken[],
  steps: Steps,
): (text: string, start: number) => boolean {
  const characters: Exclude<GlobToken, string>[] = [];
  const stars = new Map<number, string>();
  for (const token of tokens) {
    if (typeof token !== "string") characters.push(token);
    // Two kinds of star in a row match any text.
    else stars.set(characters.length, (stars.get(characters.length) ?? token) === token ? token : "**");
  }
  const end = characters.length;
  const words = (end >> 5) + 1;
  const placesWhere = (holds: (place: number) => boolean) => {
    steps.spend(100 + 10 * end);
    const bits = new Int32Array(words);
    for (let place = 0; place <= end; place++)
      if (holds(place)) bits[place >> 5] = (bits[place >> 5] as number) | (1 << place);
    return bits;
  };
  const inName = placesWhere((place) => stars.get(place) === "*" || stars.get(place) === "**");
  const anywhere = placesWhere((place) => stars.get(place) === "**");
  const beforeFolders = placesWhere((place) => stars.get(place) === "**/");
  const known: Int32Array[] = [];
  const placesBefore = (code: number) => {
    const places = placesWhere((place) => {
      const character = characters[place];
      return typeof character === "function" ? character(code) : character === code;
    });
    if (code < ASCII) known[code] = places;
    return places;
  };
  const reached = new Int32Array(words);
  /** The places before folders that were ever reached: each slash leads back to them. */
  const resumable = new Int32Array(words);

  return (text, start) => {
    steps.spend(20 + (text.length - start) * (3 + 2 * words));
    reached.fill(0);
    resumable.fill(0);
    reached[0] = 1;
    for (let index = start; index < text.length; index++) {
      const code = text.codePointAt(index) as number;
      if (code > 0xffff) index++;
      const moves = known[code] ?? placesBefore(code);
      const stays = code === SLASH ? anywhere : inName;
      let carry = 0;
      for (let word = 0; word < words; word++) {
        const here = reached[word] as number;
        const moving = here & (moves[word] as number);
        const resuming = (resumable[word] as number) | (here & (beforeFolders[word] as number));
        resumable[word] = resuming;
        reached[word] =
          (moving << 1) | carry | (here & (stays[word] as number)) | (code === SLASH ? resuming : 0);
        carry = moving >>> 31;
      }
    }
    return ((reached[end >> 5] as number) & (1 << end)) !== 0;
  };
}
