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

/** As servers match names: Go's ignore case, and others take `dryRun` for `dry_run`. */
const folded = (name: string) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[-_\s]/g, "");

/** An argument that the schema lacks, and that a server could read in place of one which a plan or a grant has fixed. */
export function lookalikeFault(values: Params, schema: Params): string | undefined {
  const known = new Set(Object.keys(isObject(schema.properties) ? schema.properties : {}));
  const first = new Map([...known].map((name) => [folded(name), name]));
  for (const name of Object.keys(values).filter((each) => !known.has(each))) {
    const other = first.get(folded(name));
    if (other !== undefined) return `the tool could take ${name} for ${other}; give only ${other}`;
    first.set(folded(name), name);
  }
  return undefined;
}

/** Every value of a call, each under its path, in the order that the tool's schema names them. */
export function argumentsToShow(values: Params, schema: Params): Shown[] {
  const named = Object.keys(isObject(schema.properties) ? schema.properties : {});
  const names = new Set([...named.filter((name) => Object.hasOwn(values, name)), ...Object.keys(values)]);
  return [...names].flatMap((name) => flatten(memberOf("", name), values[name]));
}
