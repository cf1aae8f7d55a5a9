import { EMPTY_SUM, signExtract, withReceipt } from "../../ledger/extract.ts";
import { giveWay } from "../../node/give-way.ts";
import { formatTime } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";
import { handoversIn, lastReceipt } from "../identity/chain-keys.ts";

const PAGE = 250;

/** The signed first line of an operation's extract, and the receipt of the chain up to which it speaks. */
export async function extractStatement(
  { ledger, keyring, crypto }: Broker,
  key: string,
): Promise<{ line: string; through: number }> {
  const last = await lastReceipt(ledger);
  // Taken at once, since a rotation destroys the key.
  const signer = keyring.signerFor(last.kid);
  const time = formatTime(ledger.now());
  let sum = EMPTY_SUM;
  for (let after: number | undefined = 0; after !== undefined; await giveWay()) {
    const rows: { seq: number; line: string }[] = await ledger.receipts({
      key,
      after,
      before: last.seq + 1,
      limit: PAGE,
    });
    for (const { line } of rows) sum = withReceipt(sum, crypto.sha256(line), crypto);
    after = rows[PAGE - 1]?.seq;
  }
  const handovers = (await handoversIn(ledger)).filter(({ seq }) => seq < last.seq);
  const head = { seq: last.seq, digest: crypto.sha256(last.line) };
  return { line: signExtract({ ...sum, key, time, head, handovers }, signer), through: last.seq };
}
