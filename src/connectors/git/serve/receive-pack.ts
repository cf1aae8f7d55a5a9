// The broker's side of an agent's push (gitprotocol-pack, "Pushing Data To a Server").
import { messageOf } from "../../../protocol/errors.ts";
import { printableLines } from "../../../protocol/printable.ts";
import { EffectRefusal } from "../../connector.ts";
import { BAND, FLUSH, PktReader, pktSection, sideBand } from "../pkt-line.ts";
import { HEADS, isObjectId, TAGS, ZERO_ID } from "../refs.ts";
import { oneLine, refuse } from "../refusal.ts";

const CAPABILITIES =
  "report-status delete-refs side-band-64k quiet atomic ofs-delta push-options object-format=sha1 agent=waybill";
const MAX_SECTION_BYTES = 2 ** 20;
const COMMAND = /^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) ([^\0\n ]{1,4096})$/;
const NOTHING = new Uint8Array();

export interface PushCommand {
  /** Forty zeros for a new ref; in `new`, for a deletion. */
  old: string;
  new: string;
  ref: string;
}

export interface PushRequest {
  commands: PushCommand[];
  /** From `git push -o`. */
  options: string[];
  /** All of its refs are to change, or none. */
  isAtomic: boolean;
  pack: AsyncIterable<Uint8Array>;
  /** Reads what is left of the request, since git hears no answer until it has sent everything. */
  drain(): Promise<void>;
  /** Text that git prints after "remote:". */
  note(text: string): Uint8Array;
  keepAlive(): Uint8Array;
  /** The end of the answer. A ref without a refusal is reported as pushed. */
  report(results: { ref: string; refusal?: string | undefined }[]): Uint8Array;
}

/** `alsoHeld` names further commits whose history the agent need not send. */
export function pushAdvertisement(
  tips: ReadonlyMap<string, string>,
  alsoHeld: readonly string[],
  tags: ReadonlyMap<string, string> = new Map(),
): Uint8Array {
  const [first = `${ZERO_ID} capabilities^{}`, ...others] = [
    ...[...tips].map(([branch, id]) => `${id} ${HEADS}${branch}`),
    ...[...tags].map(([tag, id]) => `${id} ${TAGS}${tag}`),
    ...alsoHeld.map((id) => `${id} .have`),
  ];
  return Buffer.concat([
    pktSection(["# service=git-receive-pack"]),
    pktSection([`${first}\0${CAPABILITIES}`, ...others]),
  ]);
}

/** Undefined for the empty probe that git sends before a large push. */
export async function readPushRequest(body: AsyncIterable<Uint8Array>): Promise<PushRequest | undefined> {
  const reader = new PktReader(body);
  try {
    const lines = await reader.section(MAX_SECTION_BYTES);
    // A shallow clone names its edge. Whether the history is whole is found from the objects themselves.
    const [first, ...others] = lines.filter((line) => !line.startsWith("shallow "));
    if (first === undefined) return undefined;
    const [command = "", asked = ""] = first.split("\0");
    const capabilities = new Set(asked.split(" "));
    return {
      commands: [command, ...others].map(toCommand),
      options: capabilities.has("push-options") ? await reader.section(MAX_SECTION_BYTES) : [],
      isAtomic: capabilities.has("atomic"),
      pack: { [Symbol.asyncIterator]: () => reader.rest() },
      // A client that hung up has nothing more to send.
      drain: () => reader.drain().catch(() => {}),
      ...answersFor(capabilities),
    };
  } catch (error) {
    if (error instanceof EffectRefusal) throw error;
    throw refuse("pack_invalid", `the push cannot be read: ${messageOf(error)}`);
  }
}

function toCommand(line: string): PushCommand {
  const [, old, next, ref] = COMMAND.exec(line) ?? [];
  if (!old || !next || !ref) throw new Error("a line is not an old id, a new id and a ref");
  if (!isObjectId(old) || !isObjectId(next)) {
    throw refuse(
      "object_format_unsupported",
      "the push is from a SHA-256 repository; only SHA-1 is supported",
    );
  }
  return { old, new: next, ref };
}

function answersFor(capabilities: Set<string>): Pick<PushRequest, "note" | "keepAlive" | "report"> {
  const hasBands = capabilities.has("side-band-64k");
  const wantsReport = capabilities.has("report-status") || capabilities.has("report-status-v2");
  const onBand = (band: number, bytes: Uint8Array) => (hasBands ? sideBand(band, bytes) : NOTHING);
  return {
    note: (text) => onBand(BAND.progress, Buffer.from(printableLines(text).replace(/\n?$/, "\n"))),
    keepAlive: () => onBand(BAND.data, NOTHING),
    report(results) {
      const statuses = results.map(({ ref, refusal }) =>
        refusal === undefined ? `ok ${ref}` : `ng ${ref} ${oneLine(refusal) || "refused"}`,
      );
      const report = wantsReport ? pktSection(["unpack ok", ...statuses]) : NOTHING;
      return hasBands ? Buffer.concat([sideBand(BAND.data, report), FLUSH]) : report;
    },
  };
}
