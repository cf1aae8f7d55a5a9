import type { Answer } from "../../api/views.ts";
import { ordinal, term } from "../../ledger/terms.ts";
import { HOUR, MINUTE } from "../../protocol/time.ts";
import { type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { note } from "../core/journal.ts";
import type { ConsoleToken } from "../core/records.ts";
import { type Rule, unchanged } from "../core/state.ts";
import { changeRegistry, type RegistryChange } from "./registry.ts";

export const LINK_LIFETIME_MS = 10 * MINUTE;
export const SESSION_LIFETIME_MS = 12 * HOUR;

export function liveFor(
  token: ConsoleToken | undefined,
  use: ConsoleToken["use"],
  now: number,
): ConsoleToken | undefined {
  return token?.use === use && now < token.expiresAt ? token : undefined;
}

export function enrolmentOf(token: ConsoleToken | undefined, now: number): ConsoleToken["enrolment"] {
  return token?.enrolment && now < token.enrolment.until ? token.enrolment : undefined;
}

function recorded(draft: Draft, decision: string, { name, origin, enrolment }: ConsoleToken): Answer {
  const details = { origin, signed_with: enrolment?.kid };
  return {
    decision: "RECORDED",
    receipt: note(draft, undefined, { kind: "console", decision, actor: name, details }),
  };
}

interface SignInLink extends Pick<ConsoleToken, "tokenSha256" | "origin"> {
  caller: Caller;
  codeSha256: string;
  signedWith: { kid: string; publicKey: string } | undefined;
}

export const issueLink = requestRule((draft, { caller, codeSha256, signedWith, ...scope }: SignInLink) => {
  if (draft.get("pass", codeSha256)) return { decision: "UNCHANGED" };
  const lapsed = draft.find({ from: term("pass"), to: term("pass", ordinal(draft.now)) });
  for (const id of lapsed) {
    const token = draft.get("pass", id);
    draft.put("pass", id, token?.enrolment && token.use !== "session" ? { ...token, use: "lapsed" } : null);
  }
  const expiresAt = draft.now + LINK_LIFETIME_MS;
  const enrolment = signedWith && { ...signedWith, until: expiresAt };
  const link: ConsoleToken = { ...scope, use: "sign_in", name: caller.name, expiresAt, enrolment };
  draft.put("pass", codeSha256, link);
  return recorded(draft, "link_issued", link);
});

/** Of any number of tries with one link, one gets a session. */
export const spendLink = rule((draft, { linkId, sessionId }: { linkId: string; sessionId: string }) => {
  const link = liveFor(draft.get("pass", linkId), "sign_in", draft.now);
  if (!link) return undefined;
  // It stays until it lapses, so that a repeat of its request cannot issue it again.
  draft.put("pass", linkId, { ...link, use: "spent" });
  draft.put("pass", sessionId, { ...link, use: "session", expiresAt: draft.now + SESSION_LIFETIME_MS });
  return recorded(draft, "signed_in", link);
});

export const endSession = rule((draft, { sessionId }: { sessionId: string }): Answer => {
  const session = draft.get("pass", sessionId);
  if (!session) return { decision: "UNCHANGED" };
  draft.put("pass", sessionId, null);
  return recorded(draft, "signed_out", session);
});

/** Changes the registry and spends the session's right to, both or neither. Undefined if it has no such right. */
export const enrolPasskey: Rule<
  RegistryChange & { caller: Caller; sessionId: string },
  Answer | undefined
> = (state, { sessionId, ...change }, now) => {
  const session = state.get("pass", sessionId);
  if (!session || !enrolmentOf(session, now)) return unchanged(undefined);
  const decided = changeRegistry(state, { ...change, decision: "passkey_enrolled" }, now);
  const spent = { kind: "pass", key: sessionId, value: { ...session, enrolment: undefined } } as const;
  return { ...decided, changes: [...decided.changes, spent] };
};
