import { isObject, own } from "../protocol/values.ts";

/** Some models give `null` for each argument that they leave out. Where a schema names no members, a null is data. */
export function withoutOptionalNulls(value: unknown, schema: unknown): unknown {
  if (!isObject(schema)) return value;
  if (Array.isArray(value)) return value.map((item) => withoutOptionalNulls(item, schema.items));
  const { properties, required } = schema;
  if (!isObject(value) || !isObject(properties)) return value;
  const isOptional = (name: string) =>
    own(properties, name) !== undefined && !(Array.isArray(required) && required.includes(name));
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name, member]) => member !== null || !isOptional(name))
      .map(([name, member]) => [name, withoutOptionalNulls(member, own(properties, name))]),
  );
}
