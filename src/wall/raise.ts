import { type ChildProcess, type IOType, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { isatty } from "node:tty";
import { WaybillError } from "../protocol/errors.ts";
import type { ToKeeper, WallOutcome } from "./messages.ts";
import type { RunOptions } from "./options.ts";
import type { WallPlan } from "./plan.ts";
import { exitCodeOf, signalGroup } from "./processes.ts";
import { type Programs, waybillFolder } from "./programs.ts";
import { openTerminal, type Terminal } from "./terminal.ts";

const PASSED_ON: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const STREAMS = [0, 1, 2];

/** Ubuntu lets only programs with an AppArmor profile make the namespaces that the wall is built of. */
const APPARMOR_MEND =
  "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | " +
  "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap";

export function cannotRaise(cause: string): WaybillError {
  const lacksNamespaces = /namespace|uid.map|RTM_NEWADDR|setgroups/.test(cause);
  const remedy = lacksNamespaces
    ? `; it needs user namespaces. On Ubuntu run: ${APPARMOR_MEND}. Otherwise use waybill service install`
    : "";
  return new WaybillError(
    "wall_unavailable",
    `cannot raise the wall: ${cause.replaceAll("\n", "; ")}${remedy}`,
  );
}

/** Not under TMPDIR, which can be too long for a socket's name. */
export const newKeepersFolder = () => mkdtempSync("/tmp/waybill-wall-");

/** In a process group of its own, which holds all that it starts. */
export function startKeeper(folder: string, programs: Programs, streams: (IOType | number)[]): ChildProcess {
  const proxies = Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name));
  return spawn(process.execPath, [join(waybillFolder(), "dist/bin/wall/keeper.cjs")], {
    cwd: folder,
    env: { ...Object.fromEntries(proxies), PATH: programs.searchPath.join(delimiter), TMPDIR: folder },
    stdio: [...streams, "ipc"],
    detached: true,
  });
}

/** One wall, from outside. It is made before its plan, so that the sandbox library loads meanwhile. */
export class Wall {
  readonly #folder = newKeepersFolder();
  readonly #keeper: ChildProcess;
  readonly #keeperEnded: Promise<number>;
  readonly #isInteractive: boolean;
  readonly #isPiped: boolean;
  #terminal: Terminal | undefined;
  #down: Promise<void> | undefined;

  constructor(
    programs: Programs,
    { hasCommand, onPipes }: { hasCommand: boolean } & Pick<RunOptions, "onPipes">,
  ) {
    this.#isPiped = onPipes !== undefined;
    this.#isInteractive = hasCommand && !onPipes && isatty(0) && isatty(1);
    // Half a terminal, as in `waybill run make | tee log`, is carried over pipes.
    const streamFor = (fd: number) =>
      !hasCommand ? "ignore" : onPipes || (isatty(fd) && !this.#isInteractive) ? "pipe" : fd;
    this.#keeper = startKeeper(this.#folder, programs, STREAMS.map(streamFor));
    this.#keeperEnded = exitCodeOf(this.#keeper);
    const { stdin, stdout, stderr } = this.#keeper;
    const kill = () => signalGroup(this.#keeper, "SIGKILL");
    if (stdin && stdout && stderr) onPipes?.({ stdin, stdout, stderr, kill });
  }

  async raise(plan: WallPlan): Promise<Exclude<WallOutcome, { failure: string }>> {
    const keeper = this.#keeper;
    const tell = (message: ToKeeper) => keeper.send(message, () => {});
    const passOn = (signal: NodeJS.Signals) => tell({ signal });
    if (this.#isInteractive) this.#terminal = await openTerminal(plan.programs);
    if (!this.#isPiped) {
      if (keeper.stdin) process.stdin.pipe(keeper.stdin.on("error", () => {}));
      keeper.stdout?.pipe(process.stdout);
      keeper.stderr?.pipe(process.stderr);
      for (const signal of PASSED_ON) process.on(signal, passOn);
    }
    tell({
      plan,
      terminal: this.#terminal && { path: this.#terminal.path, streams: STREAMS.filter(isatty) },
    });
    const outcome = await Promise.race([
      once(keeper, "message").then(([message]) => message as WallOutcome),
      this.#keeperEnded.then((code): WallOutcome => ({ failure: `its keeper ended with code ${code}` })),
    ]);
    for (const signal of PASSED_ON) process.off(signal, passOn);
    if ("failure" in outcome) throw cannotRaise(outcome.failure);
    return outcome;
  }

  /** Ends every process of the wall. Only once, since the group's id can then become another's. */
  takeDown(): Promise<void> {
    this.#down ??= this.#end();
    return this.#down;
  }

  async #end(): Promise<void> {
    const keeper = this.#keeper;
    const shown = [keeper.stdout, keeper.stderr].map(
      (stream) => stream?.readable && once(stream.resume(), "close"),
    );
    signalGroup(keeper, "SIGKILL");
    await Promise.all([this.#keeperEnded, this.#terminal?.close(), ...shown]);
    if (keeper.stdin && !this.#isPiped) process.stdin.unpipe(keeper.stdin).pause();
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
