import { canonical } from "../protocol/canonical.ts";
import type { Handoff } from "../protocol/packet.ts";
import { NO_POLICY, type Policy } from "../protocol/policy.ts";
import type { Reason } from "../protocol/reasons.ts";
import { isAbsent } from "../protocol/values.ts";
import { checkArtifacts, remembering } from "./artifacts.ts";
import { checkAuthority } from "./authority.ts";
import type { CheckContext } from "./context.ts";
import { applyDefaults } from "./defaults.ts";
import { checkEvidence } from "./evidence.ts";
import { checkFreshness } from "./freshness.ts";
import { checkIdentity } from "./identity.ts";
import type { UncheckedPacket } from "./read.ts";
import { checkStructure } from "./structure.ts";

/** The seven checks, in the order in which their reasons are reported. */
export const CHECKS = [
  "structure",
  "identity",
  "duplicates",
  "freshness",
  "authority",
  "artifacts",
  "evidence",
] as const;

/** A check that did not run has no entry. */
export type Findings = Partial<Record<(typeof CHECKS)[number], Reason[]>>;

export type Unchecked = "registry" | "signature" | "ledger" | "workspace";

/** A packet whose structure is broken, so that no other check could run. */
export interface Malformed {
  handoff: undefined;
  findings: Findings;
  defaultsApplied: string[];
}

export interface Examined {
  /** With the receiver's defaults filled in. */
  handoff: Handoff;
  findings: Findings;
  defaultsApplied: string[];
  policy: Policy;
  packetSha256: string;
  signatureVerified: boolean;
  approvalsDeferred: string[];
  unchecked: Unchecked[];
}

export type Examination = Malformed | Examined;

/** Runs every check but the third, which needs the ledger's lock and costs nothing to run under it. */
export function examine(packet: UncheckedPacket, context: CheckContext): Examination {
  const { registry } = context;
  const workspace = context.workspace && remembering(context.workspace);
  const policy = registry?.policyFor(packet.handoff.to) ?? NO_POLICY;
  const { handoff: filled, applied } = applyDefaults(packet.handoff, policy.defaults);

  const structure = checkStructure(filled, policy, context.asReceiver);
  if (structure.length > 0) return { handoff: undefined, findings: { structure }, defaultsApplied: applied };

  const handoff = filled as unknown as Handoff;
  const canonicalText = canonical(packet.handoff);
  const identity = checkIdentity({ handoff, canonicalText, signature: packet.signature }, policy, context);
  const freshness = checkFreshness(handoff, policy, context.now);
  const authority = checkAuthority(handoff, policy, context);
  const artifacts = checkArtifacts(handoff, policy, workspace);
  const evidence = checkEvidence(
    handoff,
    policy.verifyEvidence || context.verifyEvidence === true,
    workspace,
  );

  const unchecked: Unchecked[] = [];
  if (!registry) unchecked.push("registry");
  if (isAbsent(packet.signature)) unchecked.push("signature");
  if (!workspace) unchecked.push("workspace");
  return {
    handoff,
    findings: {
      structure,
      identity: identity.reasons,
      freshness,
      authority: authority.reasons,
      artifacts,
      evidence,
    },
    defaultsApplied: applied,
    policy,
    packetSha256: context.crypto.sha256(canonicalText),
    signatureVerified: identity.verified,
    approvalsDeferred: authority.deferred,
    unchecked,
  };
}

export function reasonsIn(findings: Findings): Reason[] {
  return CHECKS.flatMap((check) => findings[check] ?? []);
}
