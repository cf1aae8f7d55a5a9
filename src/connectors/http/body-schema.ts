// Checks a body against a schema. Its time depends on the body, so only the inspection thread loads it.
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { messageOf } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { isObject, type JsonObject } from "../../protocol/values.ts";
import { linearPattern } from "./linear-pattern.ts";

/** What OpenAPI adds to a schema only to describe it. Any other unknown keyword may be a misspelt limit. */
const ANNOTATION = /^(example|externalDocs|xml|discriminator|x-[\w-]+)$/;

type Validator = (body: unknown) => string | undefined;

/** By the schema's JSON. */
const validators = new Map<string, Validator | { defect: string }>();

function* partsOf(value: unknown): Generator<[name: string, part: unknown]> {
  if (typeof value !== "object" || value === null) return;
  for (const [name, part] of Object.entries(value)) {
    yield [name, part];
    yield* partsOf(part);
  }
}

/** Ajv knows only doubles. A long integer that would round onto one of the schema's own is kept on its side of that. */
function asDoubles(value: unknown, landmarks: readonly bigint[] = []): unknown {
  if (Array.isArray(value)) return value.map((item) => asDoubles(item, landmarks));
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, asDoubles(item, landmarks)]),
    );
  if (typeof value !== "bigint") return value;
  const near = Number(value);
  const other = landmarks.includes(value) ? undefined : landmarks.find((each) => Number(each) === near);
  return other === undefined ? near : near + Math.abs(near) * Number.EPSILON * (value > other ? 1 : -1);
}

function compile({ $schema, ...schema }: JsonObject, isForeign: boolean): Validator {
  // Ajv wants `code` only to write validators to a file.
  const regExp = Object.assign((pattern: string) => linearPattern(pattern), { code: "linearPattern" });
  const parts = [...partsOf(schema)];
  // Up to draft 2019-09, a list under `items` is a tuple. Otherwise that draft reads the earlier ones as they are.
  const isEarlier =
    /draft-0|2019-09/.test(String($schema)) ||
    parts.some(([name, part]) => name === "items" && Array.isArray(part));
  const ajv = new (isEarlier ? Ajv2019 : Ajv2020)({
    ...{ strict: false, strictSchema: !isForeign, validateFormats: !isForeign, logger: false as const },
    code: { regExp },
  });
  formats.default(ajv);
  for (const [name, part] of parts) {
    if (ANNOTATION.test(name) && !ajv.RULES.keywords[name]) ajv.addKeyword(name);
    // APIs make up formats of their own, which say nothing that can be checked.
    if (name === "format" && typeof part === "string" && !ajv.formats[part]) ajv.addFormat(part, true);
  }
  // Closed unless the operator says otherwise, so that an agent adds no member that nobody thought of.
  const closing = isForeign || "additionalProperties" in schema ? {} : { unevaluatedProperties: false };
  const validate = ajv.compile({ ...closing, ...(asDoubles(schema) as JsonObject) });
  const landmarks = parts.flatMap(([, part]) => (typeof part === "bigint" ? part : []));
  return (body) => {
    if (validate(asDoubles(body, landmarks))) return undefined;
    const { additionalProperty, unevaluatedProperty, allowedValues } = validate.errors?.[0]?.params ?? {};
    const detail = additionalProperty ?? unevaluatedProperty ?? allowedValues?.join(", ");
    return `${ajv.errorsText(validate.errors, { dataVar: "params" })}${detail ? `: ${detail}` : ""}`;
  };
}

function validatorFor(schema: string, isForeign = false) {
  const id = `${isForeign} ${schema}`;
  try {
    if (!validators.has(id)) validators.set(id, compile(parseJson(schema) as JsonObject, isForeign));
  } catch (error) {
    validators.set(id, { defect: messageOf(error).replace(/^strict mode: /, "") });
  }
  return validators.get(id);
}

/** What is wrong with an operator's schema itself. */
export function schemaDefect(schema: string): string | undefined {
  const validator = validatorFor(schema);
  return typeof validator === "object" ? validator.defect : undefined;
}

export interface SchemaJob {
  schema: string;
  body: unknown;
  /** The schema is a server's own, and that server has the last word: what cannot be read here is left to it. */
  isForeign?: boolean;
}

export function schemaFault({ schema, body, isForeign }: SchemaJob): string | undefined {
  const validator = validatorFor(schema, isForeign);
  if (typeof validator === "function") return validator(body);
  return isForeign ? undefined : `the schema cannot be used: ${validator?.defect}`;
}
