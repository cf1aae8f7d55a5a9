import { vi } from "vitest";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { handle } from "../../src/broker/handlers.ts";
import { nextRegistry } from "../../src/broker/identity/membership.ts";
import { foundRegistry } from "../../src/decide/admin/registry.ts";
import { WaybillError } from "../../src/protocol/errors.ts";
import { openSequencer } from "../../src/store/open.ts";
import { auditAnswer } from "./audit.ts";
import { BROKER, bearerDigest, registryFor, sealing, USUAL_RULES } from "./cast.ts";
import { Oracle } from "./oracle.ts";
import { BrokerProcess } from "./process.ts";
import { Random } from "./random.ts";
import { Scheduler } from "./scheduler.ts";
import { Target } from "./target.ts";

const START = Date.UTC(2030, 0, 1);

const RECOVERY_RULE = {
  name: "keep going",
  states: ["orphaned", "stuck", "failed_outcome"],
  authority: "owner",
  max_attempts: 2,
  time_limit: "1d",
  success: "outcome_verified",
};

/** Errors that a caller may be given in place of an answer. */
const EXPECTED_ERRORS = ["unauthorized", "operation_unknown"];

/** Two brokers on one ledger, a target, a clock, and what the people and agents around them remember. */
export class World {
  readonly oracle = new Oracle();
  readonly processes = [];
  /** By key: the claim tokens, commits and approvals that have been made for it. */
  readonly memory = new Map();
  readonly random;
  readonly scheduler;
  readonly target;
  readonly settings;
  readonly usualRules;
  /** The process that takes every request, in a scripted scene. */
  onlyAt: BrokerProcess | undefined;
  readonly #location;
  readonly #emphasis = new Map();
  #count = 0;

  /** With no location the ledger is in memory. */
  constructor(seed, location) {
    const random = new Random(seed);
    this.random = random;
    this.#location = location;
    this.scheduler = new Scheduler(random, (commands) => {
      if (commands > 1) this.oracle.reach("batch");
      return this.oracle.observe(this.ledger);
    });
    this.target = new Target(this);
    this.oracle.target = this.target;
    this.usualRules = {
      ...USUAL_RULES,
      needsApproval: random.chance(0.75),
      exclusivePaths: random.chance(0.1),
      quorumPaths: random.pick([[], [], ["docs/**"], ["src/**"]]),
    };
    this.settings = {
      broker: BROKER,
      remotes: {},
      recovery: random.chance(0.3) ? [RECOVERY_RULE] : [],
      limits: { staged_bytes: random.chance(0.15) ? 150 : undefined },
    };
  }

  /** For the oracle, whose reads pass no gate. */
  get ledger() {
    return this.processes[0].sequencer;
  }

  /** Each run makes some things far commoner than usual and others rare, which brings unlikely ones together. */
  #emphasisOn(name) {
    if (!this.#emphasis.has(name)) this.#emphasis.set(name, this.random.pick([0.3, 1, 1, 1, 4]));
    return this.#emphasis.get(name);
  }

  /** One of the names, by its weight and this run's emphasis on it. */
  choose(weights) {
    const entries = Object.entries(weights).map(([name, weight]) => [name, weight * this.#emphasisOn(name)]);
    return this.random.weighted(Object.fromEntries(entries));
  }

  nextNumber() {
    return ++this.#count;
  }

  moveClock(milliseconds) {
    vi.setSystemTime(Date.now() + milliseconds);
  }

  #openSequencer() {
    return openSequencer(this.#location, { sealing, clock: () => Date.now() });
  }

  /** A ledger in memory has one sequencer, which stands for the store and so outlives a crash. */
  async #startProcess(existing) {
    return new BrokerProcess(this, this.#location === undefined ? existing : await this.#openSequencer());
  }

  async open() {
    vi.setSystemTime(START);
    const sequencer = await this.#openSequencer();
    const { text, tokens } = registryFor(this.usualRules);
    await sequencer.submit(foundRegistry, {
      ...nextRegistry(JSON.parse(text), [], tokens),
      founder: "owner",
    });
    this.processes.push(new BrokerProcess(this, sequencer));
    this.processes.push(await this.#startProcess(sequencer));
    await this.oracle.observe(sequencer);
  }

  async crash() {
    const index = this.random.between(0, this.processes.length - 1);
    const crashed = this.processes[index];
    if (this.scheduler.abandon(crashed) > 0) this.oracle.reach("crash in mid-flight");
    if (this.#location !== undefined) await crashed.sequencer.close();
    this.processes[index] = await this.#startProcess(crashed.sequencer);
  }

  async close() {
    for (const each of this.processes) {
      this.scheduler.abandon(each);
      await each.sequencer.close();
    }
    vi.useRealTimers();
  }

  /** Runs a request at either broker. It never answers if that broker crashes first. */
  async request(name, input, work) {
    try {
      const answer = await work((this.onlyAt ?? this.random.pick(this.processes)).broker);
      if (answer) auditAnswer(this.oracle, name, input, answer);
      return answer;
    } catch (error) {
      const isExpected = error instanceof WaybillError && EXPECTED_ERRORS.includes(error.code);
      this.oracle.require(isExpected, "fails closed", `${name} threw ${error.stack}`);
      this.oracle.saw(error.message);
      return undefined;
    }
  }

  /** One API call, which is now and then sent twice, as by a client that gave up waiting. */
  call(caller, name, input) {
    const credentials = { tokenSha256: bearerDigest(caller), idempotencyKey: `request-${this.nextNumber()}` };
    const parsed = ENDPOINTS[name].input.parse(input);
    const once = () => this.request(name, input, (broker) => handle(broker, name, credentials, parsed));
    if (!this.scheduler.isCalm && this.random.chance(0.05)) once();
    return once();
  }
}
