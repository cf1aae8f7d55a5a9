import * as z from "zod/mini";

type SchemaIssue = z.core.$ZodIssue;

/** The value as the schema's type, or the error that `fail` makes from a line naming the field and its fault. */
export function parseWith<T>(schema: z.ZodMiniType<T>, value: unknown, fail: (fault: string) => Error): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { localeError } = z.locales.en();
  const issues = schema.safeParse(value, { error: localeError }).error?.issues ?? [];
  throw fail(issues.slice(0, 3).map(describe).join("; "));
}

function describe(issue: SchemaIssue): string {
  const fault = issue.message.replace(/^Invalid input: /, "").replace(/^./, (first) => first.toLowerCase());
  return issue.path.length > 0 ? `${issue.path.join(".")}: ${fault}` : fault;
}
