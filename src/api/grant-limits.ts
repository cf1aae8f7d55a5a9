// What a grant may demand of the arguments of the effects that it covers.
import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import type { Params } from "../protocol/packet.ts";
import { isNumber, own } from "../protocol/values.ts";

export const grantLimitsSchema = z.strictObject({
  /** Arguments that must have exactly these values. */
  equal: z.optional(z.record(z.string(), z.unknown())),
  /** Arguments that must be numbers, no greater than these, and not negative unless these are. */
  at_most: z.optional(z.record(z.string(), z.number())),
});
export type GrantLimits = z.infer<typeof grantLimitsSchema>;

/** An argument that is left out meets no limit, since the target would choose its value. */
export function isWithinLimits({ equal = {}, at_most = {} }: GrantLimits = {}, values: Params = {}): boolean {
  return (
    Object.entries(equal).every(
      ([name, wanted]) => Object.hasOwn(values, name) && canonical(values[name]) === canonical(wanted),
    ) &&
    Object.entries(at_most).every(([name, most]) => {
      const value = own(values, name);
      // To many targets, -1 means no limit and a negative amount goes the other way.
      return isNumber(value) && value <= most && (value >= 0 || most < 0);
    })
  );
}

export const describeLimits = ({ equal = {}, at_most = {} }: GrantLimits = {}) =>
  [
    ...Object.entries(equal).map(([name, value]) => `${name} = ${canonical(value)}`),
    ...Object.entries(at_most).map(([name, most]) => `${most < 0 ? "" : "0 <= "}${name} <= ${most}`),
  ].join(", ");
