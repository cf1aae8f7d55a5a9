import { canonical } from "../protocol/canonical.ts";
import { JsonError, parseJson } from "../protocol/json.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";

export const MAX_PACKET_BYTES = 1024 * 1024;

/** A packet as JSON text, its bytes, or a value, which is copied before use. */
export type PacketSource = string | Uint8Array | object;

/** A packet with a handoff object, of which nothing more is known. */
export interface UncheckedPacket {
  handoff: JsonObject;
  signature?: unknown;
}

/** `isObject` marks JSON that is an object, and only lacks its handoff. */
export type PacketReading = { packet: UncheckedPacket } | { fault: Reason; isObject?: boolean };

export function readPacket(source: PacketSource): PacketReading {
  try {
    const text = typeof source === "string" || source instanceof Uint8Array ? source : canonical(source);
    if (isTooLarge(text)) throw new JsonError("unreadable", "it is over the limit of 1 MiB");
    const value = parseJson(text);
    if (isObject(value) && isObject(value.handoff)) {
      return { packet: { handoff: value.handoff, signature: value.signature } };
    }
    return {
      fault: reason("missing_handoff", "the packet has no handoff object"),
      isObject: isObject(value),
    };
  } catch (error) {
    if (error instanceof JsonError) return { fault: jsonFault(error) };
    throw error;
  }
}

/** A UTF-16 unit takes one to three bytes, so most text needs no encoding to be measured. */
function isTooLarge(text: string | Uint8Array): boolean {
  if (text.length > MAX_PACKET_BYTES) return true;
  if (typeof text !== "string" || text.length * 3 <= MAX_PACKET_BYTES) return false;
  return new TextEncoder().encode(text).length > MAX_PACKET_BYTES;
}

function jsonFault({ fault, key, message }: JsonError): Reason {
  const complaint = `the packet cannot be read: ${message}`;
  if (fault === "duplicate_key") return reason("duplicate_field", complaint, key);
  if (fault === "non_finite_number") return reason("malformed", complaint, "non_finite_number");
  return reason("packet_unreadable", complaint);
}
