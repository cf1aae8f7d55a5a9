import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import { rowFilter } from "../../lifecycle/receipt-row.ts";
import { giveWay } from "../../node/give-way.ts";
import type { Broker } from "../context.ts";

const PAGE = 50;
/** How many receipts one request may look through for a word. The answer says where to go on from. */
const MAX_SIFTED = 2000;
const SIFTED_AT_ONCE = 250;

export async function receiptPage(
  { ledger }: Broker,
  { key, word, before }: ConsoleInput<"receiptPage">,
): Promise<ConsoleOutput<"receiptPage">> {
  const matches = word === undefined ? undefined : rowFilter(word);
  const limit = matches ? SIFTED_AT_ONCE : PAGE + 1;
  const found: { seq: number; line: string }[] = [];
  let next = before;
  for (let sifted = 0; sifted < MAX_SIFTED && found.length <= PAGE; sifted += limit) {
    const rows = await ledger.receipts({ key, before: next, newestFirst: true, limit });
    found.push(...rows.filter(({ line }) => matches?.(line) ?? true));
    next = rows[limit - 1]?.seq;
    if (next === undefined) break;
    await giveWay();
  }
  const page = found.slice(0, PAGE);
  return { lines: page.map(({ line }) => line), next: found.length > PAGE ? page.at(-1)?.seq : next };
}
