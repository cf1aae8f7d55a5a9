import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import { readTrust } from "../../ledger/trust.ts";
import { ChainVerifier } from "../../ledger/verify.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { readJson } from "../../node/files.ts";
import { baseCode } from "../../protocol/reasons.ts";
import type { Broker } from "../context.ts";
import { TRUST_FILE } from "../home/home.ts";
import { ChainReader } from "./chain-reader.ts";

const PAGE = 50;
/** How many receipts one request may look through for a word. The answer says where to go on from. */
const MAX_SIFTED = 2000;
const PAGES_VERIFIED_AT_ONCE = 8;

function mentions(line: string, word: string): boolean {
  if (!line.includes(word)) return false;
  const { actor, kind, decision, reasons }: BrokerReceipt = JSON.parse(line);
  return [actor, kind, decision, ...reasons.map(({ code }) => baseCode(code))].includes(word);
}

export async function receiptPage(
  { ledger }: Broker,
  { key, word, before }: ConsoleInput<"receiptPage">,
): Promise<ConsoleOutput<"receiptPage">> {
  const limit = word === undefined ? PAGE + 1 : MAX_SIFTED;
  const rows = await ledger.receipts({ key, before, newestFirst: true, limit });
  const found = rows.filter(({ line }) => word === undefined || mentions(line, word));
  const page = found.slice(0, PAGE);
  const last = found.length > PAGE ? page.at(-1) : rows[limit - 1];
  return { lines: page.map(({ line }) => line), next: last?.seq };
}

/** Verifies the broker's own chain as `receipts verify` would, each receipt once, and a little on each call. */
export function chainWatch({ ledger, home, crypto }: Broker): () => Promise<ConsoleOutput<"chain">> {
  let verifier: ChainVerifier | undefined;
  const reader = new ChainReader(ledger, (lines) => void lines.every((line) => verifier?.add(line)));
  return async () => {
    verifier ??= new ChainVerifier(
      readTrust(readJson(home.path(TRUST_FILE), "the broker's public key")),
      crypto,
    );
    await reader.catchUp(PAGES_VERIFIED_AT_ONCE);
    const { head, problem } = verifier.finish();
    return { length: (await ledger.head()).seq, verified: head.seq, digest: head.digest, problem };
  };
}
