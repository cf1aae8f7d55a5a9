// Cuts files into windows that can each be scanned alone.

/** Small enough that one window's findings are quick to pass between threads. */
export const PIECE_BYTES = 2 ** 18;
/** Longer than a private key, so that none is missed for lying across two pieces. */
const OVERLAP_BYTES = 2 ** 14;
/** As much as git reads to tell whether a file is binary. */
const SNIFFED_BYTES = 8000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what text lacks
const NOT_TEXT = /[\x01-\x06\x0e-\x12]|\0{4}/;

type Encoding = "utf-8" | "utf-16le" | "utf-16be";

export interface TextWindow {
  /** Chooses the rules for files such as `.npmrc`, and tells a test from other files. */
  path: string;
  encoding: Encoding;
  bytes: Uint8Array;
  /** The last bytes, with which the next window starts. A secret that starts in them is the next window's to report. */
  overlap: number;
}

/** Undefined for a binary file. Git calls any file with a zero byte binary, which takes in all UTF-16. */
function encodingOf(start: Buffer): Encoding | undefined {
  const sniffed = start.toString("latin1", 0, SNIFFED_BYTES);
  if (sniffed.startsWith("\xff\xfe")) return "utf-16le";
  if (sniffed.startsWith("\xfe\xff")) return "utf-16be";
  return sniffed.includes("\0") && NOT_TEXT.test(sniffed) ? undefined : "utf-8";
}

/** Takes one file's pieces in order, and gives the window for each. A binary file has none. */
export function windowsOf(path: string): (piece: Buffer, isLast: boolean) => TextWindow | undefined {
  let encoding: Encoding | undefined;
  let carried: Uint8Array | undefined;
  return (piece, isLast) => {
    if (!carried) encoding = encodingOf(piece);
    carried ??= new Uint8Array();
    if (!encoding) return undefined;
    // A copy, since sending a part of a buffer to a thread sends all of that buffer.
    const bytes = new Uint8Array(carried.length + piece.length);
    bytes.set(carried);
    bytes.set(piece, carried.length);
    carried = bytes.subarray(-OVERLAP_BYTES);
    return { path, encoding, bytes, overlap: isLast ? 0 : OVERLAP_BYTES };
  };
}
