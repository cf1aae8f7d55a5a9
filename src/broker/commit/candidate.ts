import type { Pins } from "../../api/views.ts";
import { EffectRefusal, type Inspected } from "../../connectors/connector.ts";
import { addressOf, lineOf } from "../../decide/commit/facts.ts";
import { isForTarget } from "../../decide/commit/grants.ts";
import { checkPlan, type Faulty, type Plan, type Wanted } from "../../decide/commit/plan.ts";
import { type CheckedProposal, checkProposal } from "../../decide/commit/proposal.ts";
import { notOwnFlags } from "../../decide/commit/unreviewed.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Operation, Stage } from "../../decide/core/operation.ts";
import { ofAgent } from "../../decide/core/records.ts";
import { landingsOf, repeatFlag } from "../../decide/core/repeats.ts";
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import { reason } from "../../protocol/reasons.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { factsOf, grantsIn, inSlices, loadSources, loadStored } from "./facts.ts";
import { readPayload } from "./payloads.ts";
import { openParcel } from "./sent-ahead.ts";
import { surroundingsOf } from "./surroundings.ts";

/** An effect that somebody wants performed. */
export interface Offer extends Wanted {
  proposed: Pins;
  /** The state of the target that its agent means to replace. */
  seen?: string | undefined;
  /** Of the params that it was asked for with, where its pins are not known before it is inspected. */
  paramsSha256?: string | undefined;
  /** It is to be staged for a person even if it seems to hold a secret. */
  reviewSecrets?: boolean | undefined;
  /** `expectProposal` may have begun its readings a moment ago. */
  wasExpected?: boolean | undefined;
  /** Read at most once. */
  payload: AsyncIterable<Uint8Array>;
}

export const named = (action: string): Wanted => ({ fits: ({ name }) => name === action, label: action });

/** An offer on its way through the checks. It keeps its inspection, so that it can be checked again without another. */
export class Candidate {
  readonly #broker: Broker;
  readonly #offer: Offer;
  #inspection: { target: string; lastLanding: number; inspected: Promise<Inspected> } | undefined;

  constructor(broker: Broker, offer: Offer) {
    this.#broker = broker;
    this.#offer = offer;
  }

  static fromStage(broker: Broker, { action, pins, paramsSha256, payload }: Stage): Candidate {
    return new Candidate(broker, {
      ...named(action),
      proposed: pins,
      paramsSha256,
      payload: readPayload(broker.ledger, payload),
    });
  }

  /** There is one once `inspect` has found no fault. */
  get inspected(): Promise<Inspected> {
    if (!this.#inspection) throw new Error("nothing has been inspected");
    return this.#inspection.inspected;
  }

  /** Has the rules check the packet again, and find the planned action. */
  async plan(membership: Membership, operation: Operation): Promise<Plan | Faulty> {
    const broker = this.#broker;
    const stored = await loadStored(broker, operation);
    if (!stored) return { faults: [reason("packet_required", `${operation.key} has no packet`)] };
    const sources = await loadSources(broker, stored.terms);
    return inSlices(checkPlan({ ...factsOf(broker, membership), ...sources }, stored, this.#offer));
  }

  /** Has the connector hold it against the live target, and the rules judge what it finds. */
  async inspect(membership: Membership, plan: Plan): Promise<CheckedProposal> {
    const broker = this.#broker;
    const { operation, planned, kind } = plan;
    const { proposed, paramsSha256 } = this.#offer;
    const proposal = { action: planned.name, type: planned.tool, pins: proposed };
    try {
      const address = this.#addressOf(plan);
      const inspected = await this.receive(plan);
      const { pins, memo, paths, findings, move, after, observed, contentSha256, values } = inspected;
      const earlier = contentSha256 && (await broker.ledger.get("line", landingsOf(contentSha256)))?.landed;
      const flags = [...(inspected.flags ?? []), ...(earlier ? [repeatFlag(earlier)] : [])];
      if (move && kind.grantPins) {
        const line = ofAgent(operation.to, lineOf(factsOf(broker, membership), kind.type, pins));
        flags.push(...notOwnFlags(operation.to, move, await broker.ledger.get("line", line)));
      }
      const usable = kind.grantPins
        ? await grantsIn(broker, INDEX.usableGrantsOf(operation.to, broker.ledger.now()))
        : [];
      const grants = usable.filter(({ signed }) => !signed.review && isForTarget(signed, kind, pins));
      const isJudged = grants.length > 0 || plan.policies.some(({ reviewPaths }) => reviewPaths.length > 0);
      const plainPaths = (isJudged && (await inspected.plainPaths?.())) || [];
      const facts = { ...factsOf(broker, membership), grants, plainPaths };
      const found = { pins, memo, paths, findings, flags, move, after, observed, contentSha256, values };
      const { restsOn, isReady } = inspected;
      const inspection = { ...found, restsOn, isReady, address, paramsSha256 };
      return { proposal, ...(await inSlices(checkProposal(facts, plan, inspection))) };
    } catch (error) {
      if (error instanceof EffectRefusal)
        return { faults: [error.reason], proposal, retryAfterMs: error.retryAfterMs };
      throw error;
    }
  }

  /** Hands the payload to the connector, the first time. That lasts as long as its sender likes. */
  async receive(plan: Plan): Promise<Inspected> {
    const { operation, planned } = plan;
    const target = canonical([planned.params ?? {}, this.#addressOf(plan) ?? null]);
    const lastLanding = operation.executed?.at(-1)?.receipt ?? 0;
    this.#inspection ??= { target, lastLanding, inspected: this.#inspectPayload(plan, this.#offer.payload) };
    const earlier = this.#inspection;
    if (earlier.target !== target)
      throw new EffectRefusal(
        reason(
          "proposal_changed",
          "the plan or its target changed while this was inspected; propose it again",
        ),
      );
    if (earlier.lastLanding !== lastLanding) {
      // Another effect of this work has landed since, so the target is no longer as it was seen.
      const inspected = earlier.inspected.then((old) =>
        this.#inspectPayload(plan, old.payload()).finally(() => old.discard?.()),
      );
      this.#inspection = { target, lastLanding, inspected };
    }
    return this.#inspection.inspected;
  }

  async advice(): Promise<string | undefined> {
    return (await this.#inspection?.inspected.catch(() => undefined))?.advice;
  }

  /** Never fails, so a caller need not wait for files to be removed. */
  async discard(): Promise<void> {
    const inspected = await this.#inspection?.inspected.catch(() => undefined);
    await inspected
      ?.discard?.()
      .catch((error) => this.#broker.log.error({ cause: messageOf(error) }, "a quarantine was left behind"));
  }

  #addressOf({ planned }: Plan): string | undefined {
    return addressOf(
      { kinds: this.#broker.connectors, crypto: this.#broker.crypto },
      planned.tool,
      planned.params ?? {},
    );
  }

  async #inspectPayload(plan: Plan, payload: AsyncIterable<Uint8Array>): Promise<Inspected> {
    const { operation, planned } = plan;
    const { crypto, home, connectors } = this.#broker;
    const connector = connectors.get(planned.tool);
    if (!connector) throw new Error(`a plan was found for ${planned.tool}, which has no connector`);
    // Work that was passed on performs its parent's action, so a target that knows repeats by this id sees one.
    const id = crypto.sha256(
      canonical([home.settings.broker, operation.terms?.root ?? operation.key, planned.name]),
    );
    return connector.inspect({
      id,
      agent: operation.to,
      planned: planned.params ?? {},
      pins: this.#offer.proposed,
      seen: this.#offer.seen,
      ...(await surroundingsOf(this.#broker, plan)),
      payload,
      openParcel: (parcel) => openParcel(this.#broker, operation.to, parcel),
    });
  }
}
