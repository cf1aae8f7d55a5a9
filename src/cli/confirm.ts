import { WaybillError } from "../protocol/errors.ts";

export const hasTerminal = () => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** A prompt's answer. Ctrl-C ends the command. */
export function answered<T>(answer: T): Exclude<T, symbol> {
  if (typeof answer === "symbol") throw new WaybillError("cancelled", "cancelled; nothing more was changed");
  return answer as Exclude<T, symbol>;
}

/** Asks on a terminal. Anywhere else, only `--yes` goes on. */
export async function confirmed(question: string, { yes }: { yes?: boolean }): Promise<boolean> {
  if (yes) return true;
  if (!hasTerminal())
    throw new WaybillError("confirmation_required", "there is no terminal to ask on; add --yes to go ahead");
  const { confirm } = await import("@clack/prompts");
  return answered(await confirm({ message: question, initialValue: false, output: process.stderr }));
}
