export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function isBlank(value: unknown): boolean {
  return isAbsent(value) || value === "";
}

/** The format's falsy values: JavaScript's, and empty lists and objects. */
export function isFalsy(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

export function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

export function isStringList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/** A member under a name that somebody else chose, so `constructor` is as absent as any other. */
export function own<T>(object: Readonly<Record<string, T>> | null | undefined, name: string): T | undefined {
  return object && Object.hasOwn(object, name) ? object[name] : undefined;
}

export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/**
 * `{ ...base, ...more }` for the hottest paths, and only for objects whose names are ours. Where a spread comes
 * first and members follow that it lacks, Node 20 makes a new shape each time, which is twenty times slower.
 */
export function merged<Base extends object, More extends object>(
  base: Base,
  more: More,
): Omit<Base, keyof More> & More {
  return Object.assign({}, base, more);
}
