import * as z from "zod/mini";
import { publicUrlSchema } from "../../api/console-url.ts";
import { endpointSchema } from "../../connectors/http/endpoint.ts";
import { serverNameSchema, serverSchema } from "../../connectors/tool/settings.ts";
import { recoveryRuleSchema } from "../../lifecycle/recovery.ts";
import { durationSchema, nameSchema } from "../../protocol/scalars.ts";
import { DAY, parseDuration } from "../../protocol/time.ts";

const text = z.string().check(z.minLength(1));
/** Relative to the home. */
const path = text;
const count = z.optional(z.int().check(z.positive()));
/** A longer one would overflow Node's timers, and fire at once. */
const timer = z.optional(
  durationSchema.check(z.refine((value) => (parseDuration(value) ?? 0) <= 24 * DAY, "expected at most 24d")),
);
const webUrl = z.url({ protocol: /^https?$/ });

const remoteSchema = z.strictObject({
  url: text,
  credential_file: z.optional(path),
  ssh_key_file: z.optional(path),
  known_hosts_file: z.optional(path),
  ca_file: z.optional(path),
  /** In place of a token: the broker makes its own, as an installation of this app. */
  github_app: z.optional(z.strictObject({ app_id: z.int(), installation_id: z.int(), key_file: path })),
  /** The base of GitHub's API, for a remote that is not on github.com. */
  github_api: z.optional(webUrl),
  /** The base of any forge's API, where that is not at the remote's own host. */
  forge_api: z.optional(webUrl),
  /** These narrow the policy for this remote. */
  branches: z.optional(z.array(text)),
  approvers: z.optional(z.array(text)),
  /** On by default. */
  scan_for_secrets: z.optional(z.boolean()),
});
export type RemoteSettings = z.infer<typeof remoteSchema>;

const testSchema = z.strictObject({
  command: z.tuple([text], z.string()),
  cwd: z.optional(path),
  timeout: timer,
});
export type TestVerifier = z.infer<typeof testSchema>;

const conditionSchema = z.strictObject({
  /** May hold `{key}`, `{branch}` and `{commit}` after its host. */
  url: z
    .string()
    .check(z.regex(/^https?:\/\/[^/{}]+\//, "expected an http(s) URL with a fixed host and a path")),
  status: count,
  contains: z.optional(text),
  credential_file: z.optional(path),
  timeout: timer,
});
export type HttpVerifier = z.infer<typeof conditionSchema>;

const webhookSchema = z.strictObject({
  url: webUrl,
  secret_file: path,
  /** Globs over the types of announcement. By default, all. */
  types: z.optional(z.array(text)),
});
export type WebhookSettings = z.infer<typeof webhookSchema>;

const connectorSchema = z.strictObject({
  module: path,
  options: z.optional(z.record(z.string(), z.unknown())),
});
export type ConnectorSettings = z.infer<typeof connectorSchema>;

const limitsSchema = z.strictObject({
  pack_bytes: count,
  expanded_bytes: count,
  commits: count,
  paths: count,
  staged_bytes: count,
  attachment_bytes: count,
  requests_per_minute: count,
  upstream_timeout: timer,
  send_deadline: timer,
});

/** The content of `waybill.json`. Strict, so that a misspelt setting is not silently without effect. */
export const settingsSchema = z.strictObject({
  format: z.literal(1, "expected 1; a home of a later format needs a later Waybill"),
  /** The name under which receipts are signed. */
  broker: text,
  /** A SQLite file, or a PostgreSQL URL. */
  database: text,
  database_connections: count,
  host: z.optional(text),
  port: z.optional(z.int().check(z.gte(0), z.lte(65_535))),
  tls: z.optional(z.strictObject({ cert_file: path, key_file: path })),
  /** Declares that a proxy in front of the broker ends TLS. */
  behind_proxy: z.optional(z.boolean()),
  /** Where people reach the console: the address in links, and the one that passkeys belong to. */
  public_url: z.optional(publicUrlSchema),
  remotes: z.record(nameSchema, remoteSchema),
  endpoints: z.optional(z.record(nameSchema, endpointSchema)),
  tools: z.optional(z.record(serverNameSchema, serverSchema)),
  connectors: z.optional(z.array(connectorSchema)),
  /** Where the file verifier looks for what was not handed in. */
  workspace: z.optional(path),
  tests: z.optional(z.record(nameSchema, testSchema)),
  conditions: z.optional(z.record(nameSchema, conditionSchema)),
  recovery: z.optional(z.array(recoveryRuleSchema)),
  notify: z.optional(z.strictObject({ remind_after: timer, gather: timer })),
  webhooks: z.optional(z.record(nameSchema, webhookSchema)),
  checkpoints: z.optional(
    z.strictObject({
      file: z.optional(path),
      git: z.optional(
        z.strictObject({ remote: nameSchema, ref: z.optional(z.string().check(z.startsWith("refs/"))) }),
      ),
      every: timer,
    }),
  ),
  limits: z.optional(limitsSchema),
});
export type Settings = z.infer<typeof settingsSchema>;

export const DEFAULT_PORT = 7420;

const MIB = 1024 * 1024;

export function millisecondsOf(duration: string | undefined, byDefault: string): number {
  return parseDuration(duration ?? byDefault) ?? Number.NaN;
}

export function limitsOf({ limits = {} }: Settings) {
  return {
    stagedBytes: limits.staged_bytes ?? 4096 * MIB,
    attachmentBytes: limits.attachment_bytes ?? 16 * MIB,
    requestsPerMinute: limits.requests_per_minute ?? 60_000,
    sendMs: millisecondsOf(limits.send_deadline, "30s"),
  };
}

/** Every file that holds a secret. */
export function secretFilesOf({
  remotes,
  tls,
  conditions = {},
  endpoints = {},
  webhooks = {},
  tools = {},
}: Settings): string[] {
  return [
    ...Object.values(remotes).flatMap((remote) => [
      remote.credential_file,
      remote.ssh_key_file,
      remote.github_app?.key_file,
    ]),
    ...[...Object.values(conditions), ...Object.values(endpoints)].map((each) => each.credential_file),
    ...Object.values(webhooks).map((webhook) => webhook.secret_file),
    ...Object.values(tools).map((server) => server.secrets_file),
    tls?.key_file,
  ].filter((file) => file !== undefined);
}
