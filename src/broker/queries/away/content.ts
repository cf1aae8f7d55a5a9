import type { ConsoleInput, ConsoleOutput } from "../../../api/console.ts";
import { EffectRefusal } from "../../../connectors/connector.ts";
import { mayReview } from "../../../decide/commit/approve.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { readSentCopy } from "../../commit/sent-copy.ts";
import { type Request, requireVisible } from "../../context.ts";
import { effectOf, isLanding } from "./reviews.ts";
import { receiptAt } from "./unreviewed.ts";

const NOT_A_REVIEWER = "Only its sender, its agent's approvers and operators may read what it changed.";
const NOT_KEPT =
  "The broker has no copy of the text or the arguments that it sent. Its receipt identifies them by their digests.";

/** What landed is read by those who could have reviewed it. */
async function findLanding(request: Request, seq: number) {
  const { broker, caller, membership } = request;
  const receipt = await receiptAt(broker.ledger, seq);
  if (!receipt?.handoff || !isLanding(receipt))
    throw new WaybillError("request_malformed", `receipt ${seq} does not record an effect that landed`);
  const operation = await requireVisible(request, receipt.handoff.idempotency_key);
  if (!caller.isHuman || !mayReview(membership.registry, caller, operation)) return undefined;
  const { type, pins } = effectOf(receipt);
  return {
    open: () => broker.connectors.get(type)?.landed?.(pins, receipt.observed ?? {}),
    copy: () => (receipt.intent === undefined ? undefined : readSentCopy(broker, receipt.intent)),
    output: operation.executed?.find((effect) => effect.receipt === seq)?.output?.value,
  };
}

function lackOf(error: unknown): { lack: string } {
  if (error instanceof EffectRefusal) return { lack: `It cannot be read now: ${error.reason.message}.` };
  throw error;
}

export async function landed(
  request: Request,
  { receipt }: ConsoleInput<"landed">,
): Promise<ConsoleOutput<"landed">> {
  const landing = await findLanding(request, receipt);
  if (!landing) return { lack: NOT_A_REVIEWER };
  try {
    const atTarget = await landing.open()?.describe();
    if (atTarget) return atTarget;
    const description = await landing.copy();
    return { description, output: landing.output, lack: description ? undefined : NOT_KEPT };
  } catch (error) {
    return lackOf(error);
  }
}

export async function landedFile(
  request: Request,
  { receipt, commit, path }: ConsoleInput<"landedFile">,
): Promise<ConsoleOutput<"landedFile">> {
  const landing = await findLanding(request, receipt);
  if (!landing) return { lack: NOT_A_REVIEWER };
  try {
    return (await landing.open()?.readFile(commit, path)) ?? { lack: "it has no files" };
  } catch (error) {
    return lackOf(error);
  }
}
