import * as z from "zod/mini";
import { nameSchema, sha256Schema } from "../protocol/scalars.ts";
import { endpoint, proofSchema, statementText } from "./endpoint.ts";
import { answerSchema } from "./views.ts";

const text = z.string();
const nothing = z.strictObject({});
const proof = proofSchema;
const agent = z.optional(nameSchema);

const publicKey = z.strictObject({
  kid: text.check(z.maxLength(128)),
  alg: z.literal("Ed25519"),
  public_key: text,
});
export type PublicKeyEntry = z.infer<typeof publicKey>;

/** A key's word that it was replaced by `next`, for a broker that is restored to before that. */
export const successionSchema = z.strictObject({ kid: text, next: publicKey, sig: text });
export type Succession = z.infer<typeof successionSchema>;

export const MAX_SUCCESSIONS = 20;

export const successionText = (broker: string, name: string, next: PublicKeyEntry) =>
  statementText(broker, "succession", { name, next }, 0);

export const roleSchema = z.enum(["agent", "human", "operator"]);
export type Role = z.infer<typeof roleSchema>;

/** What changes who may do what, and the broker's stop switch. */
export const ADMIN = {
  whoami: endpoint(
    "GET /v1/whoami",
    "Say who the caller is, and which broker this is",
    nothing,
    z.object({
      name: text,
      role: roleSchema,
      broker: text,
      registry_version: z.int(),
      hold: z.optional(text),
      /** For an operator: each paused agent, with what `resume` takes as `hold`. */
      pauses: z.optional(z.array(z.object({ agent: text, id: text }))),
      restored_at: z.optional(text),
      /** Where people reach the console, if the operator has said. */
      public_url: z.optional(text),
    }),
  ),
  registry: endpoint(
    "GET /v1/registry",
    "Give the registry in force",
    nothing,
    z.object({ version: z.int(), registry: text }),
  ),
  applyRegistry: endpoint(
    "POST /v1/registry",
    "Replace the registry",
    z.strictObject({
      /** As JSON text. */
      registry: text.check(z.maxLength(512 * 1024)),
      /** Digests of new bearer tokens. Those of other listed identities stay. */
      tokens: z.optional(z.array(z.tuple([text, sha256Schema]))),
      proof,
    }),
    answerSchema,
  ),
  rotate: endpoint(
    "POST /v1/identity",
    "Replace the caller's own token or key",
    z.strictObject({ token_sha256: z.optional(sha256Schema), key: z.optional(publicKey), proof }),
    answerSchema,
  ),
  invite: endpoint(
    "POST /v1/invitations",
    "Let one person or agent enrol with a key of their own",
    z.strictObject({
      name: nameSchema,
      role: roleSchema,
      may_send: z.boolean(),
      code_sha256: sha256Schema,
      lifetime_seconds: z.int().check(z.gte(1), z.lte(30 * 86_400)),
      proof,
    }),
    answerSchema,
  ),
  rotateBrokerKey: endpoint(
    "POST /v1/broker-key",
    "Hand the chain over to a new key",
    /** `retiring` is the `kid` of a checkpoint, so that the proof replaces that key and no later one. */
    z.strictObject({ retiring: text, proof }),
    answerSchema,
  ),
  hold: endpoint(
    "POST /v1/hold",
    "Stop all claims and effects, or those of one agent",
    z.strictObject({ agent }),
    answerSchema,
  ),
  resume: endpoint(
    "POST /v1/resume",
    "Lift a hold, or end the pause of one agent",
    /** `hold` is as `whoami` gave it, or null for none, so that the proof lifts that hold and no later one. */
    z.strictObject({ agent, hold: z.nullable(text), registry_confirmed: z.boolean(), proof }),
    answerSchema,
  ),
  checkpoint: endpoint(
    "GET /v1/checkpoint",
    "Sign the chain's present head",
    nothing,
    z.object({ v: z.literal(1), broker: text, kid: text, seq: z.int(), digest: text, time: text, sig: text }),
  ),
};

/** For these the bearer token is the one that a restore has voided. */
export const RENEWAL = {
  renewal: endpoint(
    "GET /v1/renewals/:name",
    "Say whether a restore has voided the token, so that its owner's key may renew it",
    z.strictObject({ name: text }),
    z.object({ restore: z.int() }),
  ),
  renew: endpoint(
    "POST /v1/renewals/:name",
    "Replace a token that a restore has voided",
    /** The proof is for registry version 0, and its input also has `replaces`, the digest of the void token. */
    z.strictObject({
      name: text,
      restore: z.int(),
      token_sha256: sha256Schema,
      successions: z.optional(z.array(successionSchema).check(z.maxLength(MAX_SUCCESSIONS))),
      proof,
    }),
    answerSchema,
  ),
};

/** For callers with no token that works. An invitation's code stands in for one. */
export const ENROLMENT = {
  ...RENEWAL,
  invitation: endpoint(
    "GET /v1/invitation",
    "Say whom an invitation is for",
    nothing,
    z.object({ name: text, role: roleSchema, broker: text }),
  ),
  join: endpoint(
    "POST /v1/invitation",
    "Enrol",
    z.strictObject({ key: publicKey, token_sha256: sha256Schema }),
    answerSchema,
  ),
};
