import { hash } from "node:crypto";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { isNumber, own } from "../../protocol/values.ts";
import { inspectAside } from "../inspection-threads.ts";
import { refuseEffect } from "../request.ts";
import type { EndpointSettings } from "./endpoint.ts";

const PLACEHOLDER = /\{(\w+)\}/g;

/** All that is sent, but for the credential. */
export interface ExactRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string;
}

const malformed = (message: string) => refuseEffect("params_invalid", message);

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
  { path, body_schema, body_format }: EndpointSettings,
  params: Params,
  agent: string | undefined,
): Promise<string | undefined> {
  const inPath = [...path.matchAll(PLACEHOLDER)].map(([, name]) => name);
  const members = Object.entries(params).filter(([name]) => !inPath.includes(name));
  if (!body_schema) {
    if (members.length === 0) return undefined;
    throw malformed(`the endpoint takes no ${members.map(([name]) => name).join(", ")}`);
  }
  const body = Object.fromEntries(members);
  const fault = await inspectAside(agent, "checking the params against body_schema", "schemaFault", {
    schema: JSON.stringify(body_schema),
    body,
  });
  if (fault) throw malformed(fault);
  if (body_format !== "form") return canonical(body);
  return String(
    new URLSearchParams(
      Object.keys(body)
        .sort()
        .map((name): [string, string] => [name, textOf(body, name)]),
    ),
  );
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
      "content-type": body_format === "form" ? "application/x-www-form-urlencoded" : "application/json",
    }),
    "idempotency-key": hash("sha256", canonical([id, method, url, body ?? null])).slice(0, 32),
  };
  return { method, url, headers, body: body ?? "" };
}
