import * as z from "zod/mini";
import { canonical } from "../../protocol/canonical.ts";
import { durationSchema } from "../../protocol/scalars.ts";
import { MINUTE, parseDuration } from "../../protocol/time.ts";

const text = z.string().check(z.minLength(1));
const list = z.optional(z.array(text));

/** Two underscores part it from the name of one of its tools. */
export const serverNameSchema = z
  .string()
  .check(
    z.regex(/^(?!.*__)(?!.*_$)[A-Za-z][\w-]{0,31}$/, "expected up to 32 letters, digits, - and single _"),
  );

/** A tool as the operator accepted it. Agents are shown this, and never what the server says later. */
const definitionSchema = z.strictObject({
  name: text,
  description: z.string(),
  input_schema: z.record(z.string(), z.unknown()),
  /** It changes nothing, so it needs no approval and has no receipt. */
  is_read: z.boolean(),
});
export type Definition = z.infer<typeof definitionSchema>;

/** An MCP server or a named command. `waybill tool` writes these. */
export const serverSchema = z.strictObject({
  /** Made when it is added, so that nothing signed for one that was removed counts for another of its name. */
  id: text,
  kind: z.enum(["stdio", "http", "command"]),
  /** The program's whole path, and its arguments. */
  command: z.optional(z.array(z.string())),
  url: z.optional(z.url({ protocol: /^https?$/ })),
  /** Their values may name a secret, as `{NAME}`. */
  headers: z.optional(z.record(z.string(), z.string())),
  search_path: list,
  variables: z.optional(z.record(z.string(), z.string())),
  /** A JSON object of the variables that are secret. */
  secrets_file: z.optional(text),
  /** The files that those were read from, which no tool may see. */
  secret_sources: list,
  hosts: list,
  readable: list,
  writable: list,
  /** Who may call it, and who may approve a call. By default, whoever policy allows. */
  agents: list,
  approvers: list,
  timeout: z.optional(durationSchema),
  tools: z.array(definitionSchema),
});
export type ServerSettings = z.infer<typeof serverSchema>;

export type { Secrets } from "../redact.ts";

/** Other programs' settings put a dollar sign before it. */
export const SECRET_IN_HEADER = /\$?\{(\w+)\}/g;

/** The name that agents call it by. */
export const fullNameOf = (server: string, { kind }: ServerSettings, { name }: Pick<Definition, "name">) =>
  kind === "command" ? server : `${server}__${name}`;

export const timeoutOf = ({ kind, timeout }: ServerSettings) =>
  parseDuration(timeout ?? "") ?? (kind === "command" ? 10 * MINUTE : MINUTE);

/** Where its calls go, which a variable or a header can say too. A new secret leaves that as it is. */
export const addressOf = ({ id, kind, command, url, variables, headers }: ServerSettings) =>
  canonical({ id, kind, command, url, variables, headers });

/** All of a tool that an agent reads. */
export const wordingOf = ({ name, description, input_schema }: Omit<Definition, "is_read">) =>
  canonical({ name, description, input_schema });
