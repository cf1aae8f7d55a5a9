import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { builtinCrypto, newToken } from "../node/crypto.ts";
import { readJson, readText, writeDurably, writeJson } from "../node/files.ts";
import type { Identity } from "../node/identity.ts";
import { stateFolder } from "../node/state-folder.ts";

/** A token that is saved, and whose claim has not been answered yet. */
export interface Ticket {
  token: string;
  /** It holds this key now, for whoever works in this folder or this checkout. */
  keep(key: string, folder: string, checkout: string | undefined): void;
  /** It was refused, and holds nothing. */
  discard(): void;
  /** The answer is not known. The next claim from here asks again with this token. */
  leave(): void;
}

interface Held {
  token: string;
  checkout: string | undefined;
}

/** What a token is saved under beside its key. No key has a control character. */
export const branchLabel = (branch: string) => `\0${branch}`;

/** Names of the tickets that this process is asking with. */
const inUse = new Set<string>();

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

const real = (folder: string) => (existsSync(folder) ? realpathSync(folder) : resolve(folder));

/**
 * Where workers keep their claim tokens. A token belongs to one worker, which is known by its folder, so
 * workers that share an identity and a machine never use each other's.
 */
export class ClaimTokens {
  readonly #identity: Pick<Identity, "broker" | "name">;
  readonly #dir: string;

  constructor(identity: Pick<Identity, "broker" | "name">, dir = stateFolder()) {
    this.#identity = identity;
    this.#dir = dir;
  }

  #nameOf(key: string | undefined, folder: string): string {
    const { broker, name } = this.#identity;
    return builtinCrypto.sha256(JSON.stringify([broker, name, key, folder])).slice(0, 32);
  }

  #heldFile(key: string, folder: string): string {
    return join(this.#dir, "held", this.#nameOf(key, real(folder)));
  }

  #held(key: string, folder: string): Held | undefined {
    const file = this.#heldFile(key, folder);
    return existsSync(file) ? (readJson(file, "the claim token") as Held) : undefined;
  }

  #keep(token: string, key: string, folder: string, checkout: string | undefined): void {
    mkdirSync(join(this.#dir, "held"), { recursive: true, mode: 0o700 });
    const files = new Set([folder, checkout ?? folder].map((each) => this.#heldFile(key, each)));
    for (const file of files) writeJson(file, { token, checkout } satisfies Held, { replace: true });
  }

  /** The token that holds a key or a branch for this folder, or for the nearest one above it. */
  find(key: string, from = process.cwd()): string | undefined {
    for (let folder = real(from); ; folder = dirname(folder)) {
      const held = this.#held(key, folder) ?? this.#held(branchLabel(key), folder);
      if (held || folder === dirname(folder)) return held?.token;
    }
  }

  /** The token of a claim that was made from this folder and has no checkout yet, so that it can be given one. */
  withoutCheckout(key: string, folder: string): Ticket | undefined {
    const held = this.#held(key, folder);
    if (!held || held.checkout !== undefined) return undefined;
    const { token } = held;
    const discard = () => rmSync(this.#heldFile(key, folder), { force: true });
    return { token, keep: (...place) => this.#keep(token, ...place), discard, leave: () => {} };
  }

  /** A token for claiming a key, or with none the next. It is that of an earlier try from here that got no answer, if any. */
  ticket(key: string | undefined, folder: string): Ticket {
    const asking = join(this.#dir, "asking");
    mkdirSync(asking, { recursive: true, mode: 0o700 });
    const wanted = this.#nameOf(key, resolve(folder));
    const name = `${wanted}_${process.pid}_${randomUUID()}`;
    const file = join(asking, name);
    if (!adoptOrphan(asking, wanted, file)) writeDurably(file, newToken("ct"));
    inUse.add(name);
    const token = readText(file, "the claim token");
    const discard = () => rmSync(file, { force: true });
    const keep: Ticket["keep"] = (...place) => {
      this.#keep(token, ...place);
      discard();
    };
    return { token, keep, discard, leave: () => inUse.delete(name) };
  }
}

/** Of several who find the same orphan, the rename gives it to one. */
function adoptOrphan(folder: string, wanted: string, target: string): boolean {
  return readdirSync(folder).some((name) => {
    const [, claim, pid] = /^(\w+?)_(\d+)_[\w-]+$/.exec(name) ?? [];
    if (claim !== wanted || (Number(pid) === process.pid ? inUse.has(name) : isRunning(Number(pid))))
      return false;
    try {
      renameSync(join(folder, name), target);
      return true;
    } catch {
      return false;
    }
  });
}
