import * as z from "zod/mini";
import { MAX_TOGETHER } from "../protocol/passkey.ts";
import { lifecycleLimitsSchema } from "../protocol/policy.ts";
import { keySchema, sha256Schema, traceparentSchema } from "../protocol/scalars.ts";
import { endpoint } from "./endpoint.ts";
import { lineCommentSchema, proseSchema } from "./line-comments.ts";
import { resultSchema } from "./result.ts";
import { fileTextSchema, reviewSchema, termsSchema } from "./review.ts";
import {
  acceptedSchema,
  answerSchema,
  detailSchema,
  effectAnswerSchema,
  holdSchema,
  openEffectSchema,
  operationSchema,
  reasonsSchema,
  recordedSchema,
  recoveryStepSchema,
  refusalSchema,
} from "./views.ts";
import { EVENTS, MAX_REASON_LENGTH, STATES } from "./vocabulary.ts";

export const LONGEST_WAIT_SECONDS = 50;

const key = keySchema;
const text = z.string();
const upTo = (length: number) => z.string().check(z.minLength(1), z.maxLength(length));
const flag = z.optional(z.boolean());
const prose = proseSchema;
const cause = z.optional(upTo(MAX_REASON_LENGTH));
const seconds = z.optional(z.number().check(z.gte(0), z.lte(LONGEST_WAIT_SECONDS)));
const pageSize = z.optional(z.coerce.number().check(z.multipleOf(1), z.gte(1), z.lte(1000)));

/** The caller makes it, and saves it before asking, so that a lost answer can be asked for again. */
export const claimTokenSchema = z
  .string()
  .check(z.regex(/^ct_[\w-]{32,64}$/, "expected ct_ and 32 random base64url characters"));
const holder = { key, claim_token: z.optional(claimTokenSchema) };

const files = z.optional(
  z.array(z.strictObject({ path: upTo(1024), base64: z.base64() })).check(z.maxLength(100)),
);

const approval = z.object({
  action: upTo(256),
  approver: upTo(256),
  expires_at: z.nullish(z.string()),
  params: z.nullish(z.record(z.string(), z.json())),
  kid: z.nullish(z.string()),
  sig: z.nullish(z.string()),
  /** What a passkey signed beside the approval's digest, in base64url. */
  webauthn: z.optional(
    z.strictObject({
      authenticator_data: upTo(2048),
      client_data_json: upTo(2048),
      together: z.optional(z.array(sha256Schema).check(z.maxLength(MAX_TOGETHER))),
    }),
  ),
  budget: z.optional(z.unknown()),
  estimates: z.optional(z.unknown()),
});

const claimAnswer = z.union([acceptedSchema, refusalSchema]);
/** `after` is the `next` of the page before. */
const paging = { limit: pageSize, after: z.optional(text) };
const page = z.object({ operations: z.array(operationSchema), next: z.optional(text) });

/** What senders, receivers and approvers ask of a broker. */
export const WORK = {
  prepare: endpoint(
    "POST /v1/drafts",
    "Gather what a sender needs to write a packet",
    z.strictObject({
      key,
      to: z.optional(text),
      parent: z.optional(key),
      push: z.optional(
        z.strictObject({
          /** A pull request is to follow, so it is refused now if the remote is at no forge. */
          pull_request: flag,
          remote: text,
          branch: text,
          base: z.optional(text),
          inputs: z.array(text),
        }),
      ),
      /** Asks which remotes the push's base names as submodules. */
      submodules: z.optional(z.boolean()),
      /** The sender means to approve the push up front, so it is refused now if that would not count. */
      approving: z.optional(z.boolean()),
      /** The kinds of effect that the broker is to perform. It refuses one that it has no connector for. */
      effect_types: z.optional(z.array(text).check(z.maxLength(1000))),
    }),
    z.union([
      z.object({
        decision: z.literal("DRAFT"),
        /** The packets in force under the key and its parent, as JSON text. */
        existing: z.optional(text),
        parent: z.optional(text),
        /** Once the ledger has been restored, a packet and an approval count only if they repeat this. */
        restored_at: z.optional(text),
        /** The receiver's ceilings. */
        budget: z.object({
          tokens: z.optional(z.number()),
          usd: z.optional(z.number()),
          minutes: z.optional(z.number()),
        }),
        max_ttl_hours: z.optional(z.number()),
        submodules: z.optional(z.array(text)),
        push: z.optional(
          z.object({
            base: z.optional(text),
            tip: z.nullable(text),
            /** The branch is there, and not at its base. */
            is_pushed: flag,
            inputs: z.array(z.tuple([text, sha256Schema])),
          }),
        ),
      }),
      refusalSchema,
    ]),
  ),
  send: endpoint(
    "POST /v1/packets",
    "Deliver a signed packet, or one that amends another",
    z.strictObject({
      packet: z.union([text, z.record(text, z.unknown())]),
      files,
      /** Holds the parent, for work that an agent passes on. */
      claim_token: z.optional(claimTokenSchema),
    }),
    answerSchema,
  ),
  inbox: endpoint("GET /v1/inbox", "List the work that the caller can take", z.strictObject(paging), page),
  claim: endpoint(
    "POST /v1/operations/:key/claim",
    "Claim a handoff",
    z.strictObject({ key, claim_token: claimTokenSchema, takeover: flag }),
    claimAnswer,
  ),
  claimNext: endpoint(
    "POST /v1/inbox/claim",
    "Claim the next handoff that is free",
    z.strictObject({ claim_token: claimTokenSchema, wait_seconds: seconds }),
    claimAnswer,
  ),
  report: endpoint(
    "POST /v1/operations/:key/events",
    "Write a lifecycle event",
    z.strictObject({
      ...holder,
      event: z.enum(EVENTS),
      handoff_id: z.optional(key),
      expected_artifact: z.optional(upTo(1024)),
      trace_id: z.optional(upTo(128)),
      reason: cause,
      /** The rest are for `delegated`, which starts work that has no packet. */
      to: z.optional(text),
      idempotent: flag,
      limits: z.optional(lifecycleLimitsSchema),
      traceparent: z.optional(traceparentSchema),
    }),
    answerSchema,
  ),
  complete: endpoint(
    "POST /v1/operations/:key/complete",
    "Report the work complete, so that its outcome is verified",
    z.strictObject({ ...holder, no_change: flag, files }),
    answerSchema,
  ),
  cancel: endpoint(
    "POST /v1/operations/:key/cancel",
    "End the work for good",
    z.strictObject({ key, reason: cause }),
    answerSchema,
  ),
  ask: endpoint(
    "POST /v1/operations/:key/ask",
    "Ask a person a question",
    z.strictObject({ ...holder, text: prose, to: z.optional(text) }),
    answerSchema,
  ),
  answer: endpoint(
    "POST /v1/operations/:key/answer",
    "Answer the open question",
    /** `question` is its `id`. It may be left out only where no other question could be meant. */
    z.strictObject({ key, text: prose, question: z.optional(z.int()) }),
    answerSchema,
  ),
  tell: endpoint(
    "POST /v1/operations/:key/tell",
    "Say something to the agent that has the work",
    z.strictObject({ key, text: prose }),
    answerSchema,
  ),
  wait: endpoint(
    "POST /v1/operations/:key/wait",
    "Wait until nothing is pending, or there is news",
    z.strictObject({ ...holder, seconds, after: z.optional(z.int()) }),
    z.union([
      z.object({
        decision: z.enum(["SETTLED", "PENDING"]),
        result: z.optional(resultSchema),
        operation: operationSchema,
        /** Present if something landed earlier, and its target does not show it now or cannot be read. */
        unseen: z.optional(reasonsSchema),
      }),
      refusalSchema,
    ]),
  ),
  queue: endpoint("GET /v1/reviews", "List the work that waits for review", z.strictObject(paging), page),
  outgoing: endpoint(
    "GET /v1/outgoing",
    "List the effects that have been sent and not yet seen, and those that go out with no further decision",
    /** With `agent`, only its work and what it has passed on. */
    z.strictObject({
      agent: z.optional(text),
      /** Leaves `going_out` empty. Finding that reads all the work that falls due soon. */
      only: z.optional(z.literal("in_flight")),
    }),
    z.object({ in_flight: z.array(openEffectSchema), going_out: z.array(openEffectSchema) }),
  ),
  review: endpoint(
    "POST /v1/operations/:key/review",
    "Inspect what is staged against the live target, for a person to read",
    /** `context` is how many unchanged lines to give around each change. */
    z.strictObject({ key, context: z.optional(z.int().check(z.gte(0), z.lte(1_000_000))) }),
    z.union([reviewSchema, refusalSchema]),
  ),
  reviewFile: endpoint(
    "POST /v1/operations/:key/review/file",
    "Read the whole of a file as a staged commit has it; for people who may review",
    z.strictObject({ key, action: text, commit: text, path: upTo(4096) }),
    fileTextSchema,
  ),
  approve: endpoint(
    "POST /v1/operations/:key/approvals",
    "Hand in a signed approval; whatever it covers is performed",
    z.strictObject({ key, approval, reviewed: flag }),
    z.union([effectAnswerSchema, recordedSchema]),
  ),
  deny: endpoint(
    "POST /v1/operations/:key/deny",
    "Send the work back",
    z.strictObject({
      key,
      /** It may be left out if there are comments. */
      text: z.optional(prose),
      comments: z.optional(z.array(lineCommentSchema).check(z.maxLength(200))),
      commit: z.optional(text),
      /** Each `approval` of the review that was read. If any has changed since, nothing is sent back. */
      read: z.optional(z.array(termsSchema).check(z.maxLength(200))),
    }),
    answerSchema,
  ),
  status: endpoint(
    "GET /v1/operations",
    "List operations, with what needs a person first",
    z.strictObject({
      state: z.optional(z.union([z.enum(STATES), z.array(z.enum(STATES))])),
      agent: z.optional(text),
      ...paging,
    }),
    z.extend(page, {
      now: text,
      /** Of the whole ledger, for people only. */
      counts: z.optional(z.partialRecord(z.enum(STATES), z.int())),
      hold: z.optional(z.object({ by: text, since: text, restored: z.boolean() })),
      /** The paused agents. An agent is told only of its own pause. */
      pauses: z.optional(z.array(holdSchema)),
      /** Trouble with checkpoints in the last week, for people only. */
      warnings: z.optional(z.array(text)),
    }),
  ),
  show: endpoint(
    "GET /v1/operations/:key",
    "Describe one operation",
    z.strictObject({
      key,
      /** Asks for the latest page of its story, or with `story_before` for the page before that receipt. */
      story: z.optional(z.union([z.literal(true), z.literal("true")])),
      story_before: z.optional(z.coerce.number().check(z.multipleOf(1), z.gte(1))),
    }),
    detailSchema,
  ),
  file: endpoint(
    "GET /v1/operations/:key/files/:sha256",
    "Fetch a file that was attached or handed in",
    z.strictObject({ key, sha256: sha256Schema }),
    z.object({ base64: text }),
  ),
  release: endpoint(
    "POST /v1/operations/:key/release",
    "Take a claim from its holder",
    z.strictObject({ key, force: flag }),
    answerSchema,
  ),
  reconcile: endpoint(
    "POST /v1/operations/:key/reconcile",
    "Settle an effect whose outcome is unknown",
    z.strictObject({
      key,
      action: z.optional(text),
      finding: z.optional(z.enum(["executed", "not_executed"])),
    }),
    answerSchema,
  ),
  previewRecovery: endpoint(
    "GET /v1/operations/:key/recovery",
    "Say which one recovery step fits",
    z.strictObject({ key }),
    z.object({
      operation: operationSchema,
      step: z.optional(recoveryStepSchema),
      obstacle: z.optional(text),
      steps_taken: z.int(),
    }),
  ),
  recover: endpoint(
    "POST /v1/operations/:key/recovery",
    "Run that step, if it still fits",
    /** With the preview's `steps_taken`, it is refused if any other step has been taken since. */
    z.strictObject({ key, step: recoveryStepSchema, steps_taken: z.optional(z.int()) }),
    answerSchema,
  ),
};

/** The query of the two streams: `GET /v1/receipts`, as NDJSON, and `GET /v1/events`, as server-sent events. */
export const receiptQuerySchema = z.strictObject({
  key: z.optional(key),
  after: z.optional(z.coerce.number().check(z.multipleOf(1), z.gte(0))),
});

/** With `extract`, which needs `key`, the first line is the broker's signed statement of the receipts that follow. */
export const exportQuerySchema = z.extend(receiptQuerySchema, { extract: z.optional(z.literal("true")) });
