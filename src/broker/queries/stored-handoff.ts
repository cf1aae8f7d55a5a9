import { packetBlob } from "../../decide/core/operation.ts";
import type { Handoff } from "../../protocol/packet.ts";
import type { LedgerReader } from "../../store/types.ts";

const decoder = new TextDecoder();

/** For showing and searching only. The packet was read strictly when it was stored, so this need not be. */
export async function storedHandoff(
  ledger: LedgerReader,
  packetSha256: string | undefined,
): Promise<Handoff | undefined> {
  const bytes = packetSha256 === undefined ? undefined : await ledger.blob(packetBlob(packetSha256));
  return bytes && JSON.parse(decoder.decode(bytes)).handoff;
}
