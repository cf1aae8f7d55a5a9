// A token for one repository also reads those of its submodules that its signer included.
import type { Submodule } from "../../api/submodules.ts";
import type { Broker } from "../../broker/context.ts";
import { submodulesOf } from "../../broker/home/submodules.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { reason } from "../../protocol/reasons.ts";
import type { Gateway } from "./gateway.ts";

/** All that the base names. Those that this token may fetch have a `remote`. */
export async function listSubmodules(broker: Broker, gateway: Gateway): Promise<Submodule[]> {
  gateway.readable();
  const { remote, bases, submodules } = gateway.terms();
  const lists = await Promise.all(
    (bases.length > 0 ? bases : [undefined]).map((base) => submodulesOf(broker, remote, base, submodules)),
  );
  return [...new Map(lists.flat().map((each) => [each.name, each])).values()];
}

/** What the superproject's token opens of the remote `name`. No refusal tells whether the broker has such a remote. */
export async function submoduleGateway(broker: Broker, parent: Gateway, name: string): Promise<Gateway> {
  const fault = await listSubmodules(broker, parent).then(
    (all) =>
      all.some(({ remote }) => remote === name)
        ? undefined
        : reason(
            "submodule_not_allowed",
            `${name} is not a submodule of the base that this work was signed with`,
          ),
    (error) => (error instanceof EffectRefusal ? error.reason : Promise.reject(error)),
  );
  const readOnly = reason("submodule_not_allowed", `${name} is a submodule here, and can only be fetched`);
  const refuseWrite = (): never => {
    throw new EffectRefusal(fault ?? readOnly);
  };
  return {
    situation: { ...parent.situation, remote: name },
    refuse: parent.refuse,
    readable: () => (fault ? refuseWrite() : requireRemote(broker.remotes, name)),
    terms: refuseWrite,
    advertisePush: async () => refuseWrite(),
    spool: async () => refuseWrite(),
    decideRef: async () => parent.refuse("effect", fault ?? readOnly),
  };
}
