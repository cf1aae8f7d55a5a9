// The types of the broker name those of Node, though none of its code that runs here does.
/// <reference types="node" />
import { GIT_PUSH } from "../../../src/api/effect-types.ts";
import { Candidate } from "../../../src/broker/commit/candidate.ts";
import { confirm } from "../../../src/broker/commit/confirm.ts";
import { factsOf } from "../../../src/broker/commit/facts.ts";
import type { Broker } from "../../../src/broker/context.ts";
import { MembershipCache, nextRegistry } from "../../../src/broker/identity/membership.ts";
import { claim } from "../../../src/broker/work/claiming.ts";
import type { Inspected } from "../../../src/connectors/connector.ts";
import { foundRegistry } from "../../../src/decide/admin/registry.ts";
import { admit, type Origin } from "../../../src/decide/commit/admit.ts";
import { subjectOf } from "../../../src/decide/commit/approvals.ts";
import { approve, checkApproval } from "../../../src/decide/commit/approve.ts";
import { settle } from "../../../src/decide/commit/settle.ts";
import type { Caller } from "../../../src/decide/core/draft.ts";
import type { Intent, Operation, Terms } from "../../../src/decide/core/operation.ts";
import { keepChunk } from "../../../src/decide/core/stages.ts";
import { deliver } from "../../../src/decide/work/deliver.ts";
import { canonical } from "../../../src/protocol/canonical.ts";
import type { Handoff } from "../../../src/protocol/packet.ts";
import { signApproval, signHandoff } from "../../../src/protocol/signatures.ts";
import { DAY, formatTime } from "../../../src/protocol/time.ts";
import { memoryStore } from "../../../src/store/memory.ts";
import { sequence } from "../../../src/store/sequencer.ts";
import type { Sequencer } from "../../../src/store/types.ts";
import { Branch } from "./branch.ts";
import { browserCrypto as crypto, exampleSigner, newClaimToken } from "./crypto.ts";
import { examplePacket, REGISTRY, WORKSPACE } from "./examples.ts";

export const KEY = "version-flag";
export const BROKER = exampleSigner("playground");
export type Racer = "A" | "B";

const ACTION = "push_branch";
const LIFETIME = 7 * DAY;
// A person may take their time between two steps, which a broker would not.
const LIMITS = { sendMs: DAY, stagedBytes: Number.POSITIVE_INFINITY };

const OWNER: Caller = { name: "owner", isHuman: true, isOperator: true, registryVersion: 1 };
const BUILDER: Caller = { name: "builder", isHuman: false, isOperator: false, registryVersion: 1 };

/** The example packet, with its push not yet approved. */
function handoffUntil(expiresAt: number): Handoff {
  const { handoff } = JSON.parse(examplePacket("5-authority"));
  const acceptance = { ...handoff.acceptance, expires_at: formatTime(expiresAt) };
  return { ...handoff, id: `${KEY}-1`, idempotency_key: KEY, acceptance };
}

function termsOf(handoff: Handoff, expiresAt: number): Terms {
  return {
    id: handoff.id,
    traceId: handoff.trace_id,
    packetSha256: crypto.sha256(canonical(handoff)),
    summary: handoff.purpose,
    files: Object.entries(WORKSPACE).map(([path, text]) => ({
      path,
      sha256: crypto.sha256(text),
      bytes: text.length,
    })),
    effects: [{ action: ACTION, type: GIT_PUSH, optional: false }],
    expected: "effects",
    expiresAt,
    limits: {},
    dependsOn: [],
    ownedPaths: handoff.scope.owned_paths,
    arenas: ["remote:origin"],
    onFailure: handoff.on_failure,
    budgetUsd: Number(handoff.authority.budget.usd),
  };
}

async function* noBytes(): AsyncGenerator<Uint8Array> {}

/** The broker's own checks and rules over a ledger in memory, with a pause between each step and the next. */
export class Race {
  readonly branch = new Branch();
  readonly ledger: Sequencer;
  readonly #broker: Broker;
  readonly #tokens = { A: newClaimToken(), B: newClaimToken() };
  #underWay: { intent: Intent; inspected: Inspected } | undefined;

  static async open(): Promise<Race> {
    const sealing = { crypto, firstKid: BROKER.kid, signerFor: () => BROKER };
    const ledger = await sequence(memoryStore(), { sealing, clock: Date.now });
    const registry = JSON.parse(REGISTRY);
    registry.agents.owner.operator = true;
    const tokens = [OWNER, BUILDER].map(({ name }): [string, string] => [name, crypto.sha256(name)]);
    await ledger.submit(foundRegistry, { ...nextRegistry(registry, [], tokens), founder: OWNER.name });
    return new Race(ledger);
  }

  private constructor(ledger: Sequencer) {
    this.ledger = ledger;
    this.branch.commits.push(this.branch.write("owner", "README.md"));
    // Claiming and judging use no more of a broker than this. The rest is files, sockets and timers.
    this.#broker = {
      ledger,
      crypto,
      membership: new MembershipCache(ledger),
      connectors: new Map([[GIT_PUSH, this.branch.connector]]),
      home: { settings: { broker: BROKER.agent } },
    } as unknown as Broker;
  }

  async operation(): Promise<Operation> {
    const operation = await this.ledger.get("operation", KEY);
    if (!operation) throw new Error("the handoff has not been sent");
    return operation;
  }

  async holder(): Promise<Racer | undefined> {
    const held = await this.ledger.get("claim", KEY);
    return (["A", "B"] as const).find(
      (racer) => crypto.sha256(this.#tokens[racer]) === held?.claim_token_sha256,
    );
  }

  async receipts(): Promise<string[]> {
    return (await this.ledger.receipts({ limit: Number.POSITIVE_INFINITY })).map(({ line }) => line);
  }

  send() {
    const expiresAt = this.ledger.now() + LIFETIME;
    const handoff = handoffUntil(expiresAt);
    return this.ledger.submit(deliver, {
      caller: OWNER,
      handoff,
      terms: termsOf(handoff, expiresAt),
      packet: new TextEncoder().encode(canonical(signHandoff(handoff, exampleSigner(handoff.from)))),
      blobs: [],
      sentByAgent: true,
      restoredAt: undefined,
      addresses: {},
      traceparent: undefined,
      parent: undefined,
    });
  }

  async claim(racer: Racer) {
    const broker = this.#broker;
    const request = {
      broker,
      caller: BUILDER,
      membership: await broker.membership.current(),
      signal: () => AbortSignal.any([]),
    };
    return claim(request, { key: KEY, claim_token: this.#tokens[racer] });
  }

  push(racer: Racer, path: string) {
    const { id } = this.branch.write(`Agent ${racer}`, path);
    const pins = { commit: id };
    return this.#propose({ tokenSha256: crypto.sha256(this.#tokens[racer]), asked: { pins } }, pins);
  }

  /** The owner signs for exactly what is staged. */
  async approve() {
    const broker = this.#broker;
    const { operation, stage } = await this.#staged();
    const subject = subjectOf(operation);
    const params = { ...stage.pins, packet_sha256: operation.terms?.packetSha256 };
    const approval = signApproval({ action: ACTION, params }, subject, exampleSigner(OWNER.name));
    const checked = checkApproval(
      factsOf(broker, await broker.membership.current()),
      operation,
      undefined,
      approval,
    );
    return this.ledger.submit(approve, { caller: OWNER, key: KEY, checked, reviewed: true });
  }

  async checkAgain() {
    const { stage } = await this.#staged();
    return this.#propose({ stage }, stage.pins);
  }

  async perform() {
    if (!this.#underWay) throw new Error("no intent is on record");
    const { intent, inspected } = this.#underWay;
    this.#underWay = undefined;
    const sent = await inspected.execute(intent.deadline);
    const observation = await confirm(this.#broker, KEY, intent, sent);
    return this.ledger.submit(settle, { key: KEY, intent, observation });
  }

  async #staged() {
    const operation = await this.operation();
    const stage = operation.stages?.[0];
    if (!stage) throw new Error("nothing is staged");
    return { operation, stage };
  }

  async #propose(origin: Origin, proposed: Record<string, string>) {
    const [membership, operation] = [await this.#broker.membership.current(), await this.operation()];
    const candidate = new Candidate(this.#broker, {
      fits: ({ name }) => name === ACTION,
      label: "push",
      proposed,
      payload: noBytes(),
    });
    const plan = await candidate.plan(membership, operation);
    const checked = "faults" in plan ? plan : await candidate.inspect(membership, plan);
    const payload = { id: `commit-${proposed.commit}`, chunks: 1, bytes: 0 };
    await this.ledger.submit(keepChunk, { id: payload.id, index: 0, bytes: new Uint8Array() });
    const checkedAgainst = { registryVersion: membership.version, revision: operation.revision };
    const outcome = await this.ledger.submit(admit, {
      key: KEY,
      origin,
      checked,
      payload,
      lookedFor: [],
      limits: LIMITS,
      ...checkedAgainst,
    });
    if (outcome.decision === "INTENDED")
      this.#underWay = { intent: outcome.intent, inspected: await candidate.inspected };
    return outcome;
  }
}
