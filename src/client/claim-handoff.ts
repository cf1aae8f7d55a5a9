import { pushOf } from "../api/brief.ts";
import type { ClaimAnswer, RefusalAnswer } from "../api/views.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { isText } from "../protocol/values.ts";
import { type Checkout, checkFolder, checkOut } from "./checkout.ts";
import { branchLabel, ClaimTokens } from "./claim-tokens.ts";
import type { Client } from "./client.ts";
import { type Patience, poll } from "./waiting.ts";

export interface ClaimOptions extends Patience {
  /** With none, the next handoff that is free. `timeoutMs` then says how long to wait for one: by default, not at all. */
  key?: string | undefined;
  /** Fences out this agent's earlier self, keeping what it staged. */
  takeover?: boolean | undefined;
  /** The worker's folder. By default, the current one. */
  folder?: string | undefined;
  /** Makes a new clone here. */
  clone?: string | undefined;
  /** Uses the checkout that the worker's folder is in. */
  here?: boolean | undefined;
  tokens?: ClaimTokens | undefined;
  /** Hears how far the broker has got, while a clone waits for its first copy of the repository. */
  onProgress?: ((line: string) => void) | undefined;
}

/** What `--next` hears when its token is that of an earlier try whose work has ended since. */
const ENDED = ["operation_ended", "duplicate_idempotency_key"];

export type Claimed = Exclude<ClaimAnswer, RefusalAnswer> & {
  claim: { token: string };
  checkout?: Checkout | undefined;
};

/** Claims a handoff. The token is saved before it is shown to the broker, so a lost answer loses nothing. */
export async function claimHandoff(
  client: Client,
  options: ClaimOptions = {},
): Promise<Claimed | RefusalAnswer> {
  const {
    key,
    clone,
    here,
    onProgress,
    folder = process.cwd(),
    tokens = new ClaimTokens(client.identity),
  } = options;
  const tree =
    clone !== undefined || here ? await checkFolder(clone ?? folder, clone !== undefined) : undefined;
  const ticket =
    (tree !== undefined && key !== undefined && tokens.withoutCheckout(key, folder)) ||
    tokens.ticket(key, tree ?? folder);
  try {
    const answer = await ask(client, ticket.token, options);
    if (answer.decision === "REJECT") {
      // A token that may hold a claim is kept for the next try, unless it is known to be spent.
      const isSpent = answer.reasons.some(({ code }) =>
        ["claim_token_spent", ...(key === undefined ? ENDED : [])].includes(code),
      );
      if (
        isSpent ||
        answer.reasons.every(
          ({ state }) => state === "duplicate" || state === "conflicting" || key === undefined,
        )
      )
        ticket.discard();
      return isSpent ? await claimHandoff(client, options) : answer;
    }
    const checkout =
      tree === undefined
        ? undefined
        : await checkOut(client, answer.brief, ticket.token, tree, clone !== undefined, { onProgress }).catch(
            (cause) => {
              throw new WaybillError(
                "checkout_failed",
                `${answer.key} is claimed, but ${messageOf(cause)}. Run the same command again`,
                { cause },
              );
            },
          );
    // Commands take its branch in place of its key.
    const branch = pushOf(answer.brief)?.params.branch;
    ticket.keep(answer.key, folder, checkout?.dir);
    if (isText(branch)) ticket.keep(branchLabel(branch), folder, checkout?.dir);
    return { ...answer, claim: { ...answer.claim, token: ticket.token }, checkout };
  } finally {
    ticket.leave();
  }
}

function ask(client: Client, claim_token: string, options: ClaimOptions): Promise<ClaimAnswer> {
  const { key, takeover, signal, timeoutMs = 0 } = options;
  if (key !== undefined) return client.call("claim", { key, claim_token, takeover }, { signal });
  return poll(
    (wait_seconds) => client.call("claimNext", { claim_token, wait_seconds }, { signal }),
    (answer) => answer.decision === "ACCEPT" || answer.reasons[0]?.code !== "nothing_to_claim",
    { signal, timeoutMs },
  );
}
