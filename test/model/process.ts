import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";
import { Sweeper } from "../../src/broker/background/sweeper.ts";
import { MembershipCache } from "../../src/broker/identity/membership.ts";
import { Turns } from "../../src/broker/turns.ts";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import { HANDOFF_SIGNER, keyring } from "./cast.ts";
import { endpointsFor } from "./endpoints.ts";
import { gitConnectorsFor } from "./git.ts";
import { ONE_REMOTE } from "./target.ts";

/** One broker process: the product's own parts, with every call that leaves it passing a gate. */
export class BrokerProcess {
  hasCrashed = false;
  readonly broker;
  readonly sequencer;
  readonly sweeper;
  readonly #world;
  readonly #listeners = new Set();

  constructor(world, sequencer) {
    this.#world = world;
    this.sequencer = sequencer;
    const { oracle, target, settings } = world;
    const ledger = this.#gatedLedger();
    const connectors = [...gitConnectorsFor(target, this), endpointsFor(world, this)];
    this.broker = {
      // The workspace, when there is one, is no folder, which makes evidence unreachable.
      home: { settings, dir: tmpdir(), path: () => fileURLToPath(import.meta.url) },
      ledger,
      crypto: sodiumCrypto,
      keyring,
      handoffSigner: HANDOFF_SIGNER,
      membership: new MembershipCache(ledger),
      remotes: ONE_REMOTE,
      connectors: new Map(connectors.map((connector) => [connector.type, connector])),
      turns: new Turns(),
      watchers: { isClosed: false, until: (look, watch) => this.#until(look, watch) },
      catchUp: () => this.sweeper.catchUp(),
      checkpoint: async () => {},
      log: {
        info: (fields, message) => oracle.saw(JSON.stringify([fields, message])),
        error: (fields, message) => oracle.broken("fails closed", `${message}: ${fields.cause}`),
      },
    };
    this.sweeper = new Sweeper(this.broker);
  }

  hear(keys) {
    for (const listener of this.#listeners) listener(keys);
  }

  /** Waits are counted in steps and not by timers. Only the sweeper's has a signal. */
  async #until(look, { timeoutMs, signal }) {
    const { scheduler, random } = this.#world;
    const found = await look();
    if (found !== undefined || timeoutMs <= 0) return found;
    await scheduler.gate(this, random.between(5, 60), undefined, signal ? "idle" : "call");
    return signal ? undefined : look();
  }

  #gatedLedger() {
    const { scheduler } = this.#world;
    const { sequencer } = this;
    const read =
      (name) =>
      (...args) =>
        scheduler.gate(this, scheduler.pause(0.05), () => sequencer[name](...args));
    return {
      ...Object.fromEntries(
        ["get", "getMany", "scan", "blob", "receipts", "head"].map((name) => [name, read(name)]),
      ),
      now: () => sequencer.now(),
      onCommit: (listener) => {
        this.#listeners.add(listener);
        return () => this.#listeners.delete(listener);
      },
      submit: async (rule, command, needs) => {
        const commit = () => this.#commit(rule, command, needs);
        const answer = await scheduler.gate(this, scheduler.pause(0.3), commit, "submit");
        await scheduler.gate(this, scheduler.pause(0.15));
        return answer;
      },
    };
  }

  /** This process hears of its own commit at once, and the others some time later. */
  async #commit(rule, command, needs) {
    const { scheduler, oracle, processes } = this.#world;
    let changes = [];
    const watched = (...args) => {
      const decision = rule(...args);
      changes = decision.changes;
      return decision;
    };
    const answer = await this.sequencer.submit(watched, command, needs);
    oracle.changed(changes);
    const keys = new Set(changes.map(({ key }) => key));
    this.hear(keys);
    if (changes.some(({ kind }) => kind === "control")) {
      for (const other of processes.filter((each) => each !== this))
        scheduler.gate(other, scheduler.pause(0.5), () => other.hear(keys));
    }
    return answer;
  }
}
