import * as z from "zod/mini";
import { keySchema } from "../protocol/scalars.ts";
import { GIT_PUSH } from "./effect-types.ts";
import { endpoint, statementText } from "./endpoint.ts";
import { grantLimitsSchema } from "./grant-limits.ts";
import { answerSchema, effectAnswerSchema } from "./views.ts";
import { claimTokenSchema } from "./work.ts";

const text = z.string();
const maybeText = z.optional(text);
const pattern = text.check(z.minLength(1), z.maxLength(1024));

const grantTermsSchema = z.strictObject({
  id: text.check(z.regex(/^g-[0-9a-f]{12}$/)),
  approver: text,
  kid: text,
  receiver: text,
  /** The kind of effect that it is for. With none, pushes. */
  type: maybeText,
  remote: text,
  branches: pattern,
  /** What work that is started under it builds on. An agent's own choice could bring in commits as if they were old. */
  base: maybeText,
  paths: z.array(pattern).check(z.minLength(1), z.maxLength(100)),
  /** It covers only effects whose arguments keep to these. Receipts hold their digest. */
  limits: z.optional(grantLimitsSchema),
  uses: z.int().check(z.gte(1), z.lte(1_000_000)),
  signed_at: z.optional(z.iso.datetime()),
  /** As `whoami` gives it. A ledger that has been restored takes only grants that name that restore. */
  restored_at: maybeText,
  expires_at: z.iso.datetime(),
  /** The receiver may start handoffs of its own inside it. */
  start: z.boolean(),
  /** It approves nothing: pushes are still staged. */
  review: z.boolean(),
  /** It covers only pushes with no flag, to the receiver's own branch. The number is the version of the rules for flags. */
  routine: z.optional(z.int().check(z.gte(1))),
  /** The broker is an ordinary remote for the receiver, and a first push begins its handoff. It implies `start`. */
  ticketless: z.optional(z.literal(true)),
  /** The receiver may read the remote's issues and pull requests, and ask for effects there. */
  pull_requests: z.optional(z.literal(true)),
  /** A push may rewrite the history of the receiver's own branch. */
  rewrite: z.optional(z.literal(true)),
  /** Work that is started under it may ask to delete the receiver's own branch. */
  delete: z.optional(z.literal(true)),
  /** A push may add files through Git LFS. */
  lfs: z.optional(z.literal(true)),
  /** Remotes that the receiver may fetch, while the base names them as submodules. */
  submodules: z.optional(z.array(text).check(z.minLength(1), z.maxLength(500))),
  /** With no ticket, the receiver may ask for tags whose names match this. */
  tags: z.optional(pattern),
});
export type GrantTerms = z.infer<typeof grantTermsSchema>;

export const typeGranted = ({ type = GIT_PUSH }: Pick<GrantTerms, "type">) => type;

export const mayStart = ({ start, ticketless }: Pick<GrantTerms, "start" | "ticketless">) =>
  start || ticketless === true;

const signedGrantSchema = z.extend(grantTermsSchema, { sig: text });
export type SignedGrant = z.infer<typeof signedGrantSchema>;

/** A grant holds at one broker, under every version of its registry that lists the key. */
export const grantText = (broker: string, terms: GrantTerms) => statementText(broker, "grant", terms, 0);

export const grantViewSchema = z.extend(grantTermsSchema, {
  used: z.int(),
  /** A denial, or other rules for flags, have left it only its right to start work, if it has that. */
  routine_ended: z.optional(z.literal(true)),
  state: z.enum(["live", "used_up", "expired", "revoked", "unsound"]),
});
export type GrantView = z.infer<typeof grantViewSchema>;

/** Effects other than a push, and standing grants. */
export const EFFECTS = {
  propose: endpoint(
    "POST /v1/operations/:key/effects",
    "Propose a planned effect that is not a push",
    z.strictObject({
      key: keySchema,
      claim_token: z.optional(claimTokenSchema),
      action: keySchema,
      params: z.optional(z.record(text, z.unknown())),
    }),
    effectAnswerSchema,
  ),
  grant: endpoint(
    "POST /v1/grants",
    "Hand in a signed standing grant",
    z.strictObject({ grant: signedGrantSchema }),
    answerSchema,
  ),
  grants: endpoint(
    "GET /v1/grants",
    "List the grants: for an agent, its own",
    z.strictObject({}),
    z.object({ grants: z.array(grantViewSchema) }),
  ),
  revokeGrant: endpoint(
    "POST /v1/grants/:id/revoke",
    "End a grant",
    z.strictObject({ id: text }),
    answerSchema,
  ),
};
