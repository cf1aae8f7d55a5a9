// What is said to an upstream's receive-pack, and what its report means (gitprotocol-pack).
import type { SendResult } from "../../connector.ts";
import { PktReader, pktSection } from "../pkt-line.ts";
import { ZERO_ID } from "../refs.ts";
import { type RefUpdate, refused, unknown } from "./upstream.ts";

const MAX_REPORT_BYTES = 2 ** 20;
const KEPT_REMARK_CHARACTERS = 16_384;

/** The compare-and-swap: receive-pack moves the ref only if it is still at the old id. */
export const swapCommand = ({ ref, old, commit }: RefUpdate) =>
  pktSection([`${old ?? ZERO_ID} ${commit} ${ref}\0 report-status side-band-64k quiet`]);

/** The protocol allows no pack with a deletion. */
export const bytesToSend = ({ commit, pack }: RefUpdate) => (commit === ZERO_ID ? 0 : pack.bytes);

/** `scrub` takes the credential out of what the upstream says. */
export async function readReport(
  answer: PktReader,
  ref: string,
  scrub = (text: string) => text,
): Promise<SendResult> {
  let remarks = "";
  const report = new PktReader(
    answer.data((text) => {
      remarks = scrub(remarks + text).slice(-KEPT_REMARK_CHARACTERS);
    }),
  );
  const [unpack = "", ...statuses] = await report.section(MAX_REPORT_BYTES);
  if (unpack === "unpack ok" && statuses.includes(`ok ${ref}`)) return { outcome: "accepted" };
  await report.drain();
  const why = statuses.find((status) => status.startsWith(`ng ${ref} `))?.slice(`ng ${ref} `.length);
  if (why === undefined) return unknown(`the upstream's report does not mention the branch. ${remarks}`);
  const unpackFault = unpack === "unpack ok" ? "" : unpack;
  return refused("push_rejected", scrub(`the upstream refused the push (${why}) ${unpackFault} ${remarks}`));
}
