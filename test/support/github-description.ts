// Holds requests and answers against GitHub's published description of its API.
import { existsSync, readFileSync } from "node:fs";
import Ajv from "ajv";

const FILE = process.env.WAYBILL_GITHUB_API ?? "";

export const hasDescription = existsSync(FILE);

let loaded: { paths: object } | undefined;
const description = () => {
  loaded ??= JSON.parse(readFileSync(FILE, "utf8"));
  return loaded;
};

const resolved = (part) =>
  part?.$ref
    ? resolved(
        part.$ref
          .split("/")
          .slice(1)
          .reduce((at, name) => at[name], description()),
      )
    : part;

/** As plain JSON Schema. An object may have no member that GitHub does not describe. */
function strict(given) {
  const { nullable, properties, items, oneOf, anyOf = oneOf, type, required, enum: values } = resolved(given);
  const schema = {
    type,
    required,
    enum: values,
    anyOf: anyOf?.map(strict),
    items: items && strict(items),
    properties:
      properties &&
      Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, strict(each)])),
    additionalProperties: properties && Object.keys(properties).length > 0 ? false : undefined,
  };
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

/** Adds the required members that the stand-in has no use for. It changes none that is there. */
function filled(given, value) {
  const schema = resolved(given);
  const { type, properties = {}, required = [], items, enum: values, nullable } = schema;
  if (value === undefined && nullable) return null;
  if (value === null) return value;
  const choice = (schema.oneOf ?? schema.anyOf)?.at(-1);
  if (choice) return filled(choice, value);
  if (type === "array") return (value ?? []).map((item) => filled(items, item));
  if (type !== "object") return value ?? values?.[0] ?? { string: "", boolean: false }[type] ?? 0;
  const names = [...new Set([...required, ...Object.keys(value ?? {})])];
  return Object.fromEntries(
    names.map((name) => [name, properties[name] ? filled(properties[name], value?.[name]) : value?.[name]]),
  );
}

const ajv = new Ajv({ strict: false, allErrors: true, code: { optimize: false } });
const validators = new Map();

function faultsOf(what, given, value) {
  const schema = resolved(given);
  if (!validators.has(schema))
    validators.set(schema, ajv.compile(JSON.parse(JSON.stringify(strict(schema)))));
  const validate = validators.get(schema);
  return validate(value) ? [] : [`${what}: ${ajv.errorsText(validate.errors)}`];
}

/** The answer with all that GitHub would send, and each way in which it or its request is not as described. */
export function described({ method, route, query, body }, status, answer) {
  const name = `${method} ${route}`;
  const operation = description().paths[`/repos/{owner}/{repo}${route}`]?.[method.toLowerCase()];
  if (!operation) return { answer, faults: [`${name} is not described`] };
  const faults = [...query].flatMap(([key, value]) => {
    const parameter = operation.parameters
      .map(resolved)
      .find((each) => each.in === "query" && each.name === key);
    if (!parameter) return [`${name} takes no ${key}`];
    return faultsOf(
      `${key} of ${name}`,
      parameter.schema,
      parameter.schema.type === "integer" ? Number(value) : value,
    );
  });
  const taken = operation.requestBody?.content["application/json"].schema;
  if (taken) faults.push(...faultsOf(`the request of ${name}`, taken, body));
  const response = resolved(operation.responses[status]);
  if (!response) return { answer, faults: [...faults, `${name} never answers ${status}`] };
  const given = typeof answer === "object" && response.content?.["application/json"]?.schema;
  if (!given) return { answer, faults };
  const whole = filled(given, JSON.parse(JSON.stringify(answer)));
  return { answer: whole, faults: [...faults, ...faultsOf(`the answer of ${name}`, given, whole)] };
}
