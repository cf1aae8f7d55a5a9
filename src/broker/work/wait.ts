import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Result } from "../../api/result.ts";
import type { Notice, OperationView } from "../../api/views.ts";
import { TROUBLED_STATES } from "../../api/vocabulary.ts";
import { rule } from "../../decide/core/draft.ts";
import { unsettledOf } from "../../decide/core/effect.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import {
  isCancelled,
  isFollowing,
  isPending,
  type Operation,
  promisesMerge,
} from "../../decide/core/operation.ts";
import { childSendFault, tokenFault } from "../../decide/core/rights.ts";
import { hear } from "../../decide/work/messages.ts";
import { refusal } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { lookForEnd } from "../background/follower.ts";
import { unseenNow } from "../commit/confirm.ts";
import { type Broker, decide, digestOf, type Request, requireVisible } from "../context.ts";
import { viewOf } from "../queries/views.ts";

const GOOD_NEWS: Notice["kind"][] = ["executed", "verified", "answered", "amended", "feedback", "told"];

/** Done is for something that was seen to go well, never for there being nothing to wait for. */
function resultOfWait({ notice, state, cause, staged }: OperationView, isStranded: boolean): Result {
  if (cause === "effect_unknown") return "unknown";
  if (staged && !isStranded && notice?.kind !== "answered") return "kept";
  if (TROUBLED_STATES.includes(state) || state === "closed" || notice?.kind === "refused") return "refused";
  const news = notice ? [notice, ...(notice.earlier ?? [])] : [];
  const wentWell = news.length > 0 && news.every(({ kind }) => GOOD_NEWS.includes(kind));
  return state === "verified" || wentWell ? "done" : "refused";
}

/** What is staged behind work that has closed still goes ahead if that is amended and finished. */
async function isStranded({ ledger }: Broker, { history }: Operation): Promise<boolean> {
  const key = history.conditions?.dependency_cancelled;
  const dependency = key ? await ledger.get("operation", key) : undefined;
  return dependency !== undefined && isCancelled(dependency);
}

/** Answers once nothing is pending, or there is a notice later than `after`. A former holder is told that it is one. */
export async function wait(request: Request, input: InputOf<"wait">): Promise<OutputOf<"wait">> {
  const { broker } = request;
  const { key, seconds = 0, after = Number.POSITIVE_INFINITY } = input;
  const tokenSha256 = digestOf(broker, input.claim_token);
  let landedBefore: number | undefined;
  let hasLookedForEnd = false;
  async function look(): Promise<OutputOf<"wait"> | undefined> {
    let operation = await requireVisible(request, key);
    landedBefore ??= operation.executed?.at(-1)?.receipt ?? 0;
    const fault = tokenSha256 && tokenFault(operation, await broker.ledger.get("claim", key), tokenSha256);
    if (fault)
      return { ...refusal([fault]), key, result: unsettledOf(operation).length > 0 ? "unknown" : undefined };
    const isReceiver = request.caller.name === operation.to;
    const hasUnheard = isReceiver && operation.unheard !== undefined;
    if (hasUnheard) operation = (await decide(broker, hear, { key })) ?? operation;
    const view = viewOf(operation, broker.ledger.now());
    const hasNews = hasUnheard || (operation.notice?.receipt ?? 0) > after;
    // Its agent hears of each landing. Anybody else waits for the work itself.
    const isUnmerged = isFollowing(operation) && promisesMerge(operation);
    if ((isPending(operation) || (isUnmerged && !isReceiver)) && view.state !== "uncertain" && !hasNews)
      return undefined;
    const hasSenders = (await broker.ledger.scan(INDEX.sendingFor(key), { limit: 1 })).length > 0;
    const underWay = hasSenders && (await broker.ledger.submit(rule(childSendFault), key));
    if (underWay) return { ...refusal([underWay]), key, result: "unknown" };
    const own = resultOfWait(view, await isStranded(broker, operation));
    const isKept =
      isUnmerged && (!isReceiver || view.notice?.kind === "feedback" || view.notice?.kind === "told");
    const result = isKept && view.state === "waiting" ? "kept" : own;
    const unseen = await unseenNow(broker, operation, landedBefore);
    if (unseen.length > 0 && isFollowing(operation) && !hasLookedForEnd) {
      // Its branch may have gone with a merge that has not been noticed yet.
      hasLookedForEnd = true;
      await lookForEnd(broker, key);
      if (!isFollowing(await requireVisible(request, key))) return look();
    }
    const isAboutLanding =
      result === "done" && (view.state === "verified" || view.notice?.kind === "executed");
    if (unseen.length === 0) return { decision: "SETTLED", result, operation: view };
    if (!isAboutLanding) return { decision: "SETTLED", result, operation: view, unseen };
    const isUndone = unseen.some(({ code }) => code === "effect_undone");
    return { decision: "SETTLED", result: isUndone ? "refused" : "unknown", operation: view, unseen };
  }
  const signal = seconds > 0 ? request.signal() : undefined;
  const settled = await broker.watchers.until(look, { key, timeoutMs: seconds * SECOND, signal });
  return (
    settled ?? {
      decision: "PENDING",
      operation: viewOf(await requireVisible(request, key), broker.ledger.now()),
    }
  );
}
