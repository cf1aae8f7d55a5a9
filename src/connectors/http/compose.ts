import { hash } from "node:crypto";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { isNumber, own } from "../../protocol/values.ts";
import { inspectAside } from "../inspection-threads.ts";
import { refuseEffect } from "../request.ts";
import type { EndpointSettings } from "./endpoint.ts";
import { formOf } from "./form.ts";

const PLACEHOLDER = /\{(\w+)\}/g;

/** All that is sent, but for the credential. */
export interface ExactRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string;
}

const malformed = (message: string) => refuseEffect("params_invalid", message);

const isForm = (format: EndpointSettings["body_format"]) => format !== undefined && format !== "json";

export const parametersIn = (path: string) => [...path.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);

/** What keeps an endpoint's schema from being used, if anything does. */
export async function bodySchemaDefect({ body_schema }: EndpointSettings): Promise<string | undefined> {
  return (
    body_schema && inspectAside(undefined, "reading body_schema", "schemaDefect", canonical(body_schema))
  );
}

function textOf(params: Params, name: string): string {
  const value = own(params, name);
  if ((typeof value === "string" && value !== "") || isNumber(value) || typeof value === "boolean")
    return String(value);
  throw malformed(`${name} is needed, as text or a number`);
}

export const fill = (template: string, params: Params, encode: (text: string, name: string) => string) =>
  template.replace(PLACEHOLDER, (_, name: string) => encode(textOf(params, name), name));

/** Each value stays inside its own segment. Some servers decode a slash before they route, so none is allowed. */
export function urlFor(origin: string, template: string, params: Params): string {
  const [path = "", ...query] = template.split("?");
  const segments = fill(path, params, (text, name) => {
    if (/[/\\;\p{Cc}]|^\.+$/u.test(text))
      throw malformed(`${name} cannot hold a slash, a semicolon or only dots`);
    return encodeURIComponent(text);
  });
  return origin + [segments, ...query.map((part) => fill(part, params, encodeURIComponent))].join("?");
}

async function bodyFor(
  endpoint: EndpointSettings,
  params: Params,
  agent: string | undefined,
): Promise<string | undefined> {
  const { path, body_schema, body_format } = endpoint;
  const inPath = parametersIn(path);
  const members = Object.entries(params).filter(([name]) => !inPath.includes(name));
  if (!body_schema) {
    if (members.length === 0) return undefined;
    throw malformed(`the endpoint takes no ${members.map(([name]) => name).join(", ")}`);
  }
  const body = Object.fromEntries(members);
  const fault = await inspectAside(agent, "checking the params against body_schema", "schemaFault", {
    schema: canonical(body_schema),
    body,
  });
  const defect = fault && (await bodySchemaDefect(endpoint));
  if (defect) throw refuseEffect("endpoint_unusable", `its body_schema cannot be used: ${defect}`);
  if (fault) throw malformed(fault);
  return isForm(body_format) ? formOf(body, body_format === "form-repeated") : canonical(body);
}

/** The same action with the same content always has the same Idempotency-Key. */
export async function composeRequest(
  endpoint: EndpointSettings,
  id: string,
  params: Params,
  agent: string | undefined,
): Promise<ExactRequest> {
  const { method, origin, path, body_format } = endpoint;
  const url = urlFor(origin, path, params);
  const body = await bodyFor(endpoint, params, agent);
  const headers = {
    ...Object.fromEntries(
      Object.entries(endpoint.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
    ),
    ...(body !== undefined && {
      "content-type": isForm(body_format) ? "application/x-www-form-urlencoded" : "application/json",
    }),
    "idempotency-key": hash("sha256", canonical([id, method, url, body ?? null])).slice(0, 32),
  };
  return { method, url, headers, body: body ?? "" };
}
