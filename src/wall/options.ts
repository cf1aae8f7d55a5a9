import type { Readable, Writable } from "node:stream";
import type { Submodule } from "../api/submodules.ts";

/** What a caller says about a wall. `runBehindWall` and `probeWall` take the same. */
export interface WallOptions {
  /** The top of the work tree. */
  checkout: string;
  /** Where the command starts (default: the checkout). */
  cwd?: string | undefined;
  /** What must stay unreadable wherever it lies: the broker's home and people's identities. */
  hidden: readonly string[];
  broker: {
    /** Becomes WAYBILL_URL. */
    url: string;
    /** Where git's `origin` leads inside. */
    gitUrl: string;
    /** Becomes WAYBILL_TOKEN, and git's bearer token for `gitUrl`. */
    token: string;
    /** The forge's addresses for this repository. Those in the checkout's config are added. */
    originUrls: readonly string[];
    /** Those that the base names. One with a `remote` is fetched through the broker. */
    submodules?: readonly Submodule[] | undefined;
  };
  /** The file that `allowHost` writes. It need not exist yet, and a running wall follows it. */
  allowedHostsFile: string;
  /** The wall's own folder, for package caches and what was set aside (default: ~/.local/state/waybill/wall). */
  stateDir?: string | undefined;
  /** Given to the command as they are, as for `--env NAME`. */
  extraVariables?: Readonly<Record<string, string>> | undefined;
}

export interface RunOptions extends WallOptions {
  /** The program and its arguments. The program's name chooses the profile. */
  command: readonly string[];
  /** Adds the profile's flags that stop the agent from asking before it acts. */
  unattended?: boolean | undefined;
  /** The agent that the command will start. Its name then chooses the profile, and its program is shown. */
  agent?: string | undefined;
  /** What the agent is told in place of how to push. */
  briefing?: string | undefined;
  /** Files and folders of the person's that the command can read too. */
  shown?: readonly string[] | undefined;
  /** Takes the command's standard streams. This process's own streams and signals then stay outside. */
  onPipes?: ((pipes: Pipes) => void) | undefined;
  /** Called once before the command starts, while the terminal can still be written to. */
  onStart?: ((start: Start) => void) | undefined;
}

export interface Pipes {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Ends every process of the wall at once. */
  kill(): void;
}

export interface Start {
  profile: string;
  /** What an earlier run left behind, because it was killed or is still going. */
  setAside: SetAside[];
  /** The person signs commits, and the agent's will not be signed. */
  signingIsOff: boolean;
}

/** The agent chose these names, so print them with `printable`. */
export interface SetAside {
  path: string;
  movedTo: string;
}

export interface RunResult {
  /** 128 plus the signal's number, if one ended the command. */
  exitCode: number;
  /** Each as `allowHost` takes it. The forge is left out, since nobody should be told to allow it. */
  blockedHosts: string[];
  setAside: SetAside[];
  /** Present if the wall ended the command, because it could no longer keep the checkout safe. */
  endedBecause?: string | undefined;
}

/** Shaped like a finding of `waybill doctor`. */
export interface WallFinding {
  topic: "wall";
  state: "closed" | "open" | "unchecked";
  detail: string;
  fix?: string;
}
