// Checks a body against an operator's schema. Its time depends on the body, so only the inspection thread loads it.
import { Ajv2020 } from "ajv/dist/2020.js";
import { linearPattern } from "./linear-pattern.ts";

/** By the schema's JSON. */
const validators = new Map<string, (body: unknown) => string | undefined>();

function compile(schema: Record<string, unknown>) {
  // Ajv wants `code` only to write validators to a file.
  const regExp = Object.assign((pattern: string) => linearPattern(pattern), { code: "linearPattern" });
  const ajv = new Ajv2020({ strictTypes: false, code: { regExp } });
  // Closed unless the operator says otherwise, so that an agent adds no member that nobody thought of.
  const validate = ajv.compile({
    ...("additionalProperties" in schema ? {} : { unevaluatedProperties: false }),
    ...schema,
  });
  return (body: unknown) =>
    validate(body) ? undefined : ajv.errorsText(validate.errors, { dataVar: "params" });
}

export function schemaFault(schema: string, body: unknown): string | undefined {
  const validate = validators.get(schema) ?? compile(JSON.parse(schema));
  validators.set(schema, validate);
  return validate(body);
}
