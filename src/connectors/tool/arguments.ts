import type { CallDescription } from "../../api/review.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { isObject } from "../../protocol/values.ts";

type Shown = CallDescription["arguments"][number];

/** A name that could pass for a path is quoted. */
const memberOf = (path: string, name: string) =>
  /^[\p{L}\p{N}_$@-]+$/u.test(name) ? `${path}${path && "."}${name}` : `${path}[${JSON.stringify(name)}]`;

function flatten(name: string, value: unknown): Shown[] {
  if (typeof value === "string") return [{ name, value, is_text: true }];
  const parts = Array.isArray(value)
    ? value.flatMap((item, index) => flatten(`${name}[${index}]`, item))
    : Object.entries(isObject(value) ? value : {}).flatMap(([key, item]) =>
        flatten(memberOf(name, key), item),
      );
  return parts.length > 0 ? parts : [{ name, value: canonical(value), is_text: false }];
}

/** Every value of a call, each under its path, in the order that the tool's schema names them. */
export function argumentsToShow(values: Params, schema: Params): Shown[] {
  const named = Object.keys(isObject(schema.properties) ? schema.properties : {});
  const names = new Set([...named.filter((name) => Object.hasOwn(values, name)), ...Object.keys(values)]);
  return [...names].flatMap((name) => flatten(memberOf("", name), values[name]));
}
