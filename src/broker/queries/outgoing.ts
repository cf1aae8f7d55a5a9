import type { OutputOf } from "../../api/endpoints.ts";
import { LONGEST_PAUSE } from "../../decide/commit/stage.ts";
import { listEffects, outgoingOf, unsettledOf } from "../../decide/core/effect.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Operation } from "../../decide/core/operation.ts";
import type { TermRange } from "../../ledger/terms.ts";
import type { Broker, Request } from "../context.ts";
import { assertSeesAll } from "../identity/admin.ts";
import { pagesIn } from "./paging.ts";

async function operationsIn({ ledger }: Broker, ranges: TermRange[]): Promise<Operation[]> {
  const found: (Operation | undefined)[] = [];
  for await (const page of pagesIn(ledger, ranges, 250))
    found.push(
      ...(await ledger.getMany(
        "operation",
        page.map(({ key }) => key),
      )),
    );
  return found.filter((each) => each !== undefined);
}

/** What a hold cannot call back, and what the end of one lets out. */
export async function outgoing(request: Request): Promise<OutputOf<"outgoing">> {
  assertSeesAll(request, "everybody's effects");
  const { broker } = request;
  const going = new Map<string, Operation>();
  // What waits only for something that goes out follows it.
  for (let ranges = [INDEX.dueBy(broker.ledger.now() + LONGEST_PAUSE)]; ranges.length > 0; ) {
    const more = (await operationsIn(broker, ranges)).filter(
      (each) => !each.intent && !going.has(each.key) && outgoingOf(each).length > 0,
    );
    for (const each of more) going.set(each.key, each);
    ranges = more.flatMap(({ key }) => [INDEX.dependantsOf(key), INDEX.stagedBehind(key)]);
  }
  return {
    in_flight: listEffects(await operationsIn(broker, [INDEX.underWay]), unsettledOf) ?? [],
    going_out: listEffects([...going.values()], outgoingOf) ?? [],
  };
}
