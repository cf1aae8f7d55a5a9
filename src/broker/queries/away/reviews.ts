// Whether a person reviewed an effect, told from receipts alone.
import type { Link } from "../../../api/views.ts";
import { pinsWholly } from "../../../decide/commit/approvals.ts";
import type { BrokerReceipt } from "../../../lifecycle/announcement.ts";
import type { Approval } from "../../../protocol/packet.ts";
import type { JsonObject } from "../../../protocol/values.ts";

/** The members of a receipt that say what an effect was, and what allowed it. */
export interface EffectReceipt extends BrokerReceipt {
  approval?: Approval;
  /** Absent if an operator settled the effect. Then the receipt of its `intent`, if it has one, holds them. */
  approvals?: Approval[];
  intent?: number;
  /** In the receipt of an intent. */
  registry_version?: number;
  waited_ms?: number;
  observed?: JsonObject;
  link?: Link;
}

export const isLanding = ({ kind, decision }: BrokerReceipt) => kind === "effect" && decision === "executed";

export function effectOf({ effect }: BrokerReceipt) {
  const { action = "", type = "", fingerprint, ...pins } = effect ?? {};
  return { action, type, pins, fingerprint };
}

/** A line that lacks all of these is of no use to `Reviews`, and need not be parsed. */
export const MAY_BEAR_ON_REVIEWS = /"decision":"(?:staged|approval_accepted|executed)"/;

const MAX_REMEMBERED = 10_000;

function remember<V>(map: Map<string, V>, key: string, value: V): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_REMEMBERED) map.delete(map.keys().next().value ?? "");
}

/** Follows receipts in order. It remembers only so much, so it may miss a review, and never makes one up. */
export class Reviews {
  /** By operation and action. */
  readonly #staged = new Map<string, ReturnType<typeof effectOf>>();
  /** By an approval's signature: the fingerprint of the effect that was staged when it was given, and that it names wholly. */
  readonly #reviewed = new Map<string, string | undefined>();

  add(receipt: EffectReceipt): void {
    const { decision, handoff, approval, waited_ms } = receipt;
    const placeOf = (action: string) => `${handoff?.idempotency_key}\n${action}`;
    if (decision === "staged" || decision === "executed") {
      const effect = effectOf(receipt);
      if (decision === "staged") remember(this.#staged, placeOf(effect.action), effect);
      else this.#staged.delete(placeOf(effect.action));
    }
    if (decision !== "approval_accepted" || !approval || waited_ms === undefined) return;
    const stage = this.#staged.get(placeOf(approval.action));
    if (stage && pinsWholly(approval, stage.pins))
      remember(this.#reviewed, String(approval.sig), stage.fingerprint);
  }

  /** Whether one of these approvals was given for this very effect while it waited. */
  covers(landing: EffectReceipt, approvals: readonly Approval[]): boolean {
    const { fingerprint } = effectOf(landing);
    return (
      fingerprint !== undefined &&
      approvals.some(({ sig }) => this.#reviewed.get(String(sig)) === fingerprint)
    );
  }
}
