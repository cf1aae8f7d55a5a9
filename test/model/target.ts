import { EffectRefusal } from "../../src/connectors/connector.ts";
import { reason } from "../../src/protocol/reasons.ts";
import { DAY } from "../../src/protocol/time.ts";
import { prose } from "./cast.ts";

export const DEFAULT_BRANCH = "agent/five";
export const NO_BRANCH = "new";
export const DELETION = "0".repeat(40);
const FATES = { lands: 52, refused: 6, not_started: 6, answer_lost: 10, lost: 11, late: 13, lies: 2 };

export const ONE_REMOTE = (name) => (name === "origin" ? {} : undefined);

export const fault = (code) => reason(code, prose("what the upstream said"));

const tipAfter = ({ commit }) => (commit === DELETION ? NO_BRANCH : commit);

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
  readonly tags = new Map();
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
      if (at === NO_BRANCH || at === DELETION) return undefined;
      paths.push(this.#commits.get(at).path);
    }
    return paths;
  }

  holds(tip, commit) {
    return this.pathsBetween(commit, tip) !== undefined;
  }

  /** The commits at or under one tip that are not at or under another, newest first. */
  beyond(tip, other) {
    const found = [];
    for (
      let at = tip;
      ![NO_BRANCH, DELETION].includes(at) && !this.holds(other, at);
      at = this.#commits.get(at).parent
    )
      found.push(at);
    return found;
  }

  pathOf(commit) {
    return this.#commits.get(commit).path;
  }

  /** Whether a branch has the commit now, or with `ever`, has had it. */
  isUpstream(commit, { ever = false } = {}) {
    const tips = [...this.#tips.values(), ...(ever ? this.moves.map(({ from }) => from) : [])];
    return tips.some((tip) => this.holds(tip, commit));
  }

  #move(branch, tip) {
    this.moves.push({ branch, from: this.tip(branch) });
    this.#tips.set(branch, tip);
    // What has a receipt stays the one effect of its action, whatever the broker does to the branch afterwards.
    for (const landing of this.#hiddenBy(branch, tip))
      if (!this.#world.oracle.works.get(landing.key)?.executed.has(landing.action)) landing.isUndone = true;
  }

  #formerTips(branch, sinceMove = 0) {
    return this.moves.slice(sinceMove).flatMap((move) => (move.branch === branch ? move.from : []));
  }

  /** Whether the branch has had the commit at any moment since that many moves were made. */
  hasShown({ branch, commit, tag, object }, sinceMove, { exactly = false } = {}) {
    if (tag) return this.landings.some(({ pins }) => pins.object === object);
    const tips = [...this.#formerTips(branch, sinceMove), this.tip(branch)];
    if (commit === DELETION) return tips.includes(NO_BRANCH);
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
    this.loseDelayed(({ pins }) => pins.branch === branch);
    for (const landing of this.#hiddenBy(branch, tip)) {
      landing.isUndone = true;
      this.#world.oracle.reach(tip === NO_BRANCH ? "landing deleted" : "landing reset");
    }
    this.#move(branch, tip);
  }

  /** The landings of which a branch at this tip shows nothing. One that only took away shows while it is the last. */
  #hiddenBy(branch, tip) {
    const shows = (pins) =>
      this.onlyTakesAway(pins) ? tip === tipAfter(pins) : this.holds(tip, pins.commit);
    return this.landings.filter(({ pins, isUndone }) => pins.branch === branch && !isUndone && !shows(pins));
  }

  /** Whether the branch has been at the tip that a push expects, and later at the one that it asks for. */
  hasLeftFor(pins) {
    const tips = [...this.#formerTips(pins.branch), this.tip(pins.branch)];
    return tips.includes(tipAfter(pins), tips.indexOf(pins.expected_old) + 1);
  }

  onlyTakesAway({ commit, expected_old, rewrite }) {
    return commit === DELETION || (rewrite && this.holds(expected_old, commit));
  }

  /** The operator points the remote at an empty repository, and switches the old one off. */
  repoint() {
    this.address++;
    for (const branch of this.#tips.keys()) this.delete(branch);
    this.tags.clear();
    this.loseDelayed(({ pins }) => pins.tag || pins.branch);
    for (const landing of this.landings) landing.isUndone ||= landing.pins.tag !== undefined;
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
    if (pins.tag ? this.tags.has(pins.tag) : this.tip(pins.branch) !== pins.expected_old) return false;
    if (pins.tag) this.tags.set(pins.tag, pins.object);
    else this.#move(pins.branch, tipAfter(pins));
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

  /** Sends what the chain has recorded an intent for. */
  async execute(owner, pins, deadline) {
    const isLate = this.#world.watchDeadline(deadline);
    const attempt = this.#world.oracle.sending(pins);
    const result = await this.networkFor(owner).roundTrip(() => this.#send(attempt, isLate));
    attempt.wasRefused = result.outcome === "refused";
    return result;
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
