// One run of ssh, whose input and output carry git's protocol.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { messageOf } from "../../../protocol/errors.ts";
import { FormatError } from "../byte-reader.ts";
import { FLUSH, PktReader } from "../pkt-line.ts";

const KEPT_STDERR_CHARACTERS = 16_384;

export interface SshRun {
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** Ssh is stopped once nothing has moved either way for this long. */
  silenceMs: number;
  signal: AbortSignal;
}

export class SshSession {
  readonly answer: PktReader;
  /** Ssh's exit code, or null if it was stopped or never ran. */
  readonly exit: Promise<number | null>;
  isOver = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #silence: NodeJS.Timeout;
  #said = "";

  constructor({ args, cwd, env, silenceMs, signal }: SshRun) {
    signal.throwIfAborted();
    // A group of its own leaves it no terminal to prompt on, and lets a stop reach its proxy command too.
    const child = spawn("ssh", args, {
      cwd,
      env: { PATH: process.env.PATH, LC_ALL: "C", ...env },
      detached: true,
    });
    this.#child = child;
    this.#silence = setTimeout(() => this.stop(`no answer for ${silenceMs / 1000} s`), silenceMs);
    const abandon = () => this.stop("it was stopped");
    signal.addEventListener("abort", abandon);
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#silence.refresh();
      this.#said = (this.#said + text).slice(-KEPT_STDERR_CHARACTERS);
    });
    child.on("error", (error) => this.stop(`ssh cannot be run: ${error.message}`));
    child.on("exit", (code) => {
      this.isOver = true;
      // Older versions of ssh hold their error output open after they have gone into the background.
      if (code === 0 && args.includes("-f")) for (const pipe of child.stdio) pipe?.destroy();
    });
    this.exit = new Promise((resolve) => {
      child.on("close", (code) => {
        clearTimeout(this.#silence);
        signal.removeEventListener("abort", abandon);
        resolve(code);
      });
    });
    // Node throws away the output of a program that ends before anything has begun to read it.
    child.stdout.on("readable", () => this.#silence.refresh());
    this.answer = new PktReader(child.stdout);
  }

  /** Resolves once ssh has taken the bytes, or has ended. The answer tells which. */
  async write(bytes: Uint8Array): Promise<void> {
    this.#silence.refresh();
    await new Promise((resolve) => this.#child.stdin.write(bytes, resolve));
  }

  /** Lets the far side end by itself, which nobody needs to wait for. A flush says that no command follows. */
  finish(lastWords: Uint8Array = FLUSH): void {
    this.#child.stdin.end(lastWords);
    this.answer.drain().catch(() => {});
  }

  stop(why: string): void {
    this.#said += `\n${why}`;
    try {
      if (!this.isOver && this.#child.pid !== undefined) process.kill(-this.#child.pid, "SIGTERM");
    } catch {
      // It has already gone.
    }
    this.isOver = true;
    for (const pipe of this.#child.stdio) pipe?.destroy();
  }

  /** Ends the session, and says why reading its answer failed. Ssh's own words come first. */
  async causeOf(error: unknown): Promise<string> {
    this.finish(new Uint8Array());
    await this.exit;
    return [this.#said.trim(), (error instanceof FormatError || !this.#said) && messageOf(error)]
      .filter(Boolean)
      .join(" ");
  }

  get said(): string {
    return this.#said.trim();
  }
}
