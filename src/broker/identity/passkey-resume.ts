import { type HoldInForce, resumeText } from "../../api/agents.ts";
import type { ConsoleInput } from "../../api/console.ts";
import type { Answer } from "../../api/views.ts";
import { holdId } from "../../decide/admin/hold.ts";
import { isAssertedBy } from "../../protocol/passkey.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { type Request, refuseFor } from "../context.ts";
import { holdView } from "../queries/stops.ts";
import { lift } from "./admin.ts";
import type { Membership } from "./membership.ts";

type Input = ConsoleInput<"resumeWithPasskey">;

export const holdsInForce = ({ hold, pauses = [] }: Membership): HoldInForce[] =>
  [...(hold ? [hold] : []), ...pauses].map((each) => ({
    ...holdView(each),
    id: holdId(each),
    restored: each.restored !== undefined,
  }));

function passkeyFault(
  { broker, caller, membership }: Request,
  { proof, ...input }: Input,
): Reason | undefined {
  if (proof.registry_version !== membership.version)
    return reason("proof_invalid", "the registry has changed since it was read");
  const passkey = membership.registry.agents.get(caller.name)?.passkeys.find(({ kid }) => kid === proof.kid);
  const text = resumeText(broker.home.settings.broker, input, membership.version);
  if (!passkey || !isAssertedBy(passkey, text, proof, broker.crypto))
    return reason("proof_invalid", `no passkey of ${caller.name} signed the request`);
  if (!passkey.may.includes("resume"))
    return reason("not_permitted", "this passkey was not enrolled to resume; use waybill resume");
  // That takes a look at the registry and at each open effect, which only the command line offers.
  if (input.agent === undefined && membership.hold?.restored)
    return reason(
      "not_permitted",
      "a passkey cannot lift the hold that follows a restore; use waybill resume",
    );
  return undefined;
}

/** A session starts nothing by itself. The signature names one hold, so it can never lift a later one. */
export async function resumeWithPasskey(request: Request, input: Input): Promise<Answer> {
  const { agent, hold, proof } = input;
  const fault = passkeyFault(request, input);
  if (fault) return refuseFor(request, agent === undefined ? "hold" : "pause", undefined, [fault]);
  const answer = await lift(request, { agent, hold, registry_confirmed: false }, proof.kid);
  if (answer.decision === "RECORDED") await request.broker.checkpoint();
  return answer;
}
