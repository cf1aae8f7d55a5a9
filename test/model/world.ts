import { vi } from "vitest";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { handle } from "../../src/broker/handlers.ts";
import { nextRegistry } from "../../src/broker/identity/membership.ts";
import { foundRegistry } from "../../src/decide/admin/registry.ts";
import { stepBack } from "../../src/decide/admin/step-back.ts";
import { WaybillError } from "../../src/protocol/errors.ts";
import { openSequencer } from "../../src/store/open.ts";
import { sequence } from "../../src/store/sequencer.ts";
import { auditAnswer } from "./audit.ts";
import { BROKER, bearerDigest, keyring, registryFor, signerIn, USUAL_RULES } from "./cast.ts";
import { Oracle } from "./oracle.ts";
import { NO_PAUSES } from "./pauses.ts";
import { BrokerProcess } from "./process.ts";
import { Random } from "./random.ts";
import { storeWith } from "./restores.ts";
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
  /** Of a ledger in memory: all that it has written, and a copy of that from earlier. */
  commits = [];
  backup;
  /** The time that has really passed, whatever the clock says. */
  elapsed = 0;
  readonly #location;
  readonly #emphasis = new Map();
  #count = 0;

  /** With no location the ledger is in memory. `emphasis` fixes how much commoner some choices are. */
  constructor(seed, location, emphasis = {}) {
    for (const [name, factor] of Object.entries({ ...NO_PAUSES, ...emphasis }))
      this.#emphasis.set(name, factor);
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

  /** Time passes. */
  moveClock(milliseconds) {
    this.elapsed += milliseconds;
    vi.setSystemTime(Date.now() + milliseconds);
  }

  /** The clock is set, and no time passes. Each broker notices when it next looks. */
  leapClock(milliseconds) {
    const { scheduler } = this;
    vi.setSystemTime(Date.now() + milliseconds);
    for (const each of this.processes)
      scheduler.gate(each, scheduler.pause(0.5), () => each.sequencer.keepTime(), "submit");
  }

  /** How far the clock is ahead of the true time. */
  get clockError() {
    return Date.now() - START - this.elapsed;
  }

  /** As a connector does, it asks both the wall clock and one that cannot be set. */
  watchDeadline(deadline) {
    const end = this.elapsed + deadline - Date.now();
    return () => Date.now() > deadline || this.elapsed > end;
  }

  signer(name) {
    return signerIn(this.oracle.rules, name);
  }

  get isInMemory() {
    return this.#location === undefined;
  }

  #openSequencer() {
    const options = { sealing: keyring, clock: () => Date.now(), stepBack };
    return this.isInMemory
      ? sequence(storeWith(this.commits), options)
      : openSequencer(this.#location, options);
  }

  /** A ledger in memory has one sequencer, which stands for the store and so outlives a crash. */
  async #newProcess(existing) {
    return new BrokerProcess(this, this.isInMemory ? existing : await this.#openSequencer());
  }

  /** `prepare` has the first broker to itself, before either serves. */
  async startProcesses(commits, prepare) {
    this.commits = commits;
    const first = new BrokerProcess(this, await this.#openSequencer());
    this.processes.push(first);
    await prepare(first);
    this.processes.push(await this.#newProcess(first.sequencer));
    for (const { sweeper } of this.processes) sweeper.start();
  }

  async stopProcesses() {
    for (const each of this.processes.splice(0)) {
      this.scheduler.abandon(each);
      await each.sequencer.close();
    }
  }

  open() {
    vi.setSystemTime(START);
    const { text, members } = registryFor(this.usualRules);
    const tokens = members.map((name) => [name, bearerDigest(name, this.oracle.nextBearer)]);
    const founding = { ...nextRegistry(JSON.parse(text), [], tokens), founder: "owner" };
    return this.startProcesses([], async ({ sequencer }) => {
      await sequencer.submit(foundRegistry, founding);
      await this.oracle.observe(sequencer);
    });
  }

  async crash() {
    const index = this.random.between(0, this.processes.length - 1);
    const crashed = this.processes[index];
    if (this.scheduler.abandon(crashed) > 0) this.oracle.reach("crash in mid-flight");
    if (!this.isInMemory) await crashed.sequencer.close();
    this.processes[index] = await this.#newProcess(crashed.sequencer);
    this.processes[index].sweeper.start();
  }

  async close() {
    await this.stopProcesses();
    vi.useRealTimers();
  }

  /** Runs this and all else that is under way to the end, with no faults. */
  async quietly(work) {
    const { scheduler } = this;
    const { isCalm } = scheduler;
    scheduler.isCalm = true;
    let hasEnded = false;
    const result = work();
    Promise.allSettled([result]).then(() => {
      hasEnded = true;
    });
    // A restore also reads files, which pass no gate.
    do await scheduler.settle();
    while (!hasEnded);
    scheduler.isCalm = isCalm;
    return result;
  }

  /** Runs a request at either broker. It never answers if that broker crashes first. */
  async request(name, input, work) {
    const { oracle } = this;
    const request = oracle.answers.asked(name, input);
    try {
      const answer = await work((this.onlyAt ?? this.random.pick(this.processes)).broker);
      if (answer) oracle.answers.answered(request, answer);
      else oracle.answers.refused(request, "unauthorized");
      if (answer) auditAnswer(oracle, name, input, answer);
      return answer;
    } catch (error) {
      const isExpected = error instanceof WaybillError && EXPECTED_ERRORS.includes(error.code);
      oracle.require(isExpected, "fails closed", `${name} threw ${error.stack}`);
      oracle.saw(error.message);
      oracle.answers.refused(request, error.code);
      return undefined;
    }
  }

  call(caller, name, input) {
    return this.callWith(this.oracle.bearers.get(caller), name, input);
  }

  /** One API call, which is now and then sent twice, as by a client that gave up waiting. */
  callWith(tokenSha256, name, input) {
    const credentials = { tokenSha256, idempotencyKey: `request-${this.nextNumber()}` };
    const parsed = ENDPOINTS[name].input.parse(input);
    const once = () => this.request(name, input, (broker) => handle(broker, name, credentials, parsed));
    if (!this.scheduler.isCalm && this.random.chance(0.05)) once();
    return once();
  }
}
