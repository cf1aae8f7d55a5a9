import type { Answer } from "../../api/views.ts";
import { ordinal, term } from "../../ledger/terms.ts";
import type { PasskeyPower } from "../../protocol/passkey.ts";
import { HOUR, MINUTE } from "../../protocol/time.ts";
import { type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { note } from "../core/journal.ts";
import type { ConsoleToken, Control } from "../core/records.ts";
import { type Rule, unchanged } from "../core/state.ts";
import { changeRegistry, type RegistryChange } from "./registry.ts";

export const LINK_LIFETIME_MS = 10 * MINUTE;
export const CHALLENGE_LIFETIME_MS = 5 * MINUTE;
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

function recorded(
  draft: Draft,
  decision: string,
  { name, origin, enrolment, passkey }: ConsoleToken,
): Answer {
  const details = { origin, signed_with: (enrolment ?? passkey)?.kid };
  return {
    decision: "RECORDED",
    receipt: note(draft, undefined, { kind: "console", decision, actor: name, details }),
  };
}

interface SignInLink extends Pick<ConsoleToken, "tokenSha256" | "origin"> {
  caller: Caller;
  codeSha256: string;
  signedWith: { kid: string; publicKey: string; may?: PasskeyPower[] | undefined } | undefined;
}

function sweep(draft: Draft): void {
  for (const id of draft.find({ from: term("pass"), to: term("pass", ordinal(draft.now)) })) {
    const token = draft.get("pass", id);
    draft.put("pass", id, token?.enrolment && token.use !== "session" ? { ...token, use: "lapsed" } : null);
  }
}

export const issueLink = requestRule((draft, { caller, codeSha256, signedWith, ...scope }: SignInLink) => {
  if (draft.get("pass", codeSha256)) return { decision: "UNCHANGED" };
  sweep(draft);
  const expiresAt = draft.now + LINK_LIFETIME_MS;
  const enrolment = signedWith && { ...signedWith, until: expiresAt };
  const link: ConsoleToken = { ...scope, use: "sign_in", name: caller.name, expiresAt, enrolment };
  draft.put("pass", codeSha256, link);
  return recorded(draft, "link_issued", link);
});

/** A browser that is signing in. */
export interface Newcomer {
  sessionId: string;
  /** The session that it had. It is about to lose that one's secret, and could then never sign out of it. */
  replaces: string | undefined;
  device: string;
}

function end(draft: Draft, sessionId: string): Answer {
  const session = liveFor(draft.get("pass", sessionId), "session", draft.now);
  if (!session) return { decision: "UNCHANGED" };
  draft.put("pass", sessionId, null);
  return recorded(draft, "signed_out", session);
}

function spend(draft: Draft, id: string, held: ConsoleToken, { sessionId, replaces, device }: Newcomer) {
  if (replaces) end(draft, replaces);
  // It stays until it lapses, so that a repeat of its request cannot use it again.
  draft.put("pass", id, { ...held, use: "spent" });
  draft.put("pass", sessionId, {
    ...held,
    use: "session",
    device,
    expiresAt: draft.now + SESSION_LIFETIME_MS,
  });
  return recorded(draft, "signed_in", held);
}

/** Of any number of tries with one link, one gets a session. */
export const spendLink = rule((draft, command: Newcomer & { linkId: string }) => {
  const link = liveFor(draft.get("pass", command.linkId), "sign_in", draft.now);
  return link && spend(draft, command.linkId, link, command);
});

/** A restore forgets which challenges were spent, and a step back of the clock revives lapsed ones. Each ends the era. */
export const eraOf = (control: Control | undefined) =>
  `${control?.restores ?? 0}.${control?.wentBack?.at ?? 0}.${control?.clockSteps?.at(-1)?.receipt ?? 0}`;

interface SignedChallenge extends Newcomer {
  challengeId: string;
  era: string;
  /** Whose passkey signed it, and when it lapses. */
  held: Omit<ConsoleToken, "use">;
}

/** Of any number of tries with one challenge, one gets a session. The others change nothing. */
export const spendChallenge = rule((draft, command: SignedChallenge) => {
  const { challengeId, era, held } = command;
  const isOver = held.expiresAt <= draft.now || era !== eraOf(draft.control);
  if (isOver || draft.get("pass", challengeId)) return undefined;
  sweep(draft);
  return spend(draft, challengeId, { ...held, use: "spent" }, command);
});

export const endSessions = rule((draft, { sessionIds }: { sessionIds: string[] }): Answer => {
  const answers = sessionIds.map((id) => end(draft, id));
  return answers.findLast(({ decision }) => decision === "RECORDED") ?? { decision: "UNCHANGED" };
});

/** Changes the registry and spends the session's right to, both or neither. Undefined if it has no such right. */
export const enrolPasskey: Rule<
  RegistryChange & { caller: Caller; sessionId: string; passkey: ConsoleToken["passkey"] },
  Answer | undefined
> = (state, { sessionId, passkey, ...change }, now) => {
  const session = state.get("pass", sessionId);
  if (!session || !enrolmentOf(session, now)) return unchanged(undefined);
  const decided = changeRegistry(state, { ...change, decision: "passkey_enrolled" }, now);
  // Revoking a lost phone's passkey must end the session in which it was enrolled, too.
  const spent = {
    kind: "pass",
    key: sessionId,
    value: { ...session, enrolment: undefined, passkey },
  } as const;
  return { ...decided, changes: [...decided.changes, spent] };
};
