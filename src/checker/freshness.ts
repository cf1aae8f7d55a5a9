import type { Handoff } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { HOUR, parseTime } from "../protocol/time.ts";

/** Check 4. */
export function checkFreshness(handoff: Handoff, policy: Policy, now: number): Reason[] {
  const { expires_at } = handoff.acceptance;
  const expiry = parseTime(expires_at);
  if (expiry === undefined)
    return [reason("bad_expires_at", "acceptance.expires_at must be a time with an offset")];
  if (expiry <= now) return [reason("handoff_expired", `the handoff expired at ${expires_at}`)];
  if (policy.maxTtlHours !== undefined && expiry - now > policy.maxTtlHours * HOUR) {
    return [
      reason("ttl_exceeded", `the receiver takes handoffs that last at most ${policy.maxTtlHours} hours`),
    ];
  }
  return [];
}
