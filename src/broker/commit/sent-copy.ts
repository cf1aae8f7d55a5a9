// A push can be read back from its repository, but the arguments of a call cannot. So where nobody has read an
// effect beforehand, the broker keeps what its review would have shown, for "While you were away".
import { type Description, descriptionSchema } from "../../api/review.ts";
import type { Inspected } from "../../connectors/connector.ts";
import { pinsWholly } from "../../decide/commit/approvals.ts";
import { rule } from "../../decide/core/draft.ts";
import type { Intent } from "../../decide/core/operation.ts";
import { messageOf } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import type { Broker } from "../context.ts";

const LARGEST_BYTES = 256 * 1024;

const blobOf = (intentId: number) => `sent/${intentId}`;

const putCopy = rule((draft, { id, bytes }: { id: number; bytes: Uint8Array }) =>
  draft.putBlob(blobOf(id), bytes),
);

/** Never fails, since the effect is on its way whatever becomes of the copy. */
export async function keepSentCopy(broker: Broker, intent: Intent, inspected: Inspected): Promise<void> {
  const wasRead = intent.approvals.some((approval) => pinsWholly(approval, intent.pins));
  if (wasRead || broker.connectors.get(intent.type)?.landed) return;
  try {
    const bytes = Buffer.from(JSON.stringify(await inspected.describe()));
    if (bytes.length <= LARGEST_BYTES) await broker.ledger.submit(putCopy, { id: intent.id, bytes });
  } catch (error) {
    broker.log.error({ cause: messageOf(error) }, "a copy of what was sent could not be kept");
  }
}

export async function readSentCopy({ ledger }: Broker, intentId: number): Promise<Description | undefined> {
  const bytes = await ledger.blob(blobOf(intentId));
  return bytes && descriptionSchema.parse(parseJson(bytes));
}
