import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Pins } from "../api/views.ts";
import { canonical } from "../protocol/canonical.ts";
import type { Params } from "../protocol/packet.ts";
import { NO_POLICY } from "../protocol/policy.ts";
import { MINUTE } from "../protocol/time.ts";
import { type Connector, EffectRefusal, type Inspected } from "./connector.ts";

/** A connector with a new target that its test controls, and one effect that is valid there. */
export interface ContractSubject {
  connector: Connector;
  planned: Params;
  pins?: Pins;
  payload(): AsyncIterable<Uint8Array>;
  /** The target's credential, which must appear in nothing that the connector gives. */
  credential: string;
  /** How many times the effect has happened, by the target's own count. */
  effects(): Promise<number>;
  /** Has the target take the next send and then lose its answer. */
  loseNextAnswer(): void;
  /** Cuts every connection to the target from now on. */
  cutOff(): void;
}

type Inspect = (from?: Inspected) => Promise<Inspected>;

const soon = () => Date.now() + MINUTE;

const hasLanded = ({ connector }: ContractSubject, { pins, memo = {} }: Inspected) =>
  connector.hasLanded(pins, memo);

const CLAUSES: Record<string, (subject: ContractSubject, inspect: Inspect) => Promise<void>> = {
  async "inspecting and describing change nothing"(subject, inspect) {
    assert.deepEqual(subject.connector.targetFaults(subject.planned, [NO_POLICY]), []);
    const inspected = await inspect();
    await inspected.describe();
    assert.equal(await subject.effects(), 0);
    assert.equal(await hasLanded(subject, inspected), false);
  },

  async "its pins cover what an approval must pin, and come out the same from the stored payload"(
    { connector },
    inspect,
  ) {
    const inspected = await inspect();
    for (const name of [...connector.pinning.target, ...connector.pinning.state])
      assert.equal(typeof inspected.pins[name], "string", name);
    assert.deepEqual((await inspect(inspected)).pins, inspected.pins);
  },

  async "it refuses a stored proposal whose pins no longer hold"({ connector }, inspect) {
    const inspected = await inspect();
    const name = [...connector.pinning.target, ...connector.pinning.state].at(-1) ?? "";
    await assert.rejects(
      inspect({ ...inspected, pins: { ...inspected.pins, [name]: "1".repeat(40) } }),
      EffectRefusal,
    );
  },

  async "executing has the effect once, and it can then be seen"(subject, inspect) {
    const inspected = await inspect(await inspect());
    assert.match((await inspected.execute(soon())).outcome, /accepted|confirmed/);
    assert.equal(await subject.effects(), 1);
    assert.equal(await hasLanded(subject, inspected), true);
  },

  async "nothing is sent after the deadline"(subject, inspect) {
    assert.equal((await (await inspect()).execute(Date.now() - 1)).outcome, "refused");
    assert.equal(await subject.effects(), 0);
  },

  async "a lost answer is never called a refusal, and never makes a second effect"(subject, inspect) {
    const inspected = await inspect();
    subject.loseNextAnswer();
    assert.notEqual((await inspected.execute(soon())).outcome, "refused");
    assert.equal(await subject.effects(), 1);
    assert.equal(await hasLanded(subject, inspected), true);
  },

  async "a target that cannot be read is not taken to lack the effect"(subject, inspect) {
    const inspected = await inspect();
    subject.cutOff();
    await assert.rejects(hasLanded(subject, inspected), EffectRefusal);
  },

  async "the credential appears in nothing that it gives"(subject, inspect) {
    const inspected = await inspect();
    const { pins, memo, observed } = inspected;
    const description = await inspected.describe();
    subject.cutOff();
    const given = canonical({ pins, memo, observed, description, result: await inspected.execute(soon()) });
    assert.ok(!given.includes(subject.credential));
  },
};

/** What the commit protocol relies on a connector for, as tests for any runner. Each calls `setUp` once. */
export function connectorContract(
  setUp: () => Promise<ContractSubject>,
): { name: string; run(): Promise<void> }[] {
  return Object.entries(CLAUSES).map(([name, clause]) => ({
    name,
    async run() {
      const subject = await setUp();
      const { connector, planned } = subject;
      const id = randomUUID();
      const made: Inspected[] = [];
      const inspect: Inspect = async (from) => {
        const inspected = await connector.inspect({
          id,
          planned,
          pins: from?.pins ?? subject.pins ?? {},
          payload: (from ?? subject).payload(),
        });
        made.push(inspected);
        return inspected;
      };
      await clause(subject, inspect).finally(() =>
        Promise.all(made.map((inspected) => inspected.discard?.())),
      );
    },
  }));
}
