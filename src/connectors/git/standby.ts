// Starting git takes longer than inspecting the usual push. What is done here only saves time; no push depends on it.
import { MINUTE } from "../../protocol/time.ts";
import { READ_OBJECTS } from "./blobs.ts";
import { logCommand } from "./changes.ts";
import type { GitCommand } from "./git-process.ts";
import { INDEX_PACK } from "./intake.ts";
import type { Mirror } from "./mirror.ts";
import { QuarantineRepository } from "./quarantine-repository.ts";
import { packCommand } from "./rebuilt-pack.ts";
import type { GitLimits } from "./remote-types.ts";
import type { Scratch } from "./scratch.ts";

/** Half of the silence after which git is stopped, so that the push which takes a process has the other half. */
export const STANDBY_MS = 5 * MINUTE;
const MAX_STANDING = 8;
/** Starting a process blocks, so each start first lets what is ready be written to the network. */
const PAUSE_MS = 2;

/** Across all remotes, oldest first. */
const standing = new Set<Standby>();

/** One empty quarantine for a remote's next push, in which the usual processes wait for their input. */
export class Standby {
  readonly #scratch: Scratch;
  readonly #mirror: Mirror;
  readonly #limits: GitLimits;
  #spare: { repository: QuarantineRepository; expiry: NodeJS.Timeout } | undefined;
  #nextStep: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(scratch: Scratch, mirror: Mirror, limits: GitLimits) {
    this.#scratch = scratch;
    this.#mirror = mirror;
    this.#limits = limits;
  }

  prepare(): void {
    if (!this.#isClosed) this.#nextStep ??= setTimeout(() => this.#startOne(), PAUSE_MS).unref();
  }

  take(): QuarantineRepository {
    if (this.#spare && !this.#spare.repository.exists()) this.#standDown();
    const repository = this.#release() ?? new QuarantineRepository(this.#scratch, this.#mirror);
    try {
      for (const command of usualCommands(repository, this.#limits)) repository.startAhead(command);
    } catch {
      // The push will meet the same fault, and report it.
    }
    return repository;
  }

  close(): void {
    this.#isClosed = true;
    this.#standDown();
  }

  #startOne(): void {
    this.#nextStep = undefined;
    try {
      if (!this.#mirror.exists()) return;
      const repository = this.#spare?.repository ?? this.#create();
      if (usualCommands(repository, this.#limits).some((command) => repository.startAhead(command)))
        this.prepare();
    } catch {
      // The push will meet the same fault, and report it.
    }
  }

  #create(): QuarantineRepository {
    const repository = new QuarantineRepository(this.#scratch, this.#mirror);
    this.#spare = { repository, expiry: setTimeout(() => this.#standDown(), STANDBY_MS).unref() };
    const [oldest] = standing.add(this);
    if (oldest && standing.size > MAX_STANDING) oldest.#standDown();
    return repository;
  }

  #release(): QuarantineRepository | undefined {
    const spare = this.#spare;
    clearTimeout(spare?.expiry);
    clearTimeout(this.#nextStep);
    this.#spare = undefined;
    this.#nextStep = undefined;
    standing.delete(this);
    return spare?.repository;
  }

  #standDown(): void {
    void this.#release()?.remove();
  }
}

function usualCommands(repository: QuarantineRepository, limits: GitLimits): GitCommand[] {
  return [INDEX_PACK, logCommand(limits), packCommand(repository), READ_OBJECTS];
}
