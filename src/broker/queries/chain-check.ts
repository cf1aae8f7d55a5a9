import type { ConsoleOutput } from "../../api/console.ts";
import { readTrust } from "../../ledger/trust.ts";
import { ChainVerifier } from "../../ledger/verify.ts";
import { readJson } from "../../node/files.ts";
import { giveWay } from "../../node/give-way.ts";
import { formatTime } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";
import { TRUST_FILE } from "../home/home.ts";
import { Turns } from "../turns.ts";
import { receiptPages } from "./chain-reader.ts";

const PAGES_AT_ONCE = 8;

type ChainStatus = ConsoleOutput<"chain">;

/** One check of the chain from its first receipt. It goes on to later ones as they are written. */
interface Pass {
  verifier: ChainVerifier;
  startedAt: number;
  last: number;
}

/** Verifies the broker's own chain as `receipts verify` would, a little on each call. */
export class ChainCheck {
  readonly #broker: Broker;
  readonly #turns = new Turns();
  #pass: Pass | undefined;

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  /** Starts from the first receipt, since one that has been passed may have been edited since. */
  again(): Promise<ChainStatus> {
    this.#pass = undefined;
    return this.status();
  }

  status(): Promise<ChainStatus> {
    return this.#turns.take("", async () => {
      const { ledger, home, crypto } = this.#broker;
      this.#pass ??= {
        verifier: new ChainVerifier(
          readTrust(readJson(home.path(TRUST_FILE), "the broker's public key")),
          crypto,
        ),
        startedAt: ledger.now(),
        last: 0,
      };
      const pass = this.#pass;
      // Read first, so that every receipt up to it must be there.
      const stored = await ledger.head();
      const isAtEnd = await this.#advance(pass, stored.seq);
      const { head, problem } = pass.verifier.finish();
      const lost = {
        code: "chain_cut",
        seq: Math.min(head.seq + 1, stored.seq),
        message: "the stored receipts do not end with the last one that the broker wrote",
      };
      return {
        length: stored.seq,
        verified: head.seq,
        digest: head.digest,
        checked_at: formatTime(pass.startedAt),
        problem: problem ?? (isAtEnd && head.digest !== stored.digest ? lost : null),
      };
    });
  }

  /** True if it has read all that is stored up to `end`. */
  async #advance(pass: Pass, end: number): Promise<boolean> {
    let pages = 0;
    for await (const { lines, last } of receiptPages(this.#broker.ledger, pass.last, end + 1)) {
      for (const line of lines) {
        pass.verifier.add(line);
        await giveWay();
      }
      pass.last = last;
      if (++pages === PAGES_AT_ONCE) return false;
    }
    return true;
  }
}
