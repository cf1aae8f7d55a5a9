// Is the handoff sound under today's registry and time, and does it plan what is proposed?

import { nounFor } from "../../api/vocabulary.ts";
import { type Examination, type Examined, examine, reasonsIn } from "../../checker/examine.ts";
import { checkFreshness } from "../../checker/freshness.ts";
import type { UncheckedPacket } from "../../checker/read.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Handoff, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { listed, type Reason, reason } from "../../protocol/reasons.ts";
import { inOneSlice, type Sliced } from "../../protocol/steps.ts";
import { distinct, isText } from "../../protocol/values.ts";
import { packetTime } from "../core/clock.ts";
import type { Operation, Terms } from "../core/operation.ts";
import { isExecuted } from "../core/operation.ts";
import type { BrokerFacts, EffectKind, SourceFacts, StoredHandoff } from "./facts.ts";
import { grantFaults } from "./grants.ts";
import { excessOverGrant, excessOverParent } from "./narrowing.ts";
import { withBrokerKey, withRepeats } from "./ticketless.ts";

export const MAX_GENERATIONS = 8;

/** The checker's seven checks. A packet's attachments are its workspace. */
export function examinePacket(
  { crypto, now, registry, kinds }: BrokerFacts,
  packet: UncheckedPacket,
  { files, sponsor, ticketless }: Pick<Terms, "files" | "sponsor" | "ticketless">,
): Examination {
  return examine(packet, {
    crypto,
    now,
    registry: ticketless ? withBrokerKey(registry, ticketless.publicKey) : registry,
    sponsor,
    workspace: { find: (wanted) => files.find(({ path }) => path === wanted) ?? "missing" },
    isMediated: ({ tool }) => kinds.has(tool),
  });
}

export function examineStored(facts: BrokerFacts, { packet, terms }: StoredHandoff): Examination {
  // What had expired stays so when the clock steps back. How long it may still last is measured from the present.
  const examination = examinePacket({ ...facts, now: packetTime(terms, facts.now) }, packet, terms);
  if (terms.timeReached && examination.handoff && !examination.findings.freshness?.length)
    examination.findings.freshness = checkFreshness(examination.handoff, examination.policy, facts.now);
  if (!examination.handoff) return examination;
  if (examination.packetSha256 === terms.packetSha256)
    return { ...examination, handoff: withRepeats(examination.handoff, terms) };
  throw new WaybillError("ledger_corrupt", `stored packet ${terms.packetSha256} does not have that digest`);
}

/** A handoff whose authority holds all the way up. */
export interface SoundHandoff {
  examined: Examined;
  /** The receiver's, and that of each agent who passed the work on. */
  policies: Policy[];
  ancestors: { operation: Operation; handoff: Handoff }[];
}

export type Faulty = { faults: Reason[] };

/** A handoff has only what its grant has, or what each handoff above it has, as those stand now. */
export function* checkHandoff(
  facts: BrokerFacts & SourceFacts,
  examined: Examination,
  { parent, grant }: Pick<Terms, "parent" | "grant">,
): Sliced<SoundHandoff | Faulty> {
  const faulty = (...faults: Reason[]) => ({ faults });
  if (grant !== undefined && !facts.grant)
    return faulty(reason("grant_unknown", `there is no grant ${grant}`));
  const found = reasonsIn(examined.findings);
  if (!examined.handoff || found.length > 0) return faulty(...found);
  const sound: SoundHandoff = { examined, policies: [examined.policy], ancestors: [] };

  if (facts.grant) {
    if (parent !== undefined)
      return faulty(reason("malformed", "a handoff has a grant or a parent, not both", "waybill"));
    const { signed } = facts.grant;
    const excess = yield* inOneSlice((steps) =>
      excessOverGrant(examined.handoff, signed, facts.kinds, steps),
    );
    const faults = [...grantFaults(facts, facts.grant), ...excess];
    return faults.length > 0 ? { faults } : sound;
  }

  if (facts.ancestors.length > MAX_GENERATIONS)
    return faulty(reason("limit_exceeded", `work is passed on at most ${MAX_GENERATIONS} times`));
  let [child, expected] = [examined.handoff, parent];
  for (const stored of facts.ancestors) {
    const above = examineStored(facts, stored);
    const own = reasonsIn(above.findings).map((fault) => ({
      ...fault,
      message: `its parent ${expected}: ${fault.message}`,
    }));
    if (!above.handoff || own.length > 0) return faulty(...own);
    const excess = yield* inOneSlice((steps) => excessOverParent(child, above.handoff, facts.kinds, steps));
    if (excess.length > 0) return faulty(...excess);
    sound.policies.push(above.policy);
    sound.ancestors.push({ operation: stored.operation, handoff: above.handoff });
    [child, expected] = [above.handoff, stored.terms.parent];
  }
  if (expected === undefined) return sound;
  return faulty(reason("operation_unknown", `there is no packet under the parent, ${expected}`));
}

/** The one planned action that a proposal is for. */
export interface Plan extends SoundHandoff {
  operation: Operation;
  planned: PlannedAction;
  kind: EffectKind;
}

export interface Wanted {
  /** Which of the plan's actions it could be. The first that has not had its effect is meant. */
  fits(planned: PlannedAction): boolean;
  /** Names it in a refusal. */
  label: string;
}

export function* checkPlan(
  facts: BrokerFacts & SourceFacts,
  stored: StoredHandoff,
  wanted: Wanted,
): Sliced<Plan | Faulty> {
  const { operation, terms } = stored;
  const sound = yield* checkHandoff(facts, examineStored(facts, stored), terms);
  if ("faults" in sound) return sound;

  const effects = new Set(terms.effects.map(({ action }) => action));
  const plan = (sound.examined.handoff.planned_actions ?? []).filter(({ name }) => effects.has(name));
  const fitting = plan.filter(wanted.fits);
  const planned = fitting.find(({ name }) => !isExecuted(operation, name));
  const kind = planned && facts.kinds.get(planned.tool);
  if (planned && kind) {
    const faults = kind.targetFaults(planned.params ?? {}, sound.policies);
    return faults.length > 0 ? { faults } : { ...sound, operation, planned, kind };
  }
  if (planned)
    return {
      faults: [reason("effect_type_unknown", `the broker has no connector for ${planned.tool} any more`)],
    };
  if (fitting.length > 0)
    return { faults: [reason("effect_already_executed", `every planned ${wanted.label} has been done`)] };
  const names = listed(distinct(plan.map((action) => nameOf(action, facts.kinds.get(action.tool)))));
  return {
    faults: [
      reason(
        "effect_not_planned",
        `no ${wanted.label} is planned; the plan has: ${names || "nothing to send"}`,
      ),
    ],
  };
}

function nameOf({ name, tool, params }: PlannedAction, kind: EffectKind | undefined): string {
  const target = kind?.pinning.target.map((pin) => params?.[pin]).filter(isText) ?? [];
  return distinct([kind?.isNumbered ? nounFor(tool) : name, ...target]).join(" ");
}
