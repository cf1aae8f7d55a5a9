import type { Answer } from "../../api/views.ts";
import { reason } from "../../protocol/reasons.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { isInvitationOver, stepsSoFar } from "../core/clock.ts";
import { assertRegistryVersion, type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { note, refuse } from "../core/journal.ts";
import { CONTROL, type Control, type Invitation, type RegistryVersion } from "../core/records.ts";
import { endGrants } from "./grants.ts";

export interface RegistryChange {
  next: RegistryVersion;
  /** For the receipt: the new registry, which holds only public keys, and whose tokens changed. */
  details: JsonObject;
}

/** Every later commit, at any broker, is judged under the new version. */
export function install(
  draft: Draft,
  actor: string,
  decision: string,
  { next, details }: RegistryChange,
  version = draft.control.registryVersion + 1,
): Answer {
  const before = new Map(draft.get("registry", String(draft.control.registryVersion))?.enrolled);
  const enrolled = next.tokens.map(([name]): [string, number] => [name, before.get(name) ?? version]);
  draft.put("registry", String(version), { ...next, enrolled });
  // Whoever is given a revoked agent's name later is not who the grant was for.
  const kept = new Set(next.tokens.map(([name]) => name));
  for (const name of before.keys()) if (!kept.has(name)) endGrants(draft, actor, name);
  draft.put("control", CONTROL, { ...draft.control, registryVersion: version });
  const receipt = note(draft, undefined, {
    kind: "registry",
    decision,
    actor,
    details: { ...details, registry_version: version },
  });
  return { decision: "RECORDED", receipt };
}

export const foundRegistry = rule((draft, change: RegistryChange & { founder: string }) => {
  assertRegistryVersion(draft, 0);
  return install(draft, change.founder, "founded", change);
});

export const changeRegistry = requestRule(
  (draft, change: RegistryChange & { caller: Caller; decision: string }) =>
    install(draft, change.caller.name, change.decision, change),
);

export const invite = requestRule(
  (
    draft,
    request: { caller: Caller; codeSha256: string; lifetimeMs: number } & Pick<
      Invitation,
      "name" | "role" | "maySend"
    >,
  ) => {
    const { caller, codeSha256, name, role, maySend } = request;
    if (draft.get("invitation", codeSha256)) return { decision: "UNCHANGED" };
    draft.put("invitation", codeSha256, {
      name,
      role,
      maySend,
      by: caller.name,
      expiresAt: draft.now + request.lifetimeMs,
      restores: draft.control.restores,
      clockSteps: stepsSoFar(draft.control),
    });
    const details = { name, role, may_send: maySend };
    return {
      decision: "RECORDED",
      receipt: note(draft, undefined, { kind: "registry", decision: "invited", actor: caller.name, details }),
    };
  },
);

/** One from before a restore may have been used in the time that was lost. */
export function isOpen(invitation: Invitation, control: Control | undefined, now: number): boolean {
  return (
    !invitation.used &&
    !isInvitationOver(invitation, control, now) &&
    invitation.restores === control?.restores
  );
}

export const join = rule(
  (draft, change: RegistryChange & { codeSha256: string; registryVersion: number }): Answer => {
    assertRegistryVersion(draft, change.registryVersion);
    const invitation = draft.get("invitation", change.codeSha256);
    if (!invitation || !isOpen(invitation, draft.control, draft.now)) {
      const actor = invitation?.name ?? "";
      return refuse(
        draft,
        { kind: "registry", actor },
        reason("invitation_invalid", "the invitation is used or expired"),
      );
    }
    draft.put("invitation", change.codeSha256, { ...invitation, used: true });
    return install(draft, invitation.name, "joined", {
      ...change,
      details: { ...change.details, invited_by: invitation.by },
    });
  },
);
