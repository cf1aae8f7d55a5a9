import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import type { KeptFile } from "./keep-files.ts";
import { isWithin, isWithinAny, realOf } from "./paths.ts";
import { leadsThrough } from "./programs.ts";

/** The variables that move a part of the home folder elsewhere, the narrowest first. */
const MOVED_BY: [usual: string, variable: string, name?: string][] = [
  [".claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"],
  [".claude", "CLAUDE_CONFIG_DIR"],
  [".codex", "CODEX_HOME"],
  [".nvm", "NVM_DIR"],
  [".pyenv", "PYENV_ROOT"],
  [".rustup", "RUSTUP_HOME"],
  [".cargo", "CARGO_HOME"],
  [".asdf", "ASDF_DATA_DIR"],
  [".volta", "VOLTA_HOME"],
  [".local/share/mise", "MISE_DATA_DIR"],
  [".local/share", "XDG_DATA_HOME"],
  [".config", "XDG_CONFIG_HOME"],
];

const CREDENTIALS = [
  ".ssh",
  ".gnupg",
  ".netrc",
  ".git-credentials",
  ".config/git/credentials",
  ".config/gh",
  ".config/waybill",
  ".waybill",
  ".aws",
  ".docker/config.json",
  ".kube",
  ".local/share/keyrings",
];

/** The home folder inside the wall. It has the person's path, starts empty, and shows only what is added here. */
export class PrivateHome {
  readonly path = realOf(homedir());
  /** The variables of MOVED_BY that are set. */
  readonly variables: Record<string, string> = {};
  readonly secrets: string[];
  readonly readable = new Set<string>();
  readonly writable = new Set<string>();
  /** Made inside, and gone when the run ends. */
  readonly files: Record<string, string> = {};
  readonly links: Record<string, string> = {};
  readonly keptFiles: KeptFile[] = [];
  readonly #agentsFolders: readonly string[];

  constructor(agentsFolders: readonly string[], hidden: readonly string[]) {
    this.#agentsFolders = agentsFolders;
    for (const [, variable] of MOVED_BY) {
      const folder = process.env[variable];
      if (folder && isAbsolute(folder) && !leadsThrough(folder, agentsFolders))
        this.variables[variable] = folder;
    }
    this.secrets = [...hidden, ...CREDENTIALS.map((name) => this.placeOf(name))].map(realOf);
  }

  /** Where something lies whose usual place in the home folder is `name`. */
  placeOf(name: string): string {
    for (const [usual, variable, inside = ""] of MOVED_BY) {
      const folder = this.variables[variable];
      if (folder && isWithin(name, usual)) return join(folder, inside, name.slice(usual.length));
    }
    return join(this.path, name);
  }

  /** Shows the person's own file or folder, unless that would show a secret or the whole home. */
  show(path: string, access: "readable" | "writable" = "readable"): void {
    if (!existsSync(path) || leadsThrough(path, this.#agentsFolders)) return;
    const real = realOf(path);
    const isTooWide = [this.path, ...this.#agentsFolders].some((folder) => isWithin(folder, real));
    if (isTooWide || isWithinAny(real, this.secrets)) return;
    this[access].add(real);
    if (real !== path) this.links[path] = real;
  }
}
