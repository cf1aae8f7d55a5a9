import { type Succession, successionText } from "../../api/admin.ts";
import { statementText } from "../../api/endpoint.ts";
import type { InputOf } from "../../api/endpoints.ts";
import { withKeyReplaced } from "../../api/registry-edits.ts";
import type { Answer } from "../../api/views.ts";
import { mayRenew, renew as renewRule } from "../../decide/admin/renew.ts";
import type { Renewal } from "../../decide/core/records.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { parseRegistry } from "../../protocol/registry.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { type Broker, withFreshChecks } from "../context.ts";
import { unauthorized } from "../handlers.ts";
import { type Membership, nextRegistry } from "./membership.ts";

/** The renewal that is open to whoever holds the token with this digest. Throws `unauthorized` if there is none. */
export async function requireRenewal(
  { ledger }: Broker,
  membership: Membership,
  name: string,
  held: string,
): Promise<Renewal> {
  const inForce = new Map(membership.tokens).get(name);
  const renewal = inForce === undefined ? undefined : await ledger.get("renewal", name);
  if (!renewal || !mayRenew(renewal, inForce, held)) throw unauthorized();
  return renewal;
}

/** The registry once each key that it holds has given way to the one that it named in the time that was lost. */
function withLostRotations(
  { home, crypto }: Broker,
  membership: Membership,
  name: string,
  successions: Succession[],
): JsonObject {
  let { document, registry } = membership;
  for (const { kid, next, sig } of successions) {
    const key = registry.agents.get(name)?.keys.find((each) => each.kid === kid);
    if (!key || !isSignedBy(key, successionText(home.settings.broker, name, next), sig, crypto)) continue;
    document = withKeyReplaced(document, name, kid, next);
    registry = parseRegistry(document);
  }
  return document;
}

/** The caller is a stranger until the signature holds, so no refusal here is receipted. */
export function renew(broker: Broker, held: string, { proof, ...input }: InputOf<"renew">): Promise<Answer> {
  const { name, restore, token_sha256: token } = input;
  return withFreshChecks(broker, async () => {
    const membership = await broker.membership.refresh();
    const renewal = await requireRenewal(broker, membership, name, held);
    const document = withLostRotations(broker, membership, name, input.successions ?? []);
    const agent = parseRegistry(document).agents.get(name);
    const key = agent?.keys.find(({ kid }) => kid === proof.kid);
    const text = statementText(broker.home.settings.broker, "renew", { ...input, replaces: held }, 0);
    if (!key || restore !== renewal.restore || !isSignedBy(key, text, proof.sig, broker.crypto)) {
      const remedy = "if it was enrolled after the backup, an operator must enrol it again";
      throw new WaybillError(
        "unauthorized",
        `the broker was restored, and does not know this key; ${remedy}`,
      );
    }
    if (token === renewal.token) return { decision: "UNCHANGED" };
    if (renewal.renewedFrom === held || [held, renewal.last, ...renewal.replaced].includes(token))
      return refusal([
        reason("proof_invalid", "a token is renewed once, and never to one that was used before"),
      ]);
    if (membership.hold?.restored?.registry === "backup" && !agent?.isOperator) {
      const cause = "the broker was restored, and admits only operators until one has confirmed the registry";
      return refusal([reason("broker_on_hold", cause)]);
    }
    const { next } = nextRegistry(document, membership.tokens, [[name, token]]);
    return broker.ledger.submit(renewRule, {
      next,
      details: {
        registry: document === membership.document ? undefined : document,
        new_tokens_for: [name],
        signed_with: proof.kid,
      },
      name,
      renewal: { ...renewal, token, renewedFrom: held },
      registryVersion: membership.version,
    });
  });
}
