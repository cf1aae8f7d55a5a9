import { GIT_PUSH } from "../../api/effect-types.ts";
import type { Pins } from "../../api/views.ts";
import { reasonsIn } from "../../checker/examine.ts";
import { EffectRefusal, type Inspected } from "../../connectors/connector.ts";
import type { ProposalRequest } from "../../decide/commit/admit.ts";
import { listed } from "../../decide/commit/narrowing.ts";
import type { Operation, Proposal } from "../../decide/core/operation.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { PlannedAction } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { signedText } from "../../protocol/signatures.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { addressOf, groundsFor, lineageOf, type Plan, recheck } from "./facts.ts";
import { touchedPathFaults } from "./path-checks.ts";

const PATHS_IN_RECEIPT = 100;

/** An effect that somebody wants performed. */
export interface Candidate {
  /** Which of the plan's actions it could be. The first that has not had its effect is meant. */
  fits(planned: PlannedAction): boolean;
  /** Names it in a refusal. */
  label: string;
  proposed: Pins;
  /** Of the params that it was asked for with, where its pins are not known before it is inspected. */
  paramsSha256?: string | undefined;
  /** It is to be staged for a person even if it seems to hold a secret. */
  reviewSecrets?: boolean | undefined;
  /** Read at most once. */
  payload: AsyncIterable<Uint8Array>;
}

export type Judgement = ProposalRequest["judgement"];

/**
 * Steps 1 to 3 of the commit protocol: receive, check again, inspect. It can judge again under a newer
 * registry or packet without inspecting again.
 */
export class Judge {
  readonly #broker: Broker;
  readonly #candidate: Candidate;
  #inspection:
    | { target: string; address: string | undefined; landings: number; inspected: Promise<Inspected> }
    | undefined;

  constructor(broker: Broker, candidate: Candidate) {
    this.#broker = broker;
    this.#candidate = candidate;
  }

  /** There is one once a judgement has found no fault. */
  inspected(): Promise<Inspected> {
    if (!this.#inspection) throw new Error("nothing has been inspected");
    return this.#inspection.inspected;
  }

  /** Takes the payload in and inspects it, which lasts as long as its sender likes. `judge` reports any fault. */
  async receive(membership: Membership, operation: Operation): Promise<void> {
    const plan = await this.#plan(membership, operation);
    if (!("faults" in plan)) await this.#inspect(plan).catch(() => {});
  }

  async judge(membership: Membership, operation: Operation): Promise<Judgement> {
    const plan = await this.#plan(membership, operation);
    if ("faults" in plan) return plan;
    const { planned, examined, policies } = plan;
    const effect = { action: planned.name, type: planned.tool, pins: this.#candidate.proposed };
    try {
      const inspected = await this.#inspect(plan);
      const proposal = this.#proposalOf(planned, inspected);
      const faults = await touchedPathFaults(inspected.paths, examined.handoff.scope.owned_paths, policies);
      return faults.length > 0
        ? { faults, proposal }
        : { proposal, grounds: await groundsFor(this.#broker, membership, plan, inspected) };
    } catch (error) {
      if (error instanceof EffectRefusal) return { faults: [error.reason], proposal: effect };
      throw error;
    }
  }

  async advice(): Promise<string | undefined> {
    return (await this.#inspection?.inspected.catch(() => undefined))?.advice;
  }

  async discard(): Promise<void> {
    const inspected = await this.#inspection?.inspected.catch(() => undefined);
    await inspected?.discard?.();
  }

  async #plan(membership: Membership, operation: Operation): Promise<Plan | { faults: Reason[] }> {
    const broker = this.#broker;
    const { terms, executed = [] } = operation;
    if (!terms) return { faults: [reason("packet_required", `${operation.key} has no packet`)] };
    const examined = await recheck(broker, membership, terms);
    const found = reasonsIn(examined.findings);
    if (!examined.handoff || found.length > 0) return { faults: found };
    const { policies, ancestors, faults } = await lineageOf(broker, membership, examined, terms.parent);
    if (faults.length > 0) return { faults };

    const plan = (examined.handoff.planned_actions ?? []).filter(({ name }) =>
      terms.effects.some(({ action }) => action === name),
    );
    const fitting = plan.filter((action) => this.#candidate.fits(action));
    const planned = fitting.find(({ name }) => !executed.some(({ action }) => action === name));
    const connector = planned && broker.connectors.get(planned.tool);
    if (!planned || !connector) return { faults: [this.#unplanned(plan, fitting)] };
    const ofTarget = connector.targetFaults(planned.params ?? {}, policies);
    return ofTarget.length > 0
      ? { faults: ofTarget }
      : { operation, examined, policies, ancestors, planned, connector };
  }

  #unplanned(plan: PlannedAction[], fitting: PlannedAction[]): Reason {
    const { label } = this.#candidate;
    if (fitting.length > 0) return reason("effect_already_executed", `every planned ${label} has been done`);
    const planned = plan.map(({ name, tool, params }) =>
      [tool === GIT_PUSH ? tool : name, params?.remote, params?.branch].filter(Boolean).join(" "),
    );
    return reason(
      "effect_not_planned",
      `no ${label} is planned; the plan has: ${listed([...new Set(planned)]) || "no effect"}`,
    );
  }

  async #inspect({ operation, planned, connector }: Plan): Promise<Inspected> {
    const { crypto, home } = this.#broker;
    const params = planned.params ?? {};
    const address = addressOf(this.#broker, planned.tool, params);
    const target = canonical([params, address ?? null]);
    const landings = operation.executed?.length ?? 0;
    // Work that was passed on performs its parent's action, so a target that knows repeats by this id sees one.
    const id = crypto.sha256(
      canonical([home.settings.broker, operation.terms?.root ?? operation.key, planned.name]),
    );
    const inspect = (payload: AsyncIterable<Uint8Array>) =>
      connector.inspect({
        id,
        agent: operation.to,
        planned: params,
        pins: this.#candidate.proposed,
        payload,
      });
    const earlier = this.#inspection ?? {
      target,
      address,
      landings,
      inspected: inspect(this.#candidate.payload),
    };
    this.#inspection = earlier;
    if (earlier.target !== target)
      throw new EffectRefusal(
        reason(
          "proposal_changed",
          "the plan or its target changed while this was inspected; propose it again",
        ),
      );
    if (earlier.landings !== landings) {
      // Another effect of this work has landed since, so the target is no longer as it was seen.
      const inspected = earlier.inspected.then((old) =>
        inspect(old.payload()).finally(() => old.discard?.()),
      );
      this.#inspection = { ...earlier, landings, inspected };
    }
    return this.#inspection.inspected;
  }

  #proposalOf(
    { name, tool }: PlannedAction,
    { pins, memo, paths, observed, findings = [] }: Inspected,
  ): Proposal {
    const { sha256 } = this.#broker.crypto;
    const isLong = paths.length > PATHS_IN_RECEIPT;
    return {
      action: name,
      type: tool,
      pins,
      memo,
      address: this.#inspection?.address,
      paramsSha256: this.#candidate.paramsSha256,
      fingerprint: `sha256:${sha256(signedText("effect", canonical({ action: name, effect_type: tool, params: pins })))}`,
      observed: {
        ...observed,
        secrets_found: findings.length || undefined,
        paths: paths.slice(0, PATHS_IN_RECEIPT).map((path) => path.slice(0, 1024).toWellFormed()),
        ...(isLong && { path_count: paths.length, paths_sha256: sha256(canonical(paths)) }),
      },
    };
  }
}
