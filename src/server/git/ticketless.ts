import { GIT_PUSH } from "../../api/effect-types.ts";
import { type Broker, refuseFor } from "../../broker/context.ts";
import { asCaller } from "../../broker/handlers.ts";
import { handoffFor, ticketlessGrants } from "../../broker/work/ticketless.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { distinct } from "../../protocol/values.ts";
import type { Gateway } from "./gateway.ts";
import { proposePush, soleBranch } from "./push.ts";

/** What an agent's own token or a run token opens: a remote for which it has a grant of work with no ticket. */
export async function ticketlessGateway(
  broker: Broker,
  remote: string,
  tokenSha256: string,
): Promise<Gateway> {
  const credentials = { tokenSha256 };
  const grants = await asCaller(broker, credentials, (request) => ticketlessGrants(request, remote));
  function standing() {
    if ("code" in grants) throw new EffectRefusal(grants);
    const bases = distinct(grants.flatMap(({ signed }) => signed.base ?? []));
    return { git: requireRemote(broker.remotes, remote), bases };
  }
  const refuse: Gateway["refuse"] = (kind, fault) =>
    asCaller(broker, credentials, (request) => refuseFor(request, kind, undefined, [fault]));
  return {
    refuse,
    readable: () => standing().git,
    async advertisePush() {
      const { git, bases } = standing();
      return git.advertisePush("any", bases);
    },
    async decidePush(push) {
      if ("code" in grants) return refuse("effect", grants);
      const pushed = soleBranch(push.commands);
      if ("code" in pushed) return refuse("effect", pushed);
      const { branch } = pushed;
      const purpose = `${remote}:${branch}, with no ticket`;
      const opening = { type: GIT_PUSH, action: "push", target: { remote, branch }, purpose };
      const found = await asCaller(broker, credentials, (request) => handoffFor(request, grants, opening));
      return "decision" in found
        ? found
        : proposePush(broker, found.key, tokenSha256, { remote, ...pushed }, push);
    },
  };
}
