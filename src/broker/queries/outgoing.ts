import type { OutputOf } from "../../api/endpoints.ts";
import type { OpenEffect } from "../../api/views.ts";
import { LONGEST_PAUSE } from "../../decide/commit/stage.ts";
import { listEffects, outgoingOf, unsettledOf } from "../../decide/core/effect.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Effect, Operation } from "../../decide/core/operation.ts";
import type { TermRange } from "../../ledger/terms.ts";
import type { Request } from "../context.ts";
import { assertSeesAll } from "../identity/admin.ts";
import { pagesIn } from "./paging.ts";

/** What a hold cannot call back, and what the end of one lets out. */
export async function outgoing(request: Request): Promise<OutputOf<"outgoing">> {
  assertSeesAll(request, "everybody's effects");
  const { ledger } = request.broker;
  async function effectsIn(
    range: TermRange,
    choose: (operation: Operation) => Effect[],
  ): Promise<OpenEffect[]> {
    const effects: OpenEffect[] = [];
    for await (const page of pagesIn(ledger, [range], 250)) {
      const operations = await ledger.getMany(
        "operation",
        page.map(({ key }) => key),
      );
      effects.push(
        ...(listEffects(
          operations.filter((each) => each !== undefined),
          choose,
        ) ?? []),
      );
    }
    return effects;
  }
  return {
    in_flight: await effectsIn(INDEX.underWay, unsettledOf),
    going_out: await effectsIn(INDEX.dueBy(ledger.now() + LONGEST_PAUSE), (operation) =>
      operation.intent ? [] : outgoingOf(operation),
    ),
  };
}
