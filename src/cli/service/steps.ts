// An installation is a list of steps, so that --dry-run shows the very thing that is carried out.
import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { keyArgument } from "../../api/wording.ts";
import { causeOf, readBytes, writeDurably } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { SYSTEM_PATH } from "./files.ts";
import { findAccount } from "./find-account.ts";
import { copyProgram } from "./program.ts";

interface RunProgram {
  run: string[];
  as?: string;
  /** The file that is its standard input. */
  from?: string;
}

export type Action =
  RunProgram | { write: string; mode: number; content: string } | { copy: string; to: string };

export interface InstallStep {
  title: string;
  actions: Action[];
}

export const commandLine = (words: string[]) =>
  printable(words.map((word) => (/^-[\w=,-]*$/.test(word) ? word : keyArgument(word))).join(" "));

function describeAction(action: Action): string {
  if ("copy" in action) return printable(`copy the program from ${action.copy} to ${action.to}`);
  if ("write" in action) {
    const content = action.content.trimEnd().split("\n").map(printable);
    return [printable(`write ${action.write}, mode ${action.mode.toString(8)}:`), ...content].join(
      "\n     | ",
    );
  }
  const { run, as, from } = action;
  return `${as ? `as ${as}: ` : ""}${commandLine(run)}${from ? ` < ${commandLine([from])}` : ""}`;
}

export function describeSteps(steps: InstallStep[], { inFull }: { inFull: boolean }): string {
  return steps
    .flatMap(({ title, actions }, index) => [
      `${index + 1}. ${printable(title)}`,
      ...(inFull ? actions.map((action) => `   ${describeAction(action)}`) : []),
    ])
    .join("\n");
}

export function runAction({ run: [program = "", ...args], as, from }: RunProgram) {
  const account = as === undefined ? {} : findAccount(as);
  if (!account) throw new Error(`there is no user ${as}`);
  return spawnSync(program, args, {
    ...account,
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    // Another user's program gets no hold on root's terminal.
    ...{ detached: as !== undefined },
    input: from === undefined ? "" : readBytes(from, "the file"),
    encoding: "utf8",
  });
}

export function perform(action: Action): void {
  if ("copy" in action) {
    copyProgram(action.copy, action.to);
  } else if ("write" in action) {
    mkdirSync(dirname(action.write), { recursive: true });
    writeDurably(action.write, action.content, { mode: action.mode, replace: true });
  } else {
    const { status, error, stdout, stderr } = runAction(action);
    if (status === 0) return;
    const said = `${stderr ?? ""}${stdout ?? ""}`.trim().replace(/\s*\n\s*/g, "; ");
    throw new Error(`${action.run[0]} failed: ${said || (error ? causeOf(error) : `exit code ${status}`)}`);
  }
}

export function carryOut(steps: InstallStep[]): void {
  process.umask(0o022);
  for (const [index, { title, actions }] of steps.entries()) {
    try {
      actions.forEach(perform);
    } catch (cause) {
      const message = `step ${index + 1} (${title}): ${causeOf(cause)}. Mend that, and run this again`;
      throw new WaybillError("service_failed", message, { cause });
    }
  }
}
