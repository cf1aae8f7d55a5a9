// All that the rules know of the world outside the ledger's lock. The broker gathers it, and decides nothing.

import type { SignedGrant } from "../../api/effects.ts";
import type { Finding, Flag } from "../../api/review.ts";
import type { Pins } from "../../api/views.ts";
import type { UncheckedPacket } from "../../checker/read.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Crypto } from "../../protocol/crypto.ts";
import type { Params, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import type { Reason } from "../../protocol/reasons.ts";
import type { Registry } from "../../protocol/registry.ts";
import type { JsonObject } from "../../protocol/values.ts";
import type { Move, Operation, Proposal, Terms, TermsEffect } from "../core/operation.ts";
import type { Grant } from "../core/records.ts";

/** What a connector tells the rules about its kind of effect. They know no kind by name. */
export interface EffectKind {
  /** The `tool` of the planned actions that it performs. */
  type: string;
  /** The pins that an approval must carry. Policy may waive those of the target's `state`. */
  pinning: { target: readonly string[]; state: readonly string[] };
  /** The type of an effect that this one comes after. The plan says all of it, so the broker proposes it by itself. */
  follows?: string;
  /** The type of an effect that an inspection may find that this one comes `after`. */
  mayComeAfter?: string;
  bearing?: TermsEffect["bearing"];
  /** Whether a grant of another kind extends to it, so that its agent may ask for it at the grant's branches. */
  isInGrant?(grant: SignedGrant): boolean;
  /** The type of another effect, whose quorums hold for this one too. */
  countsAs?: string;
  /** If true, policy says whether it needs an approval. Otherwise it always does. */
  mayGoUnapproved?: boolean;
  /** If true, a plan tells several of it apart by number, so work that is passed on may name them otherwise. */
  isNumbered?: boolean;
  /** Lets grants cover it. Names the pin that must equal a grant's `remote`, and the one that its `branches` must match. */
  grantPins?: { remote: string; branches: string };
  /** Present if it is an event, such as a message, and not a step of a branch. With no ticket, each has its own handoff. */
  oneOff?: {
    /** Whether a grant of another kind lets its agent ask for this with no ticket. Such a grant never spares it a review. */
    mayAskUnder(grant: SignedGrant, target: Params): boolean;
  };
  /** The params that a plan under this grant may have only with these values, if at all. */
  powersOf?(grant: SignedGrant): Params;
  /** What is wrong with a planned target, under the operator's settings and each of these policies. */
  targetFaults(planned: Params, policies: readonly Policy[]): Reason[];
  /** What it needs from the rest of its plan, and does not find there. */
  planFaults?(planned: Params, plan: readonly PlannedAction[]): Reason[];
  /** Whether params that differ from a parent's allow only less. By default they must be the same. */
  narrows?(planned: Params, outer: Params): boolean;
  /** Where the handoff's paths compete with those of other claims. */
  arena?(planned: Params): string;
  /** Who may approve for this target, if the operator has narrowed that. */
  approvers?(target: Params): readonly string[] | undefined;
  /** Where the operator's settings point the target now, or undefined if nowhere. Approvals lapse when it changes. */
  address?(target: Params): string | undefined;
}

/** What a connector found when it held a proposal against its live target. */
export interface Inspection {
  /** Exactly what will be done. They go into approvals and receipts, so content appears only as a digest. */
  pins: Pins;
  /** What `hasLanded` needs beside the pins. It is kept in the ledger, and out of the chain. */
  memo?: Pins | undefined;
  /** The paths that it touches. */
  paths: string[];
  /** What looks like a secret. Only a person can let it through. */
  findings?: Finding[] | undefined;
  /** What sets it apart from a routine effect. */
  flags?: Flag[] | undefined;
  /** Without it, its target is never an agent's own. */
  move?: Omit<Move, "line"> | undefined;
  after?: Proposal["after"];
  /** The state of another kind's line that it builds on. A grant covers it only while that is its agent's own. */
  restsOn?: (Omit<Move, "line"> & { type: string }) | undefined;
  /** What it follows is at its target already. */
  isReady?: boolean | undefined;
  /** The same for every effect that does just the same, in whatever work. By it a repeat is known. */
  contentSha256?: string | undefined;
  /** Its arguments, for a grant's limits. They are not kept. */
  values?: Params | undefined;
  /** For the receipt. No content and no prose. */
  observed: JsonObject;
}

/** The broker at one moment. */
export interface BrokerFacts {
  /** Its name, which grants are signed for. */
  broker: string;
  now: number;
  crypto: Crypto;
  registry: Registry;
  kinds: ReadonlyMap<string, EffectKind>;
  /** Present once the ledger has been restored. */
  restoredAt: string | undefined;
}

export interface StoredHandoff {
  operation: Operation;
  terms: Terms;
  packet: UncheckedPacket;
}

/** What a handoff's authority rests on, where that is not its sender alone. */
export interface SourceFacts {
  /** The handoffs that it was passed on from, nearest first, as far as the ledger has them. */
  ancestors: StoredHandoff[];
  /** The grant that it was started under, if the ledger has it. */
  grant: Grant | undefined;
}

/** A digest of where a target is now. The address itself stays out of the ledger. */
export function addressOf(
  { kinds, crypto }: Pick<BrokerFacts, "kinds" | "crypto">,
  type: string,
  target: Params,
): string | undefined {
  const address = kinds.get(type)?.address?.(target);
  return address === undefined ? undefined : crypto.sha256(address).slice(0, 32);
}

/** Names the target that these pins or params are for. */
export function lineOf(
  { kinds, crypto }: Pick<BrokerFacts, "kinds" | "crypto">,
  type: string,
  target: Params,
): string {
  return crypto.sha256(
    canonical([type, ...(kinds.get(type)?.pinning.target ?? []).map((pin) => target[pin] ?? null)]),
  );
}
