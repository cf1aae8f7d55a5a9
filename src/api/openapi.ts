import * as z from "zod/mini";
import { ENROLMENT, RENEWAL } from "./admin.ts";
import { type Endpoint, errorSchema } from "./endpoint.ts";
import { ENDPOINTS } from "./endpoints.ts";
import { refusalSchema } from "./views.ts";
import { exportQuerySchema, receiptQuerySchema } from "./work.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** What the schema accepts, so an answer's leaves room for members that a later broker adds. */
export function jsonSchemaOf(schema: z.ZodMiniType): JsonSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return rest;
}

const json = (schema: object) => ({ "application/json": { schema } });
const shared = (section: string, name: string) => ({ $ref: `#/components/${section}/${name}` });

const FAILURES = { default: shared("responses", "Failure") };
const REFUSALS = { 403: shared("responses", "Refusal"), 409: shared("responses", "Refusal") };

/** Collects the definitions of recursive schemas, which a document must keep in one place. */
class Definitions {
  readonly schemas: Record<string, unknown> = {};

  of(name: string, schema: z.ZodMiniType): JsonSchema {
    const text = JSON.stringify(jsonSchemaOf(schema)).replaceAll(
      '"#/$defs/',
      `"#/components/schemas/${name}`,
    );
    const { $defs = {}, ...rest }: JsonSchema = JSON.parse(text);
    for (const [id, definition] of Object.entries($defs)) this.schemas[name + id] = definition;
    return rest;
  }
}

function parametersOf({ properties = {}, required = [] }: JsonSchema, names: string[], place: string) {
  return names.map((name) => ({
    name,
    in: place,
    required: place === "path" || required.includes(name),
    schema: properties[name],
  }));
}

function operationOf(name: string, endpoint: Endpoint, definitions: Definitions) {
  const input = definitions.of(`${name}Input`, endpoint.input);
  const output = definitions.of(`${name}Output`, endpoint.output);
  const inPath: string[] = endpoint.path.match(/(?<=:)\w+/g) ?? [];
  const isElsewhere = (member: string) => !inPath.includes(member);
  const members = Object.entries(input.properties ?? {}).filter(([member]) => isElsewhere(member));
  const isPost = endpoint.method === "POST";
  const body = {
    ...input,
    properties: Object.fromEntries(members),
    required: input.required?.filter(isElsewhere),
  };
  const inQuery = isPost ? [] : members.map(([member]) => member);
  return {
    operationId: name,
    summary: endpoint.summary,
    security:
      Object.hasOwn(ENROLMENT, name) && !Object.hasOwn(RENEWAL, name) ? [{ invitation: [] }] : undefined,
    parameters: [
      ...parametersOf(input, inPath, "path"),
      ...parametersOf(input, inQuery, "query"),
      ...(isPost ? [shared("parameters", "IdempotencyKey")] : []),
    ],
    requestBody: isPost ? { required: true, content: json(body) } : undefined,
    responses: {
      200: { description: "The answer.", content: json(output) },
      ...(isPost && REFUSALS),
      ...FAILURES,
    },
  };
}

function streamOf(operationId: string, summary: string, mediaType: string, input: Endpoint["input"]) {
  const query = jsonSchemaOf(input);
  const content = { [mediaType]: { schema: { type: "string" } } };
  return {
    get: {
      operationId,
      summary,
      parameters: parametersOf(query, Object.keys(query.properties ?? {}), "query"),
      responses: { 200: { description: "Receipts, in the chain's order.", content }, ...FAILURES },
    },
  };
}

/** The API as an OpenAPI 3.1 document, from the schemas that the broker validates with. */
export function openApiDocument(serverUrl: string) {
  const definitions = new Definitions();
  const paths: Record<string, object> = {
    "/v1/receipts": streamOf("receipts", "Export the chain", "application/x-ndjson", exportQuerySchema),
    "/v1/events": streamOf(
      "events",
      "Follow receipts as they are written",
      "text/event-stream",
      receiptQuerySchema,
    ),
  };
  for (const [name, endpoint] of Object.entries<Endpoint>(ENDPOINTS)) {
    const path = endpoint.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = {
      ...paths[path],
      [endpoint.method.toLowerCase()]: operationOf(name, endpoint, definitions),
    };
  }
  const failure = shared("schemas", "Failure");
  return {
    openapi: "3.1.0",
    info: { title: "Waybill", version: "1", summary: "The commit barrier for AI agents." },
    servers: [{ url: serverUrl }],
    security: [{ identity: [] }],
    paths,
    components: {
      securitySchemes: {
        identity: { type: "http", scheme: "bearer", description: "The `token` of an identity file." },
        invitation: { type: "http", scheme: "bearer", description: "An invitation's code." },
      },
      parameters: {
        IdempotencyKey: {
          name: "Idempotency-Key",
          in: "header",
          description: "A write that is repeated with the same key and body is stored once.",
          schema: { type: "string" },
        },
      },
      responses: {
        Refusal: {
          description: "The broker decided against it, or the caller has no right to it.",
          content: json({ anyOf: [shared("schemas", "Refusal"), failure] }),
        },
        Failure: { description: "The request could not run.", content: json(failure) },
      },
      schemas: {
        Refusal: jsonSchemaOf(refusalSchema),
        Failure: jsonSchemaOf(errorSchema),
        ...definitions.schemas,
      },
    },
  };
}
