import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { isObject } from "../../protocol/values.ts";
import { refuseEffect } from "../request.ts";

type Field = [name: string, value: string];

const isNested = (value: unknown) => typeof value === "object" && value !== null;

function fieldsOf(name: string, value: unknown, repeatsNames: boolean): Field[] {
  // An empty value is how a form clears a list, an object or a text.
  if (value === null || (isNested(value) && Object.keys(value).length === 0)) return [[name, ""]];
  if (Array.isArray(value)) {
    const placeOf = (index: number) => (value.some(isNested) ? `[${index}]` : repeatsNames ? "" : "[]");
    return value.flatMap((item, index) => fieldsOf(name + placeOf(index), item, repeatsNames));
  }
  if (!isObject(value)) return [[name, typeof value === "string" ? value : canonical(value)]];
  return Object.keys(value)
    .sort()
    .flatMap((key) => {
      if (/^$|[[\]]/.test(key))
        throw refuseEffect(
          "params_invalid",
          `in a form, a name inside ${name} cannot be empty or hold a bracket`,
        );
      return fieldsOf(`${name}[${key}]`, value[key], repeatsNames);
    });
}

/** As Stripe, Rails and PHP read one: `metadata[order]=17&expand[]=charge`. `repeatsNames` gives `to=a&to=b` for a list. */
export const formOf = (body: Params, repeatsNames: boolean) =>
  String(
    new URLSearchParams(
      Object.keys(body)
        .sort()
        .flatMap((name) => fieldsOf(name, body[name], repeatsNames)),
    ),
  );
