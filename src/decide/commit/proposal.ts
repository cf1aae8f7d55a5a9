// The checks that follow an inspection, and what they hand to the barrier.
import { canonical } from "../../protocol/canonical.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { signedText } from "../../protocol/signatures.ts";
import type { Sliced } from "../../protocol/steps.ts";
import type { Proposal } from "../core/operation.ts";
import { embeddedApprovals } from "./approvals.ts";
import { type Consent, consentFor, type GrantFacts } from "./authorise.ts";
import { type BrokerFacts, type Inspection, lineOf } from "./facts.ts";
import { type Ancestor, ancestorFor } from "./family.ts";
import { pathFaults, reviewPathFlags } from "./paths.ts";
import type { Plan } from "./plan.ts";

const PATHS_IN_RECEIPT = 100;

/** A proposal with nothing wrong. It may still lack an approval, or have to wait its turn. */
export interface SoundProposal {
  proposal: Proposal;
  consent: Consent;
  ancestors: Ancestor[];
  /** The type of an effect that must have been executed first. */
  follows: string | undefined;
  /** It can land only on the state of its target that was inspected. */
  pinsState: boolean;
  /** The digests of the approvals inside the packet. */
  embedded: string[];
}

/** With faults comes as much of the proposal as the checks got to. */
export type CheckedProposal =
  | SoundProposal
  | { faults: Reason[]; proposal?: Partial<Proposal> | undefined; retryAfterMs?: number | undefined };

export function* checkProposal(
  facts: BrokerFacts & GrantFacts,
  plan: Plan,
  inspection: Inspection & Pick<Proposal, "address" | "paramsSha256">,
): Sliced<CheckedProposal> {
  const { examined, planned, policies } = plan;
  const kept = yield* reviewPathFlags(inspection.paths, facts.plainPaths, policies);
  const flags = [...kept, ...(inspection.flags ?? [])];
  const proposal = proposalOf(facts, plan, { ...inspection, flags });
  const faults = yield* pathFaults(inspection.paths, examined.handoff.scope.owned_paths, policies);
  if (faults.length > 0) return { faults, proposal };
  return {
    proposal,
    consent: yield* consentFor(facts, plan, { ...inspection, flags }, proposal.fingerprint),
    ancestors: plan.ancestors.map((above) => ancestorFor(planned, above, facts.kinds)),
    follows: inspection.isReady ? undefined : plan.kind.follows,
    pinsState: plan.kind.pinning.state.length > 0,
    embedded: embeddedApprovals(facts.crypto, examined.handoff).map(({ digest }) => digest),
  };
}

function proposalOf(
  { crypto, kinds }: BrokerFacts,
  { planned: { name, tool } }: Plan,
  {
    pins,
    memo,
    paths,
    observed,
    findings = [],
    flags = [],
    move,
    restsOn,
    after,
    address,
    paramsSha256,
    contentSha256,
  }: Parameters<typeof checkProposal>[2],
): Proposal {
  const identity = signedText("effect", canonical({ action: name, effect_type: tool, params: pins }));
  return {
    action: name,
    type: tool,
    pins,
    memo,
    address,
    move: move && { ...move, line: lineOf({ kinds, crypto }, tool, pins) },
    restsOn: restsOn && { ...restsOn, line: lineOf({ kinds, crypto }, restsOn.type, pins) },
    after,
    paramsSha256,
    contentSha256,
    fingerprint: `sha256:${crypto.sha256(identity)}`,
    observed: {
      ...observed,
      flags: flags.map(({ name }) => name),
      secrets_found: findings.length || undefined,
      paths: paths.slice(0, PATHS_IN_RECEIPT).map((path) => path.slice(0, 1024).toWellFormed()),
      ...(paths.length > PATHS_IN_RECEIPT && {
        path_count: paths.length,
        paths_sha256: crypto.sha256(canonical(paths)),
      }),
    },
  };
}
