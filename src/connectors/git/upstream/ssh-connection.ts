// One login at an ssh host, which a remote's sessions share (ssh_config, ControlMaster). Logging in takes seven
// round trips, and a session on a shared connection takes two.
import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { MINUTE, SECOND } from "../../../protocol/time.ts";
import { Scratch } from "../cache/scratch.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { sshAgentOf, sshEnvironment, sshOptions, unreachableFor } from "./binary-upstream.ts";
import { inQuotes, type SshAddress } from "./ssh-address.ts";
import { SshSession } from "./ssh-session.ts";

/** Ssh itself ends a connection that is idle for this long, so none outlives a broker that was killed. */
const KEEP_MS = 70 * SECOND;
/** A busy connection is replaced after this, so that the host gets to turn away a key that was revoked. */
const RENEW_MS = 5 * MINUTE;
/** Relative to ssh's folder, since a socket's whole path may have only about 100 bytes. */
const SOCKET = "socket";
const SHARING = [`ControlPath=${SOCKET}`, "SendEnv=GIT_PROTOCOL"];
const MASTER = [
  "ControlMaster=yes",
  `ControlPersist=${KEEP_MS / SECOND}`,
  "ServerAliveInterval=15",
  "ClearAllForwardings=yes",
];
/** Some file systems hold no sockets. */
const NO_SOCKET = /unix_listener|muxserver_listen|ControlSocket/;

interface Login {
  /** Whoever can open the socket in here can push, so it is in the broker's home, and closed to other users. */
  folder: string;
  /** The state of the key and the known hosts that it was made with. */
  files: string;
  /** By the wall clock, which goes on while the machine sleeps. */
  openedAt: number;
  usedAt: number;
  isRenewing?: boolean;
}

export class SshConnection {
  readonly #options: GitRemoteOptions;
  readonly #address: SshAddress;
  readonly #signal: AbortSignal;
  readonly #onHangUp: () => void;
  readonly #scratch: Scratch;
  readonly #chores = new Set<Promise<unknown>>();
  #login: Login | undefined;
  #opening: Promise<Login> | undefined;
  #canShare = true;

  constructor(options: GitRemoteOptions, address: SshAddress, signal: AbortSignal, onHangUp: () => void) {
    this.#onHangUp = onHangUp;
    this.#options = options;
    this.#address = address;
    this.#signal = signal;
    this.#scratch = new Scratch(join(resolve(options.cacheDir), "ssh"));
  }

  /** Hangs up a login that has ended, or whose key or known hosts have changed. True if one is left. */
  dropIfStale(): boolean {
    if (!this.#login) return false;
    const { folder, files, usedAt } = this.#login;
    const isThere = existsSync(join(folder, this.#canShare ? SOCKET : ""));
    if (!isThere || files !== this.#files() || Math.abs(Date.now() - usedAt) > KEEP_MS) this.hangUp();
    return this.#login !== undefined;
  }

  /** Starts one of git's services on the repository. It throws an `EffectRefusal` if it cannot log in. */
  async start(service: "git-upload-pack" | "git-receive-pack", version: 0 | 2 = 0): Promise<SshSession> {
    const { destination, path } = this.#address;
    const { folder } = await this.#use();
    const env = version === 2 ? { GIT_PROTOCOL: "version=2" } : {};
    const args = [...sshOptions(this.#options, SHARING), ...destination, `${service} ${inQuotes(path)}`];
    return this.#run(folder, args, env);
  }

  /** Has git itself use the connection. */
  async gitEnvironment(): Promise<NodeJS.ProcessEnv> {
    const { folder } = await this.#use();
    const env = sshEnvironment(this.#options, SHARING);
    return { ...env, GIT_SSH_COMMAND: `cd ${inQuotes(folder)} && ${env.GIT_SSH_COMMAND}` };
  }

  /** Sessions that are under way go on, and the next logs in again. */
  hangUp(): void {
    if (!this.#login) return;
    this.#chore(this.#end(this.#login));
    this.#login = undefined;
    this.#onHangUp();
  }

  /** For after the signal has stopped the sessions. */
  async close(): Promise<void> {
    await this.#opening?.catch(() => {});
    this.hangUp();
    await Promise.all(this.#chores);
    await this.#scratch.close();
  }

  async #use(): Promise<Login> {
    this.dropIfStale();
    const login = this.#login ?? (await this.#open());
    login.usedAt = Date.now();
    if (!login.isRenewing && Math.abs(login.usedAt - login.openedAt) > RENEW_MS) {
      login.isRenewing = true;
      this.#open().catch(() => this.hangUp());
    }
    return login;
  }

  #open(): Promise<Login> {
    this.#opening ??= this.#logIn()
      .then((login) => {
        this.hangUp();
        this.#login = login;
        return login;
      })
      .finally(() => {
        this.#opening = undefined;
      });
    return this.#opening;
  }

  async #logIn(): Promise<Login> {
    this.#signal.throwIfAborted();
    const [folder, files] = [this.#scratch.create(), this.#files()];
    if (this.#canShare) {
      const settings = sshOptions(this.#options, [...MASTER, ...SHARING]);
      const master = this.#run(folder, [...settings, "-f", "-N", ...this.#address.destination]);
      const code = await master.exit;
      // With no socket to find, each session logs in by itself.
      if (NO_SOCKET.test(master.said)) this.#canShare = false;
      else if (code !== 0) {
        await this.#end({ folder });
        throw unreachableFor(master.said || "ssh gave no answer");
      }
    }
    return { folder, files, openedAt: Date.now(), usedAt: Date.now() };
  }

  async #end({ folder }: Pick<Login, "folder">): Promise<void> {
    if (existsSync(join(folder, SOCKET))) {
      const order = ["-O", this.#signal.aborted ? "exit" : "stop"];
      const args = [...sshOptions(this.#options, SHARING), ...order, ...this.#address.destination];
      await this.#run(folder, args, {}, new AbortController().signal).exit;
    }
    await this.#scratch.remove(folder);
  }

  #chore(work: Promise<void>): void {
    const chore = work.catch(() => {}).finally(() => this.#chores.delete(chore));
    this.#chores.add(chore);
  }

  #run(cwd: string, args: string[], env: NodeJS.ProcessEnv = {}, signal = this.#signal): SshSession {
    const silenceMs = this.#options.limits.timeoutMs;
    return new SshSession({ args, cwd, env: { ...sshAgentOf(this.#options), ...env }, silenceMs, signal });
  }

  #files(): string {
    return [this.#options.sshKeyFile, this.#options.knownHostsFile]
      .map((file) => (file ? statSync(file, { throwIfNoEntry: false }) : undefined))
      .map((stats) => `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`)
      .join();
  }
}
