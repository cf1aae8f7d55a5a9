import { INDEX } from "../../decide/core/indexes.ts";
import { maySee } from "../../decide/core/journal.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { listed } from "../../protocol/reasons.ts";
import { findVisible, type Request } from "../context.ts";
import { entriesIn } from "./paging.ts";

async function visibleIn({ broker, caller }: Request, range: TermRange, most: number): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of entriesIn(broker.ledger, [range], 20)) {
    const operation = await broker.ledger.get("operation", key);
    if (operation && maySee(operation, caller) && keys.push(key) === most) break;
  }
  return keys;
}

/** Keys that the broker made say nothing, and one branch name can be in two repositories. */
async function withSummary({ broker }: Request, key: string): Promise<string> {
  const { terms } = (await broker.ledger.get("operation", key)) ?? {};
  return terms?.ticketless ? `${key} (${terms.summary})` : key;
}

/**
 * A name that is no key may be the branch of one open handoff. With `orEnded`, for a caller who only looks,
 * a branch that has none means the handoff that ended last. Anything else is given back as it is.
 */
export async function keyMeant(request: Request, name: string, { orEnded = false } = {}): Promise<string> {
  if (await findVisible(request, name)) return name;
  const open = await visibleIn(request, INDEX.openOnBranch(name), 10);
  if (open.length > 1)
    throw new WaybillError(
      "request_malformed",
      `${name} has several open handoffs; name one: ${listed(await Promise.all(open.map((key) => withSummary(request, key))))}`,
    );
  const [key = name] =
    open.length === 0 && orEnded ? await visibleIn(request, INDEX.endedOnBranch(name), 1) : open;
  return key;
}
