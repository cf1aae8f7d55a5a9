import type { Finding, Flag } from "../../../api/review.ts";
import { giveWay, inTurns } from "../../../node/give-way.ts";
import { EffectRefusal } from "../../connector.ts";
import { replacementFault, replacementFlags } from "../own-branch.ts";
import { shortId, ZERO_ID } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { GitLimits, PushTarget, Replaced } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import { ChangeReader, type Commit, type CommitChange } from "./changes.ts";
import { flagsOfPush } from "./flags.ts";
import { packTooLarge } from "./intake.ts";
import { countLines } from "./line-counts.ts";
import { newPointers, pointersRefused } from "./pointers.ts";
import { type RebuiltPack, rebuildPack } from "./rebuilt-pack.ts";
import { findOthers, readDropped } from "./replaced.ts";
import { type ScanResult, scanCommits } from "./scan.ts";
import type { StartingTips } from "./starting-tips.ts";
import { changesOfMerge, noteEventualChanges, type PushEnds } from "./touched-paths.ts";

export interface InspectedCommits {
  /** Oldest first. */
  newCommits: string[];
  replaced: Replaced | undefined;
  others: string[] | undefined;
  paths: string[];
  pack: RebuiltPack;
  /** Whether the commit descends from the base's tip. */
  containsBase: boolean;
  findings: Finding[];
  flags: Flag[];
  lines: { added: number; deleted: number } | undefined;
  isStraight: boolean;
}

export interface Push {
  repository: Repository;
  target: PushTarget;
  tips: StartingTips;
  limits: GitLimits;
  /** True if an earlier inspection showed that the old tip descends from the base's tip. */
  oldContainsBase: boolean;
}

/** A deletion is judged as a rewrite back to the base, which drops all that the branch has of its own. */
export function endsOf({ commit }: PushTarget, { old, base }: StartingTips): PushEnds {
  return {
    commit: commit === ZERO_ID ? (base?.commit ?? old ?? commit) : commit,
    old,
    base: base?.commit ?? null,
  };
}

/** Selects the new commits. */
export function revisionsOf({ commit, old, base }: PushEnds): string[] {
  return [commit, ...[old, base].flatMap((id) => (id === null ? [] : [`^${id}`]))];
}

/** The usual push costs few processes here, side by side. */
export async function inspectPush(push: Push): Promise<InspectedCommits> {
  const { repository, limits } = push;
  const ends = endsOf(push.target, push.tips);
  const reader = new ChangeReader(repository, limits);
  const refused = new AbortController();
  const packing = rebuildPack(repository, revisionsOf(ends), refused.signal);
  packing.catch(() => {});
  try {
    const commits = await reader.commits(revisionsOf(ends));
    const buildsOnTip = push.target.commit !== ZERO_ID && (await buildsOnOld(push, commits));
    const others = await findOthers(repository, push.target, ends);
    const replaced = buildsOnTip ? undefined : await readReplaced(push, reader, others);
    commits.reverse();
    const changes: CommitChange[] = [];
    for (const commit of commits) {
      const lists =
        commit.parents.length > 1 ? await changesOfMerge(repository, reader, commit) : [commit.changes];
      for (const change of lists.flat()) {
        await giveWay();
        // In place: a copy of each would double the memory that a large push takes.
        changes.push(Object.assign(change, { commit: commit.id }));
      }
    }
    const plain = commits.filter(({ parents }) => parents.length < 2).map(({ id }) => id);
    const counting = countLines(repository, plain, [...reader.differing]);
    counting.catch(() => {});
    const isOnTop = await isLineOnTopOfBase(push, commits);
    // With no new commits, both ends are under the base, and merging either changes nothing.
    if (replaced || (!isOnTop && commits.length > 0)) await noteEventualChanges(repository, reader, ends);
    const newCommits = commits.map(({ id }) => id);
    const [pack, lines, secrets, containsBase] = await Promise.all([
      packing,
      counting,
      push.target.scanForSecrets
        ? scanCommits(repository, newCommits, changes, push.target.agent)
        : undefined,
      isOnTop || ends.base === null || repository.isAncestor(ends.base, ends.commit),
    ]);
    if (pack.bytes > limits.packBytes) throw packTooLarge(limits);
    const scans = [secrets, await inspectPointers(push, changes, pack)];
    const paths = [...reader.paths].sort();
    const doubtfulSecrets = scans.flatMap((scan) => scan?.doubtful ?? []);
    const facts = { paths, changes, lines, packBytes: pack.bytes, doubtfulSecrets };
    return {
      newCommits,
      replaced,
      others: others?.filter((other) => !replaced?.dropped.some(({ id }) => id === other)),
      paths,
      pack,
      containsBase,
      findings: scans.flatMap((scan) => scan?.certain ?? []),
      flags: [
        ...(replaced ? replacementFlags(replaced.act, replaced.dropped) : []),
        ...(await inTurns(flagsOfPush(facts))),
      ],
      lines: lines.isWhole ? { added: lines.added, deleted: lines.deleted } : undefined,
      isStraight: plain.length === commits.length && commits[0]?.parents[0] === ends.old,
    };
  } catch (error) {
    refused.abort();
    throw error;
  }
}

/** What a Git LFS pointer stands for must be at hand, and is scanned as any file is. */
async function inspectPointers(
  { repository, target }: Push,
  changes: readonly CommitChange[],
  pack: RebuiltPack,
): Promise<ScanResult | undefined> {
  const pointers = await newPointers(repository, changes, pack);
  if (pointers.length === 0) return undefined;
  if (!target.checkPointers) throw pointersRefused(pointers);
  const read = await target.checkPointers(pointers, pack.bytes);
  return target.scanForSecrets ? scanCommits(repository, [], pointers, target.agent, read) : undefined;
}

/** False for a rewrite. */
async function buildsOnOld({ repository, target, tips }: Push, commits: readonly Commit[]): Promise<boolean> {
  const { commit } = target;
  const { old, base } = tips;
  // Git's history commands would look through a tag, or pass over a file.
  if (commits[0]?.id !== commit && (await repository.describe([commit]))[0]?.type !== "commit") {
    throw refuse("commit_unavailable", `${shortId(commit)} is not a commit`);
  }
  const ids = new Set(commits.map(({ id }) => id));
  const footholds = commits.flatMap(({ parents }) => parents).filter((parent) => !ids.has(parent));
  if (
    base !== null &&
    commits.length > 0 &&
    footholds.length === 0 &&
    (old === null || old === target.seen)
  ) {
    throw refuse("unrelated_history", `${shortId(commit)} shares no history with ${base.branch}`);
  }
  return old === null || footholds.includes(old) || repository.isAncestor(old, commit);
}

/** Throws unless the agent means to drop what the branch has now, and may. */
async function readReplaced(
  { repository, target, tips }: Push,
  reader: ChangeReader,
  others: readonly string[] | undefined,
): Promise<Replaced> {
  const { branch, commit, seen, may } = target;
  const { old, base, isDefault } = tips;
  const act = commit === ZERO_ID ? "delete" : "rewrite";
  if (old === null || old !== seen) {
    const tip = `${shortId(old ?? ZERO_ID)}, the tip of ${branch}`;
    const cause =
      act === "delete" ? `the deletion was not of ${tip}` : `${shortId(commit)} does not build on ${tip}`;
    throw refuse("non_fast_forward", cause);
  }
  // What others build on is nobody's own.
  const isOwn = others !== undefined && base?.branch !== branch;
  const isPlanned = may?.[act] === true;
  const fault = replacementFault({ act, branch, old, base: base?.branch, isDefault, isOwn, isPlanned });
  if (fault) throw new EffectRefusal(fault);
  return { act, ...(await readDropped(repository, reader, { ...endsOf(target, tips), old }, others ?? [])) };
}

/**
 * A line of commits with no merge, starting at or above the base's tip. Its eventual merge is a fast-forward,
 * so it can change only what the commits themselves change.
 */
async function isLineOnTopOfBase(push: Push, oldestFirst: readonly Commit[]): Promise<boolean> {
  const { old, base } = push.tips;
  if (oldestFirst.length === 0 || oldestFirst.some(({ parents }) => parents.length > 1)) return false;
  const start = oldestFirst[0]?.parents[0];
  if (base === null || start === base.commit) return true;
  return start === old && (push.oldContainsBase || (await push.repository.isAncestor(base.commit, old)));
}
