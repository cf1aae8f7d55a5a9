import { GIT_TAG } from "../../api/effect-types.ts";
import { resultOf } from "../../api/result.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { describeEffectAnswer, describeWait } from "../../api/wording.ts";
import { proposeEffect } from "../../broker/commit/propose.ts";
import { stageOutcome } from "../../broker/commit/stage-outcome.ts";
import type { Broker } from "../../broker/context.ts";
import { isPushTo } from "../../connectors/git/connector.ts";
import type { PushRequest } from "../../connectors/git/serve/receive-pack.ts";
import { isTagAt } from "../../connectors/git/tag-connector.ts";
import type { Wanted } from "../../decide/commit/plan.ts";
import { listed } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import type { PushContent, PushedRef } from "./gateway.ts";
import type { RefAnswer } from "./refs.ts";

const KEEP_ALIVE_MS = 10 * SECOND;

/** A tag that waits was answered as kept, so one of another name never takes its place in the plan. */
async function wantedTag(broker: Broker, key: string, remote: string, tag: string): Promise<Wanted> {
  const { stages = [] } = (await broker.ledger.get("operation", key)) ?? {};
  const waiting = stages.filter(({ type, pins }) => type === GIT_TAG && pins.remote === remote);
  const own = waiting.find(({ pins }) => pins.tag === tag);
  const isFree = (name: string) =>
    own ? own.action === name : waiting.every(({ action }) => action !== name);
  const others = waiting.flatMap(({ pins }) => (own ? [] : (pins.tag ?? [])));
  return {
    fits: (planned) => isTagAt(remote, tag)(planned) && isFree(planned.name),
    label: `tag ${tag} on ${remote}${others.length > 0 ? `, beside the staged ${listed(others)},` : ""}`,
  };
}

export async function proposePush(
  broker: Broker,
  key: string,
  tokenSha256: string,
  pushed: PushedRef & { remote: string },
  push: PushContent,
): Promise<EffectAnswer> {
  const { remote } = pushed;
  const content = { reviewSecrets: push.options.includes("review-secrets"), payload: push.pack };
  if ("tag" in pushed) {
    const wanted = await wantedTag(broker, key, remote, pushed.tag);
    return proposeEffect(broker, key, tokenSha256, { ...wanted, proposed: pushed, ...content });
  }
  const { branch, commit, seen } = pushed;
  return proposeEffect(broker, key, tokenSha256, {
    fits: isPushTo(remote, branch),
    label: `push to ${remote}:${branch}`,
    proposed: { remote, branch, commit },
    seen,
    wasExpected: true,
    ...content,
  });
}

/** Git fails for all but a push that was seen to land, and prints this beside the ref. */
function refusalOf(answer: RefAnswer["answer"]): string | undefined {
  if (answer.decision === "EXECUTED") return undefined;
  if (answer.decision === "FAILED") return answer.code;
  if (resultOf(answer) === "unknown") return "outcome unknown: effect_unconfirmed";
  return answer.decision === "STAGED"
    ? `staged: waiting for ${describeWait(answer.waiting_for)}`
    : answer.reasons[0]?.code;
}

function wordsOf({ answer, situation }: RefAnswer): string {
  if (answer.decision === "FAILED")
    return `${answer.message}\nBefore pushing again, see where it stands with \`waybill status\`.`;
  return describeEffectAnswer(answer, situation);
}

export function lastWords(push: PushRequest, answers: readonly RefAnswer[]): Buffer {
  const headed = (each: RefAnswer) =>
    answers.length > 1 ? `${each.refs.join(" ")}:\n${wordsOf(each).replace(/^/gm, "  ")}` : wordsOf(each);
  return Buffer.concat([
    push.note(answers.map(headed).join("\n")),
    push.report(
      answers.flatMap(({ refs, answer }) => refs.map((ref) => ({ ref, refusal: refusalOf(answer) }))),
    ),
  ]);
}

/** The answer to `git push -o wait`: it holds on until each stage has ended, one way or the other. */
export async function* awaitingEnd(
  broker: Broker,
  push: PushRequest,
  answers: readonly RefAnswer[],
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const ends: RefAnswer[] = [];
  for (const { answer, ...asked } of answers) {
    let end: EffectAnswer | undefined;
    if (answer.decision === "STAGED") {
      const { key, effect, receipt, waiting_for } = answer;
      const look = async () => stageOutcome(await broker.ledger.get("operation", key), effect, receipt);
      yield push.note(
        `Staged: waiting for ${describeWait(waiting_for)}. It stays staged if you stop waiting.`,
      );
      while (!end && !signal.aborted && !broker.watchers.isClosed) {
        end = await broker.watchers.until(look, { key, timeoutMs: KEEP_ALIVE_MS, signal });
        if (!end) yield push.keepAlive();
      }
    }
    ends.push({ ...asked, answer: end ?? answer });
  }
  yield lastWords(push, ends);
}
