import type { Refused } from "../../api/agents.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import type { LedgerReader } from "../../store/types.ts";
import { Turns } from "../turns.ts";
import { receiptPages } from "./chain-reader.ts";

/** No request reads more receipts than this, however long the chain is. */
const WINDOW = 5000;
const KEPT_FOR_EACH = 10;

/** Whom it refused. The broker is the actor when it gives a stage back, or keeps one to try again, which refuses nothing. */
function refusedIn({ decision, actor, handoff }: BrokerReceipt): string | undefined {
  if (actor === BARRIER) return decision === "denied" ? handoff?.to : undefined;
  return decision === "denied" || decision === "errored" ? actor : undefined;
}

/** The latest refusals of each identity. After the first look, it reads only receipts that are new. */
export class RecentRefusals {
  readonly #ledger: LedgerReader;
  readonly #turns = new Turns();
  readonly #byName = new Map<string, Refused[]>();
  #seq = 0;
  #since: string | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  /** `since` is present if receipts before that time were passed over. */
  read(): Promise<{ byName: ReadonlyMap<string, Refused[]>; since: string | undefined }> {
    return this.#turns.take("", async () => {
      const { seq: head } = await this.#ledger.head();
      if (head - this.#seq > WINDOW) {
        const [first] = await this.#ledger.receipts({ after: head - WINDOW, limit: 1 });
        this.#byName.clear();
        this.#since = first && JSON.parse(first.line).time;
        this.#seq = head - WINDOW;
      }
      for await (const { lines, last } of receiptPages(this.#ledger, this.#seq, head + 1)) {
        for (const line of lines)
          if (/"decision":"(denied|errored)"/.test(line)) this.#take(JSON.parse(line));
        this.#seq = last;
      }
      return { byName: this.#byName, since: this.#since };
    });
  }

  #take(receipt: BrokerReceipt): void {
    const name = refusedIn(receipt);
    if (name === undefined) return;
    const { seq, time, kind, handoff, effect, reasons } = receipt;
    const refused = {
      receipt: seq,
      time,
      kind,
      key: handoff?.idempotency_key,
      effect: effect as Refused["effect"],
      codes: reasons.map(({ code }) => code),
    };
    this.#byName.set(name, [refused, ...(this.#byName.get(name) ?? [])].slice(0, KEPT_FOR_EACH));
  }
}
