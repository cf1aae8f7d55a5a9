import { EffectRefusal } from "../../src/connectors/connector.ts";
import { gitConnector } from "../../src/connectors/git/connector.ts";
import { reason } from "../../src/protocol/reasons.ts";
import { DAY } from "../../src/protocol/time.ts";
import { prose, SECRET_FILE } from "./cast.ts";

const NO_BRANCH = "new";
const FATES = { lands: 52, refused: 6, not_started: 6, answer_lost: 10, lost: 11, late: 13, lies: 2 };

export const ONE_REMOTE = (name) => (name === "origin" ? {} : undefined);

const fault = (code) => reason(code, prose("what the upstream said"));

/** Branches that move only by compare and swap, behind a network that fails. It is the truth of what landed. */
export class Target {
  /** `{ key, action, pins }` for every ref update that a broker made. */
  readonly landings = [];
  /** A scripted scene says what becomes of the next send, and what happens during the next inspection. */
  nextFate: string | undefined;
  meanwhile: (() => Promise<unknown>) | undefined;
  /** How many of a push's commits the base has taken in, so that they are no longer new. */
  commitsOnBase = 0;
  readonly #tips = new Map();
  readonly #commits = new Map();
  #delayed = [];
  readonly #world;

  constructor(world) {
    this.#world = world;
  }

  tip(branch) {
    return this.#tips.get(branch) ?? NO_BRANCH;
  }

  commit(parent, path) {
    const id = String(this.#commits.size + 1).padStart(40, "0");
    this.#commits.set(id, { parent, path });
    return id;
  }

  /** The path that each commit after `old` touches, or undefined if `commit` does not build on it. */
  pathsBetween(old, commit) {
    const paths = [];
    for (let at = commit; at !== old; at = this.#commits.get(at).parent) {
      if (at === NO_BRANCH) return undefined;
      paths.push(this.#commits.get(at).path);
    }
    return paths;
  }

  moveByThirdParty(branch) {
    this.#tips.set(branch, this.commit(this.tip(branch), "README.md"));
  }

  get hasDelayed() {
    return this.#delayed.length > 0;
  }

  /** A send that was given up for lost arrives. None is under way for longer than a day. */
  deliverDelayed() {
    const { random, oracle, scheduler } = this.#world;
    const attempt = random.pick(this.#delayed);
    // Most wait until the broker has given them up, which is the hard case.
    if (oracle.works.get(attempt.key).open === attempt && !scheduler.isCalm && random.chance(0.8)) return;
    this.#delayed = this.#delayed.filter((other) => other !== attempt);
    if (oracle.time - attempt.time < DAY) this.#swap(attempt);
  }

  #swap(attempt) {
    const { key, action, pins } = attempt;
    if (this.tip(pins.branch) !== pins.expected_old) return false;
    this.#tips.set(pins.branch, pins.commit);
    this.landings.push({ key, action, pins });
    this.#world.oracle.landed(attempt);
    return true;
  }

  #send(key, pins, deadline) {
    const { scheduler, oracle } = this.#world;
    const attempt = oracle.sending(key, pins);
    const refused = (code) => {
      attempt.wasRefused = true;
      return { outcome: "refused", reason: fault(code) };
    };
    const silence = { outcome: "unknown", message: prose("no answer") };
    const fate = this.nextFate ?? (scheduler.isCalm ? "lands" : this.#world.choose(FATES));
    this.nextFate = undefined;
    if (Date.now() > deadline || fate === "not_started") return refused("push_failed");
    if (fate === "refused") return refused("push_rejected");
    if (fate === "lies") return { outcome: "accepted" };
    if (fate === "late") this.#delayed.push(attempt);
    if (fate === "late" || fate === "lost") return silence;
    const hasSwapped = this.#swap(attempt);
    if (fate === "answer_lost") return silence;
    return hasSwapped ? { outcome: "accepted" } : refused("non_fast_forward");
  }

  /** The git connector's own rules for targets and pins, over this target, as one broker process sees it. */
  connectorFor(owner) {
    const { random, scheduler } = this.#world;
    const roundTrip = async (work) => {
      const result = await scheduler.gate(owner, scheduler.pause(0.4), work);
      await scheduler.gate(owner, scheduler.pause(0.4));
      return result;
    };
    const read = (look) =>
      roundTrip(() => {
        if (!scheduler.isCalm && random.chance(0.06)) throw new EffectRefusal(fault("remote_unreachable"));
        return look();
      });

    const inspect = async ({ planned: { remote, branch }, pins: { commit, expected_old }, payload }) => {
      const pieces = [];
      for await (const piece of payload) pieces.push(piece);
      const pack = Buffer.concat(pieces);
      const { key, proposal } = JSON.parse(pack.toString());
      const { meanwhile } = this;
      this.meanwhile = undefined;
      await meanwhile?.();
      const old = await read(() => this.tip(branch));
      const paths = (expected_old ?? old) === old ? this.pathsBetween(old, commit) : undefined;
      if (!paths) throw new EffectRefusal(fault("non_fast_forward"));
      if (commit === old) throw new EffectRefusal(fault("no_change"));
      const pins = { remote, branch, commit, expected_old: old };
      return {
        pins,
        paths: [...new Set(paths)],
        findings: paths.includes(SECRET_FILE) ? [{ path: SECRET_FILE, line: 1, rule: "key", commit }] : [],
        // `proposal` reaches the receipt, and tells the oracle whose push this was.
        observed: { commits: paths.length - this.commitsOnBase, proposal },
        payload: () => streamOf(pack),
        describe: async () => ({ kind: "push", base: null, commits: [], overall: [], conflicts: [] }),
        execute: (deadline) => roundTrip(() => this.#send(key, pins, deadline)),
        discard: async () => {},
      };
    };
    return {
      ...gitConnector(ONE_REMOTE),
      inspect,
      hasLanded: ({ branch, commit }) =>
        read(() => this.pathsBetween(commit, this.tip(branch)) !== undefined),
      buildsOn: (outer, inner) => read(() => this.pathsBetween(inner.commit, outer.commit)?.length > 0),
    };
  }
}

export async function* streamOf(bytes) {
  yield bytes;
}
