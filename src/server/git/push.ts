import { resultOf } from "../../api/result.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { describeEffectAnswer, describeRefusal, describeWait } from "../../api/wording.ts";
import { proposeEffect } from "../../broker/commit/propose.ts";
import { stageOutcome } from "../../broker/commit/stage-outcome.ts";
import type { Broker } from "../../broker/context.ts";
import { isPushTo } from "../../connectors/git/connector.ts";
import { HEADS, ZERO_ID } from "../../connectors/git/refs.ts";
import type { PushCommand, PushRequest } from "../../connectors/git/serve/receive-pack.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";

const KEEP_ALIVE_MS = 10 * SECOND;

export function soleBranch(commands: readonly PushCommand[]): { branch: string; commit: string } | Reason {
  const malformed = (message: string) => reason("proposal_malformed", message);
  const [command] = commands;
  if (!command || commands.length > 1)
    return malformed(`one push takes one branch, and this has ${commands.length} refs`);
  if (!command.ref.startsWith(HEADS)) return malformed(`${command.ref} is not a branch`);
  if (command.new === ZERO_ID) return malformed("a branch cannot be deleted through the broker");
  return { branch: command.ref.slice(HEADS.length), commit: command.new };
}

export function proposePush(
  broker: Broker,
  key: string,
  tokenSha256: string,
  { remote, branch, commit }: { remote: string; branch: string; commit: string },
  push: PushRequest,
): Promise<EffectAnswer> {
  return proposeEffect(broker, key, tokenSha256, {
    fits: isPushTo(remote, branch),
    label: `push to ${remote}:${branch}`,
    proposed: { remote, branch, commit },
    reviewSecrets: push.options.includes("review-secrets"),
    payload: push.pack,
  });
}

/** Git fails for all but a push that was seen to land, and prints this beside the ref. */
function refusalOf(answer: EffectAnswer): string | undefined {
  if (answer.decision === "EXECUTED") return undefined;
  if (resultOf(answer) === "unknown") return "outcome unknown: effect_unconfirmed";
  return answer.decision === "STAGED"
    ? `staged: waiting for ${describeWait(answer.waiting_for)}`
    : answer.reasons[0]?.code;
}

export function lastWords(push: PushRequest, answer: EffectAnswer, key = answer.key): Buffer {
  const results = push.commands.map(({ ref }) => ({ ref, refusal: refusalOf(answer) }));
  return Buffer.concat([
    push.note(
      answer.decision === "REJECT" ? describeRefusal(answer, key) : describeEffectAnswer(answer, answer.key),
    ),
    push.report(results),
  ]);
}

/** The answer to `git push -o wait`: it holds on until the stage has ended, one way or the other. */
export async function* awaitingEnd(
  broker: Broker,
  push: PushRequest,
  staged: EffectAnswer & { decision: "STAGED" },
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const { key, effect, receipt } = staged;
  yield push.note(
    `Staged: waiting for ${describeWait(staged.waiting_for)}. It stays staged if you stop waiting.`,
  );
  while (!signal.aborted && !broker.watchers.isClosed) {
    const look = async () => stageOutcome(await broker.ledger.get("operation", key), effect, receipt);
    const end = await broker.watchers.until(look, { key, timeoutMs: KEEP_ALIVE_MS, signal });
    if (end) return yield lastWords(push, end, key);
    yield push.keepAlive();
  }
  yield lastWords(push, staged, key);
}
