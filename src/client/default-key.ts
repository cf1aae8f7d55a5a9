// A key is in every receipt for ever, so one that nobody chose must say nothing about the work.
import { createHmac, randomBytes } from "node:crypto";
import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../api/effect-types.ts";
import { REPORT_TOOL } from "../api/vocabulary.ts";
import { namingSecretOf } from "../node/identity.ts";
import { canonical } from "../protocol/canonical.ts";
import type { Handoff } from "../protocol/packet.ts";
import type { Client } from "./client.ts";
import { type Assignment, extensionOf, pushesOf } from "./compose.ts";
import { handoffIn } from "./send.ts";

/** What tells one send from another. Other terms under the same key are refused, and never done as well. */
export type SendIdentity = Pick<Assignment, "to" | "purpose" | "push" | "tags" | "actions"> & {
  parent?: { key: string } | undefined;
};

const KEY_BYTES = 6;

const keyOf = (bytes: Buffer) => `w-${bytes.toString("hex", 0, KEY_BYTES)}`;

/** For work that is new each time that it is asked for. */
export const newKey = () => keyOf(randomBytes(KEY_BYTES));

/** The same for the same send, so that a repeated command is still sent once. */
export async function keyFor(client: Client, sending: SendIdentity): Promise<string> {
  const { identity } = client;
  const wanted = fingerprint(identity.name, sending);
  // Default keys were once the purpose's words, and work that was sent so must not be sent again.
  const worded = wordsOf(sending.purpose);
  const draft = await client.call("prepare", { key: worded, to: sending.to });
  const earlier = draft.decision === "DRAFT" ? handoffIn(draft.existing) : undefined;
  if (earlier && fingerprint(earlier.from, sendingOf(earlier)) === wanted) return worded;
  // Keyed, since a plain digest of a short sentence can be guessed.
  return keyOf(createHmac("sha256", namingSecretOf(identity)).update(wanted).digest());
}

function fingerprint(from: string, { to, purpose, push, tags, actions = [], parent }: SendIdentity): string {
  return canonical({
    from,
    to,
    purpose: purpose.normalize("NFC").toLowerCase().trim().split(/\s+/),
    push: push && [push.remote, push.branch],
    tags,
    actions: actions.map((action) => canonical(action)).sort(),
    parent: parent?.key,
  });
}

function sendingOf(handoff: Handoff): SendIdentity {
  const target = pushesOf(handoff)[0]?.params;
  const { parent } = extensionOf(handoff);
  const builtIn = [GIT_PUSH, GITHUB_PULL_REQUEST, REPORT_TOOL];
  return {
    to: handoff.to,
    purpose: handoff.purpose,
    push: target ? { remote: String(target.remote), branch: String(target.branch) } : undefined,
    actions: handoff.planned_actions?.filter(({ tool }) => !builtIn.includes(tool)),
    parent: parent === undefined ? undefined : { key: parent },
  };
}

function wordsOf(purpose: string): string {
  const words = purpose
    .normalize("NFC")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? ["task"];
  return [...words.join("-")].slice(0, 60).join("").replace(/-$/, "");
}
