// The command never holds the person's terminal, from which it could read what they type to something else.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync } from "node:fs";
import { createInterface } from "node:readline";
import { WaybillError } from "../protocol/errors.ts";
import type { Programs } from "./programs.ts";

export interface Terminal {
  path: string;
  /** Waits until all output is shown, and the person's terminal is as it was. */
  close(): Promise<void>;
}

/** A new pseudo-terminal, joined to the person's by socat. It ends when nobody has it open any more. */
export async function openTerminal({ socat, stty }: Programs): Promise<Terminal> {
  const args = ["-d", "-d", "-t", "0", "STDIO,cfmakeraw", "PTY,wait-slave,pty-interval=0.005"];
  const relay = spawn(socat, args, { env: {}, stdio: ["inherit", "inherit", "pipe"] });
  const ended = once(relay, "exit");
  const path = await new Promise<string>((resolve, reject) => {
    let last = "";
    createInterface({ input: relay.stderr })
      .on("line", (line) => {
        const [, path] = /PTY is (\S+)/.exec(line) ?? [];
        if (path) resolve(path);
        if (line.includes(" E ")) last = line;
      })
      .on("close", () => reject(new WaybillError("wall_unavailable", `cannot open a terminal: ${last}`)));
  });
  const held = openSync(path, constants.O_RDWR | constants.O_NOCTTY);
  function resize(): void {
    const { rows, columns } = process.stdout;
    spawnSync(stty, ["iutf8", "rows", `${rows}`, "cols", `${columns}`], { env: {}, stdio: [held] });
  }
  resize();
  process.stdout.on("resize", resize);
  return {
    path,
    async close() {
      process.stdout.off("resize", resize);
      closeSync(held);
      await ended;
    },
  };
}
