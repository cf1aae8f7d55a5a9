import type { Readable } from "node:stream";
import type { Comparison, Description, FileText, Finding, Flag } from "../../api/review.ts";
import type { Submodule } from "../../api/submodules.ts";
import type { Ownership } from "../../decide/core/records.ts";
import type { LandedReader, ReviewOptions, SendResult } from "../connector.ts";
import type { PointerCheck, RemoteLfs } from "./lfs/types.ts";
import type { Replacing } from "./own-branch.ts";
import type { StopCheck } from "./upstream/upstream.ts";

export interface GitLimits {
  packBytes: number;
  /** The pack's objects once inflated and undeltified. */
  expandedBytes: number;
  commits: number;
  paths: number;
  /** Of silence from the upstream. */
  timeoutMs: number;
}

/** Hears of a mirror's damage, and of the progress of a long fetch. */
export interface CacheLog {
  info(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export interface GitRemoteOptions {
  /** Any git URL, or an absolute path. */
  url: string;
  /** For http(s): a token, or `user:password`. Asked for at each use, so it can be rotated. */
  credential?: () => Promise<string>;
  /** For a credential that renews itself: hears the status that turned it away, and says whether to ask again. */
  afterDenial?: ((status: number, startedAt: number) => Promise<boolean>) | undefined;
  /** For ssh: a deploy key, and the hosts that it may be shown to. */
  sshKeyFile?: string;
  knownHostsFile?: string;
  caFile?: string;
  /** Holds the mirror and the quarantines. It is a cache, and may be deleted at any time. */
  cacheDir: string;
  limits: GitLimits;
  log?: CacheLog;
}

export interface PushTarget {
  branch: string;
  /** Forty zeros to delete the branch. */
  commit: string;
  /** The tip that its agent was shown. A push that drops commits is taken only on that tip. */
  seen?: string | undefined;
  own?: Ownership | undefined;
  /** What the signed plan allows. */
  may?: Partial<Record<Replacing, boolean>> | undefined;
  /** The plan's base branch. Without one, a new branch uses the upstream's default branch. */
  base?: string | undefined;
  /** The tip that was pinned (null: no such branch). Any other live tip is `non_fast_forward`. */
  expectedOld?: string | null | undefined;
  scanForSecrets?: boolean | undefined;
  /** Without it, a new Git LFS pointer is refused. */
  checkPointers?: PointerCheck | undefined;
  /** Whose turn the scan takes. */
  agent?: string | undefined;
}

/** What a rewrite or a deletion takes off its branch. */
export interface Replaced {
  act: Replacing;
  /** Oldest first, and without those that the base holds. */
  dropped: { id: string; isByOthers: boolean }[];
  /** A branch that holds anything of what was replaced holds one of these. */
  oldestDropped: string[];
}

export interface PushInspection {
  /** The live tip that the push builds on; null for a new branch. */
  old: string | null;
  base: { branch: string; commit: string } | null;
  /** It is the upstream's default branch, or may become that by being its first. */
  isDefault: boolean;
  newCommits: string[];
  replaced: Replaced | undefined;
  /** Present if the branch is its agent's own: the commits that it has afterwards from anybody else. */
  others: string[] | undefined;
  /** Every touched path, sorted, by its real name. */
  paths: string[];
  /** The base has commits that the push lacks. */
  isBehindBase: boolean;
  /** What is taken for a secret in the new commits. A doubtful one is a flag. */
  findings: Finding[];
  flags: Flag[];
  /** Summed over the new commits. Absent if they could not all be counted. */
  lines?: { added: number; deleted: number } | undefined;
  /** The new commits are one line from the old tip, so they bring in nothing that they do not touch. */
  isStraight: boolean;
  /** A pack rebuilt from the inspected objects only. It can be read many times until `discard`. */
  pack: { bytes: number; read(): Readable };
}

export interface ChangedFile {
  path: string;
  status: "added" | "modified" | "deleted" | "type_changed" | "renamed";
  oldPath?: string | undefined;
  /** What a reviewer must not miss. */
  flags: ("binary" | "symlink" | "submodule" | "mode_change" | "invisible_characters" | "cut")[];
  oldMode: string | null;
  newMode: string | null;
  additions: number;
  deletions: number;
  /** Unified hunks, unescaped. */
  patch: string;
}

export interface PushReview {
  /** Oldest first. A merge shows what differs from git's own automatic merge. */
  commits: { id: string; parents: string[]; author: string; message: string; files: ChangedFile[] }[];
  /** The whole eventual merge into the base, or with no base, old tip to new. */
  overall: ChangedFile[];
  /** Paths that will conflict when the branch is merged into its base. */
  conflicts: string[];
  landing?: Comparison | undefined;
  since?: Comparison | undefined;
  replaced?: Extract<Description, { kind: "push" }>["replaced"];
}

export interface TagTarget extends Pick<PushTarget, "scanForSecrets" | "agent"> {
  tag: string;
  /** An annotated tag's own id, or else the commit's. */
  object: string;
  /** What its agent has staged for this remote. */
  stagedCommits: readonly string[];
}

export interface TagInspection {
  commit: string;
  /** Present while the commit is not upstream: the staged commit with which it lands. */
  comesWith: string | undefined;
  findings: Finding[];
  flags: Flag[];
  payload(): Readable;
  review(): Promise<Omit<Extract<Description, { kind: "tag" }>, "kind">>;
  send(deadline: number, isStopped?: StopCheck): Promise<SendResult>;
}

export interface SpooledPack {
  read(): Readable;
  discard(): Promise<void>;
}

/** A received pack, kept apart from the mirror. */
export interface Quarantine {
  /** Judges the push against the live upstream. Paths are listed, not judged. */
  inspect(target: PushTarget): Promise<PushInspection>;
  review(target: PushTarget, inspection: PushInspection, options?: ReviewOptions): Promise<PushReview>;
  readFile(commit: string, path: string): Promise<FileText>;
  inspectTag(target: TagTarget): Promise<TagInspection>;
  /** The paths that differ between two commits. */
  pathsBetween(from: string, to: string): Promise<string[]>;
  /** Compare and swap: one attempt, never repeated, and not started after `deadline` (epoch ms). */
  send(
    target: PushTarget,
    inspection: PushInspection,
    deadline: number,
    isStopped?: StopCheck,
  ): Promise<SendResult>;
  discard(): Promise<void>;
}

/** Every method, here and of a quarantine, rejects only with an `EffectRefusal`. */
export interface GitRemote {
  /** Reads the upstream, to try the credential. A SHA-256 repository is refused by name. */
  probe(): Promise<{ defaultBranch: string | null }>;
  /** Live tips; a branch that does not exist is absent. */
  tips(branches: readonly string[]): Promise<Map<string, string>>;
  /** What a tag points at now. */
  tagged(tag: string): Promise<string | undefined>;
  /** Whether the commit is at or under the branch's live tip, and none of `without` is. */
  observe(
    branch: string,
    commit: string,
    without?: readonly string[],
  ): Promise<{ landed: boolean; tip: string | null }>;
  /** For two different commits that `observe` has just seen on one branch. */
  isAncestor(ancestor: string, commit: string): Promise<boolean>;
  /** A push that has landed: its commit, the tip that it replaced, and its base at that time. */
  landed(ends: { commit: string; old: string | null; base: string | null }): LandedReader;
  /** The SHA-256 of a file's content at a branch's live tip, by path; a missing file is absent. */
  fileDigests(branch: string, paths: readonly string[]): Promise<Map<string, string>>;
  /** Those that `.gitmodules` names at a branch's live tip. By default, the default branch's. */
  submodules(branch: string | undefined): Promise<Submodule[]>;
  lfs: RemoteLfs;
  /** Takes a pack, which may be thin or empty, into quarantine: size-capped and fsck'd. */
  receive(pack: AsyncIterable<Uint8Array>): Promise<Quarantine>;

  /** Keeps a pack, size-capped and unread, so that it can be received more than once. */
  spool(pack: AsyncIterable<Uint8Array>): Promise<SpooledPack>;

  /** Builds the mirror, unless there is a sound one. */
  ensureMirror(): Promise<void>;
  /** How far the fetch from the upstream has got, while there is one. */
  mirrorProgress(): string | undefined;
  /** The body of `GET clone-pack`, if there is a pack for a new clone to start from. */
  clonePack(): Promise<Readable | undefined>;
  /** The body of `GET info/refs?service=git-upload-pack`, given the `Git-Protocol` header. */
  advertiseFetch(protocol: string | undefined): Promise<Readable>;
  /** The body of `POST git-upload-pack`. With `opensForge`, the head of a pull request can be fetched too. */
  serveFetch(request: Readable, protocol: string | undefined, opensForge?: boolean): Promise<Readable>;
  /** The body of `GET info/refs?service=git-receive-pack`, for a push to one of these branches. */
  advertisePush(targets: readonly string[] | "any", bases: readonly string[]): Promise<Uint8Array>;
  /** Ends a login that is being kept, once what is under way on it has finished. A later use logs in again. */
  hangUp(): void;
  close(): Promise<void>;
}
