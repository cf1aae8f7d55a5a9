import { appendFileSync, chmodSync, rmSync, writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";
import { distinct } from "../protocol/values.ts";
import { git } from "./git.ts";

export type Section = [section: string, subsection?: string];

const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

const nameOf = (section: Section, name: string) => [...section, name].join(".");

const LOCK_PATIENCE_MS = 3 * SECOND;

/** Linked worktrees share one file, and git does not wait for its lock. */
async function onceUnlocked(write: () => unknown): Promise<void> {
  for (const giveUpAt = performance.now() + LOCK_PATIENCE_MS; ; await sleep(10)) {
    try {
      return void (await write());
    } catch (error) {
      if (!/File exists|EEXIST/.test(messageOf(error)) || performance.now() > giveUpAt) throw error;
    }
  }
}

/** A checkout's settings as they were when it was opened. Each run of git is slow, so additions are saved together. */
export class GitConfig {
  readonly #dir: string;
  readonly #place: string[];
  readonly #values: [name: string, value: string][];
  #added = "";

  private constructor(dir: string, place: string[], values: [string, string][]) {
    this.#dir = dir;
    this.#place = place;
    this.#values = values;
  }

  /** Of a git folder, only its own file is read: its work tree may not exist. */
  static async open(folder: string, { isGitFolder = false } = {}): Promise<GitConfig> {
    const [dir, place] = isGitFolder
      ? [parse(folder).root, ["--file", join(folder, "config")]]
      : [folder, []];
    const entries = (await git(dir, ["config", ...place, "--list", "--null"])).split("\0");
    const values = entries.map((entry): [string, string] => {
      const [name = "", ...lines] = entry.split("\n");
      return [name, lines.join("\n")];
    });
    return new GitConfig(dir, place, values);
  }

  get(section: Section, name: string): string | undefined {
    return this.all(section, name).at(-1);
  }

  all(section: Section, name: string): string[] {
    const wanted = nameOf(section, name.toLowerCase());
    return this.#values.flatMap(([each, value]) => (each === wanted ? [value] : []));
  }

  subsections(section: string): string[] {
    const parts = this.#values.map(([name]) => /^([^.]+)\.(.*)\.[^.]+$/s.exec(name));
    return distinct(parts.flatMap((each) => (each?.[1] === section ? (each[2] ?? []) : [])));
  }

  add([section, subsection]: Section, ...settings: [name: string, value: string][]): void {
    const heading = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
    this.#added += `[${heading}]\n${settings.map(([name, value]) => `\t${name} = ${quoted(value)}\n`).join("")}`;
  }

  async set(section: Section, settings: Record<string, string>): Promise<void> {
    const absent: [string, string][] = [];
    for (const [name, value] of Object.entries(settings)) {
      const before = this.get(section, name);
      if (before === undefined) absent.push([name, value]);
      else if (before !== value) await this.#edit("--", nameOf(section, name), value);
    }
    if (absent.length > 0) this.add(section, ...absent);
  }

  async unset(section: Section, name: string): Promise<void> {
    // It fails where the setting is not the checkout's own.
    await this.#edit("--unset-all", "--", nameOf(section, name)).catch(() => {});
  }

  async remove(section: Section): Promise<void> {
    const prefix = nameOf(section, "");
    if (!this.#values.some(([name]) => name.startsWith(prefix))) return;
    // It fails where the section is not the checkout's own.
    await this.#edit("--remove-section", section.join(".")).catch(() => {});
  }

  /** Straight to the file, since an argument of git config would show a token to every user of the machine. */
  async save(file: string): Promise<void> {
    if (this.#added === "") return;
    // Under git's own lock, since git replaces the whole file with one made from what it read earlier.
    const lock = `${file}.lock`;
    await onceUnlocked(() => writeFileSync(lock, "", { flag: "wx" }));
    try {
      chmodSync(file, 0o600);
      appendFileSync(file, `\n${this.#added}`);
      this.#added = "";
    } finally {
      rmSync(lock);
    }
  }

  #edit(...args: string[]): Promise<void> {
    return onceUnlocked(() => git(this.#dir, ["config", ...this.#place, ...args]));
  }
}
