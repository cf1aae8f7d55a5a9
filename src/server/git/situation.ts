// What the broker knows about a refused git request, so that the refusal can show commands with real arguments.
import { GIT_PUSH } from "../../api/effect-types.ts";
import type { Situation } from "../../api/next-steps.ts";
import { loadHandoff } from "../../broker/commit/facts.ts";
import type { Broker } from "../../broker/context.ts";
import { isPushTo } from "../../connectors/git/connector.ts";
import { ZERO_ID } from "../../connectors/git/refs.ts";
import { isText } from "../../protocol/values.ts";
import type { Gateway, PushedRef } from "./gateway.ts";
import type { RefAnswer } from "./refs.ts";

function askedFor(pushed: PushedRef | undefined): Situation {
  if (!pushed) return {};
  if ("tag" in pushed) return { tag: pushed.tag };
  return { branch: pushed.branch, commit: pushed.commit === ZERO_ID ? undefined : pushed.commit };
}

async function workUnder(broker: Broker, key: string, remote = ""): Promise<Situation> {
  const operation = await broker.ledger.get("operation", key);
  if (!operation?.terms) return {};
  const { terms, to, from } = operation;
  const grant = terms.grant === undefined ? undefined : await broker.ledger.get("grant", terms.grant);
  const plan = (await loadHandoff(broker, terms)).planned_actions ?? [];
  const branch = plan.findLast(isPushTo(remote))?.params?.branch;
  const pushes = plan.filter(({ tool }) => tool === GIT_PUSH).length;
  return {
    agent: to,
    sender: terms.ticketless ? undefined : from,
    planned: { branch: isText(branch) ? branch : undefined, pushes },
    ...(grant && { grant: grant.signed }),
  };
}

/** Never fails: the refusal stands, and its commands keep their placeholders, if the ledger cannot be read. */
export async function situationOf(
  broker: Broker,
  { situation }: Gateway,
  key: string | undefined,
  pushed?: PushedRef,
): Promise<Situation> {
  const work = key === undefined ? {} : await workUnder(broker, key, situation.remote).catch(() => ({}));
  return { ...situation, ...work, ...askedFor(pushed), key };
}

/** Only an answer that is a refusal, or that may turn into one while git waits, costs a read of the ledger. */
export function situated(broker: Broker, gateway: Gateway, answers: RefAnswer[], isWaiting: boolean) {
  return Promise.all(
    answers.map(async (each): Promise<RefAnswer> => {
      const { answer, pushed } = each;
      return answer.decision === "REJECT" || (isWaiting && answer.decision === "STAGED")
        ? { ...each, situation: await situationOf(broker, gateway, answer.key, pushed) }
        : each;
    }),
  );
}
