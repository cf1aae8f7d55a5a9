import { EffectRefusal } from "../../src/connectors/connector.ts";
import { gitConnector } from "../../src/connectors/git/connector.ts";
import { reason } from "../../src/protocol/reasons.ts";
import { DAY } from "../../src/protocol/time.ts";
import { prose, SECRET_FILE } from "./cast.ts";

export const DEFAULT_BRANCH = "agent/five";
const NO_BRANCH = "new";
const FATES = { lands: 52, refused: 6, not_started: 6, answer_lost: 10, lost: 11, late: 13, lies: 2 };

export const ONE_REMOTE = (name) => (name === "origin" ? {} : undefined);

const fault = (code) => reason(code, prose("what the upstream said"));

export const refused = (code) => ({ outcome: "refused", reason: fault(code) });
export const SILENCE = { outcome: "unknown", message: prose("no answer") };

/** Branches that move only by compare and swap, behind a network that fails. It is the truth of what landed. */
export class Target {
  /** The attempt behind every effect that a broker has had, here or at an endpoint. */
  readonly landings = [];
  /** `{ branch, from }` for every change of a tip, by anybody. */
  readonly moves = [];
  /** Counts the repositories that the remote has pointed at. */
  address = 1;
  /** A scripted scene says what becomes of the next sends, and what happens during the next inspection. */
  nextFates: string[] = [];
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

  holds(tip, commit) {
    return this.pathsBetween(commit, tip) !== undefined;
  }

  #move(branch, tip) {
    this.moves.push({ branch, from: this.tip(branch) });
    this.#tips.set(branch, tip);
  }

  #formerTips(branch, sinceMove = 0) {
    return this.moves.slice(sinceMove).flatMap((move) => (move.branch === branch ? move.from : []));
  }

  /** Whether the branch has had the commit at any moment since that many moves were made. */
  hasShown({ branch, commit }, sinceMove, { exactly = false } = {}) {
    const tips = [...this.#formerTips(branch, sinceMove), this.tip(branch)];
    return tips.some((tip) => (exactly ? tip === commit : this.holds(tip, commit)));
  }

  moveByThirdParty(branch) {
    this.#move(branch, this.commit(this.tip(branch), "README.md"));
  }

  /** Back to the tip that it had before. */
  reset(branch) {
    const tip = this.tip(branch);
    const earlier = this.#formerTips(branch).findLast((each) => each !== tip && this.holds(tip, each));
    this.#goBack(branch, earlier ?? NO_BRANCH);
  }

  delete(branch) {
    this.#goBack(branch, NO_BRANCH);
  }

  /** No compare and swap can tell a tip that has come back from one that never moved, so nothing lands late after it. */
  #goBack(branch, tip) {
    this.#move(branch, tip);
    this.loseDelayed(({ pins }) => pins.branch === branch);
    for (const landing of this.landings) {
      const { pins } = landing;
      if (pins.branch !== branch || landing.isUndone || this.holds(tip, pins.commit)) continue;
      landing.isUndone = true;
      this.#world.oracle.reach(tip === NO_BRANCH ? "landing deleted" : "landing reset");
    }
  }

  /** The operator points the remote at an empty repository, and switches the old one off. */
  repoint() {
    this.address++;
    for (const branch of this.#tips.keys()) this.delete(branch);
  }

  get hasDelayed() {
    return this.#delayed.length > 0;
  }

  delay(attempt, arrive) {
    this.#delayed.push({ attempt, arrive, sentAt: this.#world.elapsed });
  }

  loseDelayed(isLost) {
    this.#delayed = this.#delayed.filter(({ attempt }) => !isLost(attempt));
  }

  /** A send that was given up for lost arrives. None is under way for longer than a day. */
  deliverDelayed() {
    const { random, oracle, scheduler, elapsed } = this.#world;
    const delayed = random.pick(this.#delayed);
    const { attempt, arrive, sentAt } = delayed;
    // Most wait until the broker has given them up, which is the hard case.
    if (oracle.works.get(attempt.key).open === attempt && !scheduler.isCalm && random.chance(0.8)) return;
    this.#delayed = this.#delayed.filter((other) => other !== delayed);
    if (elapsed - sentAt < DAY) arrive(attempt);
  }

  land(attempt) {
    this.#world.oracle.landing(attempt);
    this.landings.push({ ...attempt });
  }

  #swap(attempt) {
    const { pins } = attempt;
    if (this.tip(pins.branch) !== pins.expected_old) return false;
    this.#move(pins.branch, pins.commit);
    this.land(attempt);
    return true;
  }

  fateAmong(fates) {
    return this.nextFates.shift() ?? (this.#world.scheduler.isCalm ? "lands" : this.#world.choose(fates));
  }

  #send(attempt, isLate) {
    const fate = this.fateAmong(FATES);
    if (isLate() || attempt.address !== this.address || fate === "not_started") return refused("push_failed");
    if (fate === "refused") return refused("push_rejected");
    if (fate === "lies") return { outcome: "accepted" };
    if (fate === "late") this.delay(attempt, () => this.#swap(attempt));
    if (fate === "late" || fate === "lost") return SILENCE;
    const hasSwapped = this.#swap(attempt);
    if (fate === "answer_lost") return SILENCE;
    return hasSwapped ? { outcome: "accepted" } : refused("non_fast_forward");
  }

  /** How one broker process reaches a target. */
  networkFor(owner) {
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
    return { roundTrip, read };
  }

  /** The git connector's own rules for targets and pins, over this target, as one broker process sees it. */
  connectorFor(owner) {
    const { roundTrip, read } = this.networkFor(owner);
    const execute = async (pins, deadline) => {
      const isLate = this.#world.watchDeadline(deadline);
      const attempt = this.#world.oracle.sending(pins);
      const result = await roundTrip(() => this.#send(attempt, isLate));
      attempt.wasRefused = result.outcome === "refused";
      return result;
    };

    const inspect = async ({ planned: { remote, branch }, pins: { commit, expected_old }, payload }) => {
      const { address } = this;
      const pack = await bytesOf(payload);
      const { proposal } = JSON.parse(pack.toString());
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
        move: { from: old === NO_BRANCH ? undefined : old, to: commit, isShared: branch === DEFAULT_BRANCH },
        findings: paths.includes(SECRET_FILE) ? [{ path: SECRET_FILE, line: 1, rule: "key", commit }] : [],
        // `proposal` reaches the receipt, and tells the oracle whose push this was.
        observed: { commits: paths.length - this.commitsOnBase, proposal, address },
        payload: () => streamOf(pack),
        describe: async () => ({ kind: "push", base: null, commits: [], overall: [], conflicts: [] }),
        execute: (deadline) => execute(pins, deadline),
        discard: async () => {},
      };
    };
    return {
      ...gitConnector(ONE_REMOTE),
      inspect,
      address: () => `repository ${this.address}`,
      hasLanded: ({ branch, commit }) => read(() => this.holds(this.tip(branch), commit)),
      isCurrent: ({ branch, commit }) => read(() => this.tip(branch) === commit),
      buildsOn: (outer, inner) => read(() => this.pathsBetween(inner.commit, outer.commit)?.length > 0),
    };
  }
}

export async function bytesOf(stream) {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  return Buffer.concat(pieces);
}

export async function* streamOf(bytes) {
  yield bytes;
}

/** It tells the oracle whose push this is: a claim token's digest, or with no ticket an agent's name. */
export const packFor = (oracle, holder) =>
  streamOf(Buffer.from(JSON.stringify({ proposal: oracle.proposals.push(holder) - 1, content: "PAYLOAD" })));
