import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { LONGEST_PAUSE } from "../../decide/commit/stage.ts";
import { listEffects, outgoingOf, unsettledOf } from "../../decide/core/effect.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Operation } from "../../decide/core/operation.ts";
import type { TermRange } from "../../ledger/terms.ts";
import type { Broker, Request } from "../context.ts";
import { assertSeesAll } from "../identity/admin.ts";
import { pagesIn } from "./paging.ts";
import { findHold, lineOfWork } from "./stops.ts";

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

async function those(
  operations: Operation[],
  test: (each: Operation) => Promise<boolean>,
): Promise<Operation[]> {
  const passed = await Promise.all(operations.map(test));
  return operations.filter((_, index) => passed[index]);
}

/** What a hold cannot call back, and what the end of one lets out. */
export async function outgoing(
  request: Request,
  { agent, only }: InputOf<"outgoing">,
): Promise<OutputOf<"outgoing">> {
  assertSeesAll(request, "everybody's effects");
  const { broker, membership } = request;
  const left = {
    hold: agent === undefined ? undefined : membership.hold,
    pauses: membership.pauses?.filter((each) => each.agent !== agent),
  };
  const isMeant = async (each: Operation) =>
    agent === undefined ||
    (await lineOfWork(broker, each)).some(({ from, to }) => [from, to].includes(agent));
  const isLetOut = async (each: Operation) => !(await findHold(broker, left, each));
  const going = new Map<string, Operation>();
  // What waits only for something that goes out follows it.
  for (let ranges = only ? [] : [INDEX.dueBy(broker.ledger.now() + LONGEST_PAUSE)]; ranges.length > 0; ) {
    const ready = (await operationsIn(broker, ranges)).filter(
      (each) => !each.intent && !going.has(each.key) && outgoingOf(each).length > 0,
    );
    const more = await those(going.size === 0 ? await those(ready, isMeant) : ready, isLetOut);
    for (const each of more) going.set(each.key, each);
    ranges = more.flatMap(({ key }) => [INDEX.dependantsOf(key), INDEX.stagedBehind(key)]);
  }
  return {
    in_flight:
      listEffects(await those(await operationsIn(broker, [INDEX.underWay]), isMeant), unsettledOf) ?? [],
    going_out: listEffects([...going.values()], outgoingOf) ?? [],
  };
}
