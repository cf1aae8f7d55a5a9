import type { Receipt } from "../../ledger/receipt.ts";
import type { ChainKey } from "../../ledger/trust.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { LedgerReader } from "../../store/types.ts";
import type { Broker } from "../context.ts";

export async function lastReceipt(ledger: LedgerReader): Promise<{ seq: number; line: string; kid: string }> {
  const [last] = await ledger.receipts({ newestFirst: true, limit: 1 });
  if (!last) throw new WaybillError("ledger_corrupt", "the ledger holds no receipt");
  return { ...last, kid: JSON.parse(last.line).kid };
}

export async function keyInForce({ ledger, keyring }: Broker): Promise<ChainKey> {
  const { kid } = await lastReceipt(ledger);
  return { kid, alg: "Ed25519", publicKey: keyring.signerFor(kid).publicKey };
}

/** The receipts that hand the chain to a new key. Each key signs one unbroken run, whose end is found by halving. */
export async function handoversIn(ledger: LedgerReader): Promise<Receipt[]> {
  async function receiptAt(seq: number): Promise<Receipt> {
    const [found] = await ledger.receipts({ after: seq - 1, limit: 1 });
    if (!found) throw new WaybillError("ledger_corrupt", `the ledger has lost receipt ${seq}`);
    return JSON.parse(found.line);
  }
  const last = await lastReceipt(ledger);
  const handovers: Receipt[] = [];
  for (let end = await receiptAt(1); end.kid !== last.kid; end = await receiptAt(end.seq + 1)) {
    for (let beyond = last.seq; beyond - end.seq > 1; ) {
      const middle = await receiptAt(Math.floor((end.seq + beyond) / 2));
      if (middle.kid === end.kid) end = middle;
      else beyond = middle.seq;
    }
    handovers.push(end);
  }
  return handovers;
}

/** Keys are numbered in the order of their making. */
export const numberOf = (kid: string) => Number(/\d*$/.exec(kid)?.[0]);

export const kidAfter = (kid: string) => kid.replace(/\d*$/, String(numberOf(kid) + 1));
