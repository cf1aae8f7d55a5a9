import { fillCommand } from "../../api/commands.ts";
import { GIT_PUSH, GIT_TAG } from "../../api/effect-types.ts";
import { submodulesIn } from "../../api/submodules.ts";
import type { EffectAnswer, Link } from "../../api/views.ts";
import { isDeletion } from "../../api/wording.ts";
import { expectProposal } from "../../broker/commit/expect.ts";
import { type Broker, refuseFor } from "../../broker/context.ts";
import { asCaller } from "../../broker/handlers.ts";
import { noteSeen } from "../../broker/identity/sightings.ts";
import { handoffFor, type Opening, ticketlessGrants } from "../../broker/work/ticketless.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { opensForge } from "../../connectors/forge/writing.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { opensOneOff } from "../../decide/commit/grants.ts";
import type { Grant } from "../../decide/core/records.ts";
import { reason } from "../../protocol/reasons.ts";
import { distinct } from "../../protocol/values.ts";
import type { Gateway, PushedRef } from "./gateway.ts";
import { proposePush } from "./push.ts";

const MOST_PUSHERS = 1000;
/**
 * Git names its branch only after the advertisement. The likeliest is the one that the same token, or else the same
 * agent, pushed last. The oldest comes first.
 */
const lastPushes = new Map<string, { key: string; branch: string }>();

function notePush(pusher: string, key: string, branch: string): void {
  lastPushes.delete(pusher);
  lastPushes.set(pusher, { key, branch });
  for (const oldest of lastPushes.keys()) if (lastPushes.size > MOST_PUSHERS) lastPushes.delete(oldest);
}

function openingOf(remote: string, pushed: PushedRef): Opening {
  if ("tag" in pushed) {
    const { tag } = pushed;
    const purpose = `the tag ${tag} on ${remote}, with no ticket`;
    return { type: GIT_TAG, action: "tag", target: { remote, tag }, purpose };
  }
  const { branch } = pushed;
  const purpose = `${remote}:${branch}, with no ticket`;
  return { type: GIT_PUSH, action: "push", target: { remote, branch }, purpose };
}

/** The agent most likely means to add to its pull request, and would never learn that this cannot. */
function withNewsOfMerge(answer: EffectAnswer, { number }: Link): EffectAnswer {
  if (answer.decision === "REJECT" || isDeletion(answer.effect.pins)) return answer;
  const command = fillCommand("waybill pr create --head BRANCH --fill", {
    BRANCH: answer.effect.pins.branch,
  });
  const news = `Pull request ${number} of this branch has already been merged, so this push is new work and is not part of it. To get it merged too, open another pull request with \`${command}\`.`;
  return { ...answer, advice: [news, answer.advice].filter(Boolean).join(" ") };
}

/** What an agent's own token or a run token opens: a remote for which it has a grant of work with no ticket. */
export async function ticketlessGateway(
  broker: Broker,
  remote: string,
  tokenSha256: string,
): Promise<Gateway> {
  const credentials = { tokenSha256 };
  const { caller, grants } = await asCaller(broker, credentials, async (request) => ({
    caller: request.caller,
    grants: await ticketlessGrants(request, remote),
  }));
  noteSeen(broker, await broker.membership.current(), caller.name);
  const grant = "code" in grants ? undefined : grants.at(-1)?.signed;
  const pusher = (who: string) => JSON.stringify([broker.home.settings.broker, remote, who]);
  function standing() {
    if ("code" in grants) throw new EffectRefusal(grants);
    const bases = distinct(grants.flatMap(({ signed }) => signed.base ?? []));
    return {
      git: requireRemote(broker.remotes, remote),
      agent: grants[0]?.signed.receiver ?? "",
      remote,
      bases,
      mayUploadLfs: grants.some(({ signed }) => signed.lfs),
      submodules: grants.flatMap(({ signed }) => submodulesIn(signed)),
    };
  }
  const refuse: Gateway["refuse"] = (kind, fault) =>
    asCaller(broker, credentials, (request) => refuseFor(request, kind, undefined, [fault]));
  return {
    situation: { remote, grant, agent: caller.name, isTicketless: true, isRun: caller.run !== undefined },
    refuse,
    opensForge: !("code" in grants) && grants.some(({ signed }) => opensForge(signed, { remote })),
    readable: () => standing().git,
    terms: standing,
    async advertisePush() {
      const { git, bases, agent } = standing();
      const advertising = git.advertisePush("any", bases);
      const last = lastPushes.get(pusher(tokenSha256)) ?? lastPushes.get(pusher(agent));
      if (last) void expectProposal(broker, last.key, GIT_PUSH, { remote, branch: last.branch });
      return advertising;
    },
    spool: (pack) => standing().git.spool(pack),
    async decideRef(pushed, push) {
      if ("code" in grants) return refuse("effect", grants);
      const opening = openingOf(remote, pushed);
      const opens = ({ signed }: Grant) =>
        opensOneOff(signed, broker.connectors.get(GIT_TAG), opening.target);
      if ("tag" in pushed && !grants.some(opens)) {
        return refuse("effect", reason("exceeds_grant", `no grant allows the tag ${pushed.tag}`));
      }
      const found = await asCaller(broker, credentials, (request) => handoffFor(request, grants, opening));
      if ("decision" in found) return found;
      if ("branch" in pushed)
        for (const who of [tokenSha256, standing().agent]) notePush(pusher(who), found.key, pushed.branch);
      const answer = await proposePush(broker, found.key, tokenSha256, { remote, ...pushed }, push);
      return found.merged ? withNewsOfMerge(answer, found.merged) : answer;
    },
  };
}
