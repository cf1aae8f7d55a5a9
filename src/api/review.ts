import * as z from "zod/mini";
import { briefSchema, fileSchema, pinsSchema, reasonsSchema } from "./views.ts";

const text = z.string();

const changedFileSchema = z.object({
  path: text,
  status: z.enum(["added", "modified", "deleted", "type_changed", "renamed"]),
  /** Where a renamed file was. */
  oldPath: z.optional(text),
  /** What a reviewer must not miss. */
  flags: z.array(text),
  oldMode: z.nullable(text),
  newMode: z.nullable(text),
  additions: z.int(),
  deletions: z.int(),
  /** Unified hunks, unescaped. */
  patch: text,
});
export type ChangedFileView = z.infer<typeof changedFileSchema>;

/** A file that a push adds through Git LFS. One that is not `uploaded` is at the upstream already. */
const lfsFileSchema = z.object({ path: text, bytes: z.int(), sha256: text, uploaded: z.boolean() });
export type LfsFile = z.infer<typeof lfsFileSchema>;

/** From one version of a branch to another. What the later takes in from the base is left out. */
const comparisonSchema = z.object({
  changes: z.array(changedFileSchema),
  /** Present if it takes something in: the files in which that conflicted. */
  resolved: z.optional(z.array(text)),
});
export type Comparison = z.infer<typeof comparisonSchema>;

const pushDescriptionSchema = z.object({
  kind: z.literal("push"),
  base: z.nullable(z.object({ branch: text, commit: text })),
  commits: z.array(
    z.object({
      id: text,
      parents: z.array(text),
      author: text,
      message: text,
      files: z.array(changedFileSchema),
    }),
  ),
  /** The whole eventual merge into the base. */
  overall: z.array(changedFileSchema),
  conflicts: z.array(text),
  /** What the push does to its branch, where that is not the same as `overall`. A rewrite has `replaced` instead. */
  landing: z.optional(comparisonSchema),
  /** From the version of `last_look`. Absent if the broker no longer has that. */
  since: z.optional(comparisonSchema),
  lfs: z.optional(z.array(lfsFileSchema)),
  /** For a rewrite or a deletion. */
  replaced: z.optional(
    z.extend(comparisonSchema, {
      /** What leaves the branch, and is not in the base. `by_others`: this agent did not push it. */
      dropped: z.array(z.object({ id: text, author: text, subject: text, by_others: z.boolean() })),
    }),
  ),
});

const tagDescriptionSchema = z.object({
  kind: z.literal("tag"),
  /** An annotated tag's tagger and message. */
  text: z.nullable(text),
  /** Of the commit that it names. */
  subject: text,
  /** Where that commit is: on the default branch, elsewhere upstream, or in a staged push that lands first. */
  place: z.enum(["default_branch", "elsewhere", "staged"]),
  /** Some that hold it. */
  branches: z.array(text),
});

const callDescriptionSchema = z.object({
  kind: z.literal("call"),
  tool: text,
  /** What its server says that it does, as the operator accepted that. */
  about: text,
  /** Every value, under a path such as `edits[0].text`. One that is no text is given as JSON. */
  arguments: z.array(z.object({ name: text, value: text, is_text: z.boolean() })),
  /** For a named command: the program and its arguments. */
  command: z.optional(z.array(text)),
});
export type CallDescription = z.infer<typeof callDescriptionSchema>;

/** What an effect will do, in the broker's own words and not the agent's. */
export const descriptionSchema = z.discriminatedUnion("kind", [
  pushDescriptionSchema,
  tagDescriptionSchema,
  /** All that will be sent, but for the credential. */
  z.object({ kind: z.literal("request"), method: text, url: text, headers: pinsSchema, body: text }),
  z.object({
    kind: z.literal("pull_request"),
    repository: text,
    head: text,
    base: text,
    title: text,
    body: text,
    draft: z.optional(z.boolean()),
  }),
  z.extend(pushDescriptionSchema, {
    kind: z.literal("merge"),
    repository: text,
    number: z.int(),
    url: text,
    method: text,
    /** The message of the commit that it makes. A rebase makes none. */
    title: text,
    body: text,
  }),
  callDescriptionSchema,
  /** For any other connector. */
  z.object({ kind: z.literal("text"), title: text, body: text }),
]);
export type Description = z.infer<typeof descriptionSchema>;

/** Something that looks like a secret. Its value is never given. */
const findingSchema = z.object({ path: text, line: z.int(), rule: text, commit: text });
export type Finding = z.infer<typeof findingSchema>;

/** Why a proposal deserves a look. One with none is routine. */
const flagSchema = z.object({
  /** A code, such as `binary`. It is all that a receipt says of the flag. */
  name: text,
  /** For the reviewer, such as "adds a binary file: logo.png". */
  message: text,
  /** Only a person's approval of exactly this effect, given while it is staged, lets it land. */
  needs_person: z.optional(z.literal(true)),
});
export type Flag = z.infer<typeof flagSchema>;

/** What to sign to approve. */
export const termsSchema = z.object({ action: text, params: pinsSchema });

/** A file as a staged commit has it, or why it cannot be shown. */
export const fileTextSchema = z.union([z.object({ text }), z.object({ lack: text })]);
export type FileText = z.infer<typeof fileTextSchema>;

export const reviewSchema = z.object({
  decision: z.literal("REVIEW"),
  key: text,
  from: text,
  to: text,
  brief: z.optional(briefSchema),
  /** What each check of the packet finds today. */
  checks: z.record(text, reasonsSchema),
  proposals: z.array(
    z.object({
      type: text,
      approval: termsSchema,
      lacks: reasonsSchema,
      flags: z.array(flagSchema),
      /** Later pushes to its branch can be routine, so its approval may carry a grant for them. */
      may_go_routine: z.boolean(),
      description: descriptionSchema,
      /** It lands only if the approval's params also have `override: "secrets"`. */
      findings: z.array(findingSchema),
      quorum: z.object({ needed: z.int(), approved_by: z.array(text) }),
      /** Those whose approval counts for it. */
      approvers: z.array(text),
      /** An earlier version that the caller decided on, or failing that, opened. */
      last_look: z.optional(
        z.object({
          at: text,
          pins: pinsSchema,
          was_opened: z.boolean(),
          verdict: z.optional(z.enum(["sent_back", "approved"])),
        }),
      ),
      /** The plan says all of it, and it comes after a push. */
      automatic: z.boolean(),
    }),
  ),
  /** What the agent said as it handed this in. Nobody has checked it. */
  last_words: z.optional(text),
  /** Why people have sent it back since anything last landed. Oldest first. */
  sent_back: z.optional(z.array(z.object({ by: text, at: text, text }))),
  /** A report of completion that waits for a person's word. */
  outcome: z.optional(
    z.object({
      approval: termsSchema,
      approvers: z.array(text),
      no_change: z.boolean(),
      handed_in: z.array(fileSchema),
    }),
  ),
});
export type Review = z.infer<typeof reviewSchema>;
