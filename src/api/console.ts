import * as z from "zod/mini";
import { PASSKEY_POWERS } from "../protocol/passkey.ts";
import { keySchema, sha256Schema } from "../protocol/scalars.ts";
import { roleSchema } from "./admin.ts";
import { AGENT_CALLS, holdInForceSchema } from "./agents.ts";
import { AWAY } from "./away.ts";
import { type Endpoint, endpoint, proofSchema } from "./endpoint.ts";
import { trendsQuerySchema, trendsSchema } from "./trends.ts";
import { answerSchema, operationSchema } from "./views.ts";

const text = z.string();
const count = z.int();
const nothing = z.strictObject({});
const upTo = (length: number) => text.check(z.minLength(1), z.maxLength(length));
const seq = z.optional(z.coerce.number().check(z.multipleOf(1), z.gte(1)));

/** Carries the half of a session's secret that only the page's own origin can read. */
export const CSRF_HEADER = "x-waybill-csrf";

/** The longest that a broker which is well leaves a page's stream of events silent. */
export const CONSOLE_HEARTBEAT_MS = 5000;

const origin = upTo(256).check(
  z.refine(
    (given) =>
      /^(https:|http:\/\/localhost(:|$))/.test(given) &&
      URL.canParse(given) &&
      new URL(given).origin === given,
    "expected https://HOST or http://localhost, with a port at most",
  ),
);

const chainSchema = z.object({
  length: count,
  verified: count,
  digest: z.nullable(text),
  /** When the latest check from the first receipt began. An edit since then may have gone unseen. */
  checked_at: text,
  problem: z.nullable(z.object({ code: text, seq: count, message: text })),
});

/** What the console asks of a broker beside the ordinary API. All of it is for people only. */
export const CONSOLE = {
  ...AWAY,
  ...AGENT_CALLS,
  link: endpoint(
    "POST /v1/console/links",
    "Make a one-time sign-in link; with a proof, one that may also enrol a passkey",
    z.strictObject({
      code_sha256: sha256Schema,
      origin,
      passkey_may: z.optional(z.array(z.enum(PASSKEY_POWERS)).check(z.maxLength(PASSKEY_POWERS.length))),
      proof: z.optional(proofSchema),
    }),
    answerSchema,
  ),
  session: endpoint(
    "GET /v1/console/session",
    "Say who is signed in, and with which passkeys they can approve here",
    nothing,
    z.object({
      name: text,
      role: roleSchema,
      broker: text,
      expires_at: text,
      passkeys: z.array(z.object({ kid: text, credential_id: text, may: z.array(text) })),
      registry_version: count,
      /** The hold on everything, if there is one, and then each agent's pause. */
      holds: z.array(holdInForceSchema),
      /** Present while this session may enrol a passkey. */
      enrolment_challenge: z.optional(text),
    }),
  ),
  signOut: endpoint("POST /v1/console/sign-out", "End the session", nothing, answerSchema),
  sessions: endpoint(
    "GET /v1/console/sessions",
    "List the caller's sessions, newest first",
    nothing,
    z.object({
      sessions: z.array(
        z.object({
          id: text,
          device: text,
          origin: text,
          /** The kid of the passkey with which it ends. */
          passkey: z.optional(text),
          started_at: text,
          expires_at: text,
          is_current: z.boolean(),
        }),
      ),
    }),
  ),
  endSession: endpoint(
    "POST /v1/console/sessions/end",
    "End one of the caller's sessions, or all",
    z.strictObject({ id: upTo(64) }),
    answerSchema,
  ),
  enrol: endpoint(
    "POST /v1/console/passkeys",
    "Add a passkey to the caller's entry in the registry",
    z.strictObject({
      credential_id: upTo(1400),
      client_data_json: upTo(2048),
      attestation_object: upTo(16_384),
    }),
    answerSchema,
  ),
  search: endpoint(
    "GET /v1/console/search",
    "Find operations by the start of a commit, or the starts of words in their key, purpose, branches or parties, newest first",
    z.strictObject({ text: upTo(200), after: seq }),
    z.object({
      operations: z.array(operationSchema),
      next: z.optional(text),
      /** Present if it stopped at this time, before its page was full. `next` goes on from there. */
      searched_back_to: z.optional(text),
    }),
  ),
  receiptPage: endpoint(
    "GET /v1/console/receipts",
    "List receipts, newest first",
    z.strictObject({
      key: z.optional(keySchema),
      /** The starts of words that the receipt's row shows. */
      word: z.optional(upTo(200)),
      before: seq,
    }),
    z.object({ lines: z.array(text), next: z.optional(count) }),
  ),
  chain: endpoint(
    "GET /v1/console/chain",
    "Verify some more of the chain, and say how far it holds",
    nothing,
    chainSchema,
  ),
  checkChain: endpoint(
    "POST /v1/console/chain/check",
    "Verify the chain again from its first receipt",
    nothing,
    chainSchema,
  ),
  trends: endpoint(
    "GET /v1/console/trends",
    "Sum up outcomes, refusals, waiting times and decisions",
    trendsQuerySchema,
    trendsSchema,
  ),
};

export type ConsoleName = keyof typeof CONSOLE;

export type ConsoleInput<N extends ConsoleName> =
  (typeof CONSOLE)[N] extends Endpoint<infer Input> ? Input : never;

export type ConsoleOutput<N extends ConsoleName> =
  (typeof CONSOLE)[N] extends Endpoint<unknown, infer Output> ? Output : never;

/** All of the ordinary API that a session may call. `approve` still needs a signature, which no session can make. */
export const OPEN_TO_SESSIONS = [
  "status",
  "show",
  "file",
  "queue",
  "review",
  "reviewFile",
  "approve",
  "deny",
  "answer",
  "previewRecovery",
  "recover",
  "outgoing",
  "cancel",
  "revokeGrant",
  "hold",
] as const;
