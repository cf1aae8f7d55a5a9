import { createReadStream } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { FileText } from "../../../api/review.ts";
import { EffectRefusal, type ReviewOptions, type SendResult } from "../../connector.ts";
import { watchDeadline } from "../../deadline.ts";
import { isBranchName } from "../branch-name.ts";
import type { Mirror } from "../cache/mirror.ts";
import type { Scratch } from "../cache/scratch.ts";
import { GitError } from "../git-process.ts";
import { HEADS, isObjectId, shortId, tipOf, ZERO_ID } from "../refs.ts";
import { refuse, rethrowAsRefusal, toRefusal } from "../refusal.ts";
import type {
  GitLimits,
  PushInspection,
  PushReview,
  PushTarget,
  Quarantine,
  TagInspection,
  TagTarget,
} from "../remote-types.ts";
import type { RefListing } from "../upstream/ref-listing.ts";
import { explainRejection, isHostTrouble } from "../upstream/rejection.ts";
import {
  assertNotStopped,
  type RefUpdate,
  type StopCheck,
  type Upstream,
  unknown,
} from "../upstream/upstream.ts";
import { ChangeReader } from "./changes.ts";
import { endsOf, inspectPush } from "./inspect.ts";
import type { QuarantineRepository } from "./quarantine-repository.ts";
import type { RebuiltPack } from "./rebuilt-pack.ts";
import { reviewPush } from "./review.ts";
import { baseBranchOf, branchMoved, type StartingTips, startingTipsOf } from "./starting-tips.ts";
import { inspectTag } from "./tag.ts";
import { textAt } from "./versions.ts";

const MAX_REMEMBERED = 10_000;
const ABSENT_OBJECT = /bad object|bad tree object|unable to read|Could not read|Failed to traverse/;

/** What the quarantines of one remote share. */
export interface Surroundings {
  upstream: Upstream;
  mirror: Mirror;
  scratch: Scratch;
  limits: GitLimits;
  /** Pairs of commits, "ancestor descendant", that inspections have established. */
  ancestry: Set<string>;
}

export class ReceivedPack implements Quarantine {
  readonly #around: Surroundings;
  readonly #repository: QuarantineRepository;
  readonly #missing: string | undefined;
  readonly #inspected = new WeakMap<PushInspection, { target: PushTarget; pack: RebuiltPack }>();
  #listing: RefListing | undefined;
  #adopting: Promise<void> | undefined;

  constructor(
    around: Surroundings,
    repository: QuarantineRepository,
    listing: RefListing,
    missing: string | undefined,
  ) {
    this.#around = around;
    this.#repository = repository;
    this.#listing = listing;
    this.#missing = missing;
  }

  get isWhole(): boolean {
    return this.#missing === undefined;
  }

  async inspect(target: PushTarget): Promise<PushInspection> {
    if (!isBranchName(target.branch))
      throw refuse("bad_branch", `git allows no branch named ${target.branch}`);
    if (!isObjectId(target.commit))
      throw refuse("commit_unavailable", "the commit is not 40 hexadecimal digits");
    try {
      return await this.#inspectOn(target, await this.#startingTips(target));
    } catch (error) {
      if (error instanceof EffectRefusal) throw error;
    }
    // The mirror may have been deleted, damaged or repacked under git.
    try {
      await this.#around.mirror.health.dropIfDamaged();
      return await this.#inspectOn(target, await this.#startingTips(target));
    } catch (error) {
      if (!(error instanceof GitError) || !ABSENT_OBJECT.test(error.stderr)) throw toRefusal(error);
      if (!this.#around.mirror.exists()) throw cacheLost();
      throw refuse(
        "commit_unavailable",
        `the push does not hold all of ${shortId(target.commit)}: ${error.stderr}`,
      );
    }
  }

  async review(
    target: PushTarget,
    inspection: PushInspection,
    options: ReviewOptions = {},
  ): Promise<PushReview> {
    const { mirror, limits } = this.#around;
    await mirror.ensure().catch(rethrowAsRefusal);
    const ends = endsOf(target, inspection);
    return mirror
      .read(() => reviewPush(this.#repository, ends, inspection, limits, options))
      .catch(rethrowAsRefusal);
  }

  readFile(commit: string, path: string): Promise<FileText> {
    return this.#around.mirror.read(() => textAt(this.#repository, commit, path)).catch(rethrowAsRefusal);
  }

  async inspectTag(target: TagTarget): Promise<TagInspection> {
    if (this.#missing)
      throw refuse(
        "commit_unavailable",
        `the tag needs ${this.#missing} that is not in the upstream's history`,
      );
    return inspectTag(this.#around, this.#repository, target).catch(rethrowAsRefusal);
  }

  async pathsBetween(from: string, to: string): Promise<string[]> {
    const reader = new ChangeReader(this.#repository, this.#around.limits);
    await reader.between(from, to).catch(rethrowAsRefusal);
    return [...reader.paths];
  }

  async send(
    target: PushTarget,
    inspection: PushInspection,
    deadline: number,
    isStopped?: StopCheck,
  ): Promise<SendResult> {
    const isLate = watchDeadline(deadline);
    const { upstream, mirror } = this.#around;
    const { branch, commit } = target;
    let update: RefUpdate;
    let result: SendResult;
    try {
      const inspected = this.#inspected.get(inspection);
      if (inspected?.target.commit !== commit || inspected.target.branch !== branch) {
        throw refuse("push_failed", "this is not the push that was inspected");
      }
      const { old } = inspection;
      update = {
        ref: HEADS + branch,
        old,
        commit,
        repository: this.#repository,
        pack: inspected.pack,
        isLate,
      };
      await mirror.ensure();
      await assertNotStopped(isStopped);
      result = await upstream.push(update);
    } catch (error) {
      const { reason, retryAfterMs } = toRefusal(error, "push_failed");
      return { outcome: "refused", reason, retryAfterMs };
    }
    // Once the confirming read has been sent, so that the two overlap.
    if (result.outcome === "accepted")
      this.#adopting = sleep(0).then(() => mirror.adopt(update, inspection.base?.commit));
    if (result.outcome !== "refused" || result.reason.state !== "blocked") return result;
    // Hosts word a lost compare-and-swap in many ways; the tip itself tells.
    const refs = await upstream.list([update.ref]).catch(() => undefined);
    if (!refs && isHostTrouble(result.reason)) return unknown(result.reason.message);
    const tip = refs ? tipOf(refs, branch) : update.old;
    if ((tip ?? ZERO_ID) === commit) return unknown("the branch was as this leaves it before the push");
    return tip === update.old
      ? { ...result, reason: explainRejection(result.reason, inspection) }
      : { outcome: "refused", reason: branchMoved(branch, update.old, tip).reason };
  }

  async discard(): Promise<void> {
    await this.#adopting;
    await this.#repository.remove();
  }

  async #startingTips(target: PushTarget): Promise<StartingTips> {
    const { mirror } = this.#around;
    const listing = this.#listing;
    this.#listing = undefined;
    const refs = listing?.isFresh && (await listing.refs);
    try {
      // Tips read a moment ago can admit a push, since the swap tests the old one again. They never refuse one.
      const tips = refs && startingTipsOf(refs, target);
      if (tips && mirror.holds([tips.old, tips.base?.commit])) return tips;
    } catch {
      // The live tips decide.
    }
    return startingTipsOf(await mirror.live((refs) => [target.branch, baseBranchOf(refs, target)]), target);
  }

  async #inspectOn(target: PushTarget, tips: StartingTips): Promise<PushInspection> {
    const { limits, ancestry, mirror } = this.#around;
    if (this.#missing)
      throw (await mirror.health.dropIfDamaged()) ? cacheLost() : incomplete(target, this.#missing);
    const base = tips.base?.commit;
    const oldContainsBase = ancestry.has(`${base} ${tips.old}`);
    const found = await inspectPush({
      repository: this.#repository,
      target,
      tips,
      limits,
      oldContainsBase,
    });
    if (ancestry.size > MAX_REMEMBERED) ancestry.clear();
    if (base && found.containsBase) ancestry.add(`${base} ${target.commit}`);
    const { newCommits, replaced, others, paths, pack, findings, flags, isStraight } = found;
    const inspection = {
      ...tips,
      newCommits,
      replaced,
      others,
      paths,
      findings,
      flags,
      lines: found.lines,
      isStraight,
      isBehindBase: !found.containsBase,
      pack: { bytes: pack.bytes, read: () => createReadStream(pack.file) },
    };
    this.#inspected.set(inspection, { target: { ...target }, pack });
    return inspection;
  }
}

export const cacheLost = () =>
  refuse("git_failed", "the broker's git cache was lost during the push; it is rebuilt on the next");

function incomplete({ expectedOld }: PushTarget, missing: string) {
  const lack = `the push builds on ${missing} that is not in the upstream's history`;
  // A pinned push was whole when it was pinned, so the upstream has been rewritten since.
  return expectedOld === undefined
    ? refuse("commit_unavailable", lack)
    : refuse("non_fast_forward", `${lack} any more`);
}
