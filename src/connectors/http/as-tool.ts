import { isObject, isStringList } from "../../protocol/values.ts";
import type { OfferedCall } from "../connector.ts";
import { parametersIn } from "./compose.ts";
import type { EndpointSettings } from "./endpoint.ts";

/** An endpoint as an agent sees it among its tools: the parameters of its path, and those of its body. */
export function asTool(name: string, endpoint: EndpointSettings): OfferedCall {
  const { method, origin, path, description, body_schema: body = {} } = endpoint;
  const inPath = parametersIn(path);
  const properties = {
    ...(isObject(body.properties) ? body.properties : {}),
    ...Object.fromEntries(inPath.map((each) => [each, { type: "string" }])),
  };
  const required = [...new Set([...inPath, ...(isStringList(body.required) ? body.required : [])])];
  return {
    name,
    description: description ?? `Sends ${method} ${origin}${path}`,
    input_schema: { ...body, type: "object", properties, required },
    is_read: false,
    target: { endpoint: name },
  };
}
