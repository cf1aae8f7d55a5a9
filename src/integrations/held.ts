import type { OperationView } from "../api/views.ts";
import type { OperationState } from "../api/vocabulary.ts";
import type { Client } from "../client/client.ts";

const HELD_STATES: OperationState[] = ["uncertain", "failed_outcome", "stuck", "waiting", "working"];

export interface HeldWork {
  operation: OperationView;
  token: string;
}

/** The open work for which there is a saved claim token. The claim may have been released since. */
export async function heldWork(
  client: Client,
  tokenFor: (key: string) => string | undefined,
): Promise<HeldWork[]> {
  const held: HeldWork[] = [];
  let after: string | undefined;
  do {
    const page = await client.call("status", { state: HELD_STATES, limit: 1000, after });
    for (const operation of page.operations) {
      const token = tokenFor(operation.operation_id);
      if (token !== undefined) held.push({ operation, token });
    }
    after = page.next;
  } while (after !== undefined);
  return held;
}
