import { WaybillError } from "../protocol/errors.ts";
import { JsonError, parseJson } from "../protocol/json.ts";
import { type Reason, reason, refusal } from "../protocol/reasons.ts";
import { parseRegistry, Registry } from "../protocol/registry.ts";
import type { CheckContext } from "./context.ts";
import { type Examination, examine } from "./examine.ts";
import { type PacketSource, readPacket } from "./read.ts";
import { type Verdict, verdictOf } from "./verdict.ts";

/** Parsed already, or JSON as text, bytes or a value, or a function that fetches one of these. */
export type RegistrySource = Registry | string | Uint8Array | object | (() => unknown);

export interface SourceContext extends Omit<CheckContext, "registry"> {
  registry?: RegistrySource | undefined;
}

/** Throws `registry_unreadable` or `registry_malformed`. Parse once, and hand the result to every check. */
export function loadRegistry(source: RegistrySource): Registry {
  try {
    const given = typeof source === "function" ? source() : source;
    if (given instanceof Registry) return given;
    return parseRegistry(typeof given === "string" || given instanceof Uint8Array ? parseJson(given) : given);
  } catch (cause) {
    if (!(cause instanceof JsonError)) throw cause;
    throw new WaybillError("registry_unreadable", `the registry cannot be read: ${cause.message}`, { cause });
  }
}

/** A `fault` is a lone reason that the format reports before it looks at any ledger. */
export function examineSource(source: PacketSource, context: SourceContext): Examination | { fault: Reason } {
  const read = readPacket(source);
  if ("fault" in read && read.fault.code !== "missing_handoff") return read;
  let registry: Registry | undefined;
  try {
    if (context.registry !== undefined) registry = loadRegistry(context.registry);
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    const code = error.code === "registry_malformed" ? error.code : "registry_unreadable";
    return { fault: reason(code, error.message) };
  }
  if ("packet" in read) return examine(read.packet, { ...context, registry });
  return read.isObject
    ? { handoff: undefined, findings: { structure: [read.fault] }, defaultsApplied: [] }
    : read;
}

/** The whole check, where there is no ledger. */
export function checkSource(source: PacketSource, context: SourceContext): Verdict {
  const examination = examineSource(source, context);
  return "fault" in examination ? refusal([examination.fault]) : verdictOf(examination, undefined);
}
