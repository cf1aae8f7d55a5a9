import * as z from "zod/mini";
import { nameSchema } from "../protocol/scalars.ts";
import { endpoint, proofSchema } from "./endpoint.ts";
import { answerSchema } from "./views.ts";

const text = z.string();
const matching = (pattern: RegExp, expected: string) => text.check(z.regex(pattern, `expected ${expected}`));
const webUrl = z
  .url({ protocol: /^https?$/, error: "expected one address, which starts with https:// or http://" })
  .check(z.maxLength(2000), z.regex(/^\S+$/, "expected one address"));

export const CHANNEL_TYPES = ["desktop", "ntfy", "slack", "telegram", "webhook"] as const;
export type ChannelType = (typeof CHANNEL_TYPES)[number];

/** Where a channel's messages go. All of it but the type and the host is a secret. */
export const destinationSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("desktop") }),
  z.strictObject({
    type: z.literal("ntfy"),
    /** The server's. */
    url: webUrl,
    topic: matching(/^[\w-]{1,64}$/, "up to 64 letters, digits, _ and -"),
    token: z.optional(matching(/^tk_\w{1,100}$/, "an access token, which starts with tk_")),
  }),
  z.strictObject({ type: z.literal("slack"), url: webUrl }),
  z.strictObject({
    type: z.literal("telegram"),
    /** The Bot API's. */
    url: webUrl,
    token: matching(/^\d{1,20}:[\w-]{1,100}$/, "a bot's token, which is a number, a colon and a code"),
    chat: matching(/^(-?\d{1,20}|@\w{1,64})$/, "a chat's number, or a channel's @name"),
  }),
  z.strictObject({
    type: z.literal("webhook"),
    url: webUrl,
    secret: matching(
      /^whsec_(?=.{32,88}$)([A-Za-z\d+/]{4})+([A-Za-z\d+/]{2}(==|[A-Za-z\d+/]=))?$/,
      "whsec_ and 24 to 64 bytes in base64",
    ),
  }),
]);
export type Destination = z.infer<typeof destinationSchema>;

/** An effect that waits, in ids, counts and codes. */
export interface AlertEffect {
  type: string;
  /** Its remote, endpoint or tool. */
  place: string | undefined;
  /** Its branch or tag. */
  ref: string | undefined;
  size: Partial<Record<"commits" | "files" | "added" | "deleted", number | undefined>>;
  flags: string[];
}

/** Something that waits for a person. It holds nobody's prose. */
export interface Alert {
  need: "review" | "question" | "trouble" | "hold";
  /** The receipt with which it began to wait, and when that was. */
  receipt: number;
  since: number;
  /** Those who can act on it. */
  for: string[];
  key?: string;
  /** The agent, or for a hold, whoever began it. */
  by: string;
  /** Why work is in trouble, in the broker's words. */
  cause?: string;
  effects: AlertEffect[];
}

/** Those who can act are told, and reminded once. Then the operators are told. */
export const ROUNDS = ["first", "reminder", "operator"] as const;
export type AlertRound = (typeof ROUNDS)[number];

export type DueAlert = Alert & { round: AlertRound };

const channelSchema = z.object({
  name: text,
  type: z.enum(CHANNEL_TYPES),
  host: z.optional(text),
  last_sent: z.optional(text),
  /** Why its latest message did not arrive. That message is tried again. */
  fault: z.optional(text),
});
export type ChannelView = z.infer<typeof channelSchema>;

/** A channel belongs to the person who added it, and nobody else sees it. */
export const NOTIFY = {
  channels: endpoint(
    "GET /v1/channels",
    "List the caller's channels for notifications",
    z.strictObject({}),
    z.object({ channels: z.array(channelSchema) }),
  ),
  addChannel: endpoint(
    "POST /v1/channels",
    "Have the broker tell the caller when something waits for them",
    z.strictObject({
      name: nameSchema,
      destination: destinationSchema,
      /** How the caller reaches the broker. Links use it unless `public_url` is set. */
      broker_url: webUrl,
      /** New for each request, since a signed request is taken only once. */
      nonce: text.check(z.minLength(1), z.maxLength(64)),
      proof: proofSchema,
    }),
    answerSchema,
  ),
  testChannel: endpoint(
    "POST /v1/channels/test",
    "Send a test message through one of the caller's channels",
    z.strictObject({ name: text.check(z.maxLength(200)) }),
    z.object({ name: text, sent: z.boolean(), fault: z.optional(text) }),
  ),
  removeChannel: endpoint(
    "POST /v1/channels/remove",
    "Remove one of the caller's channels",
    z.strictObject({ name: text.check(z.maxLength(200)) }),
    answerSchema,
  ),
};
