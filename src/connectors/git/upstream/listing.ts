// Asking an upstream for its refs, in either version of git's protocol (gitprotocol-v2, gitprotocol-pack).
import { DELIMITER, type PktReader, pktLine, pktSection } from "../pkt-line.ts";
import { type Refs, sha256Refusal, toRefs } from "../refs.ts";

const MAX_LISTING_BYTES = 64 * 2 ** 20;

/** What a server says first: its capabilities in version 2, and otherwise all of its refs. */
export async function readGreeting(answer: PktReader, maxBytes = MAX_LISTING_BYTES): Promise<string[]> {
  let lines = await answer.section(maxBytes);
  if (lines[0]?.startsWith("# service=")) lines = await answer.section(maxBytes);
  if (lines.some((line) => /(^|[\0 ])object-format=sha256/.test(line))) throw sha256Refusal();
  return lines;
}

export const isVersion2 = (greeting: readonly string[]) => greeting[0] === "version 2";

export const refsInGreeting = (greeting: readonly string[], prefixes: readonly string[]) =>
  toRefs(greeting, /[\0 ]symref=HEAD:([^ ]+)/.exec(greeting[0] ?? "")?.[1], prefixes);

/** The `ls-refs` command of version 2. */
export function listingRequest(prefixes: readonly string[]): Buffer {
  const wishes = ["symrefs", ...["HEAD", ...prefixes].map((prefix) => `ref-prefix ${prefix}`)];
  return Buffer.concat([pktLine("command=ls-refs\n"), DELIMITER, pktSection(wishes)]);
}

export async function readListing(answer: PktReader, prefixes: readonly string[]): Promise<Refs> {
  const lines = await answer.section(MAX_LISTING_BYTES);
  const head = lines.find((line) => line.includes(" HEAD symref-target:"));
  return toRefs(lines, head && /symref-target:([^ ]+)/.exec(head)?.[1], prefixes);
}
