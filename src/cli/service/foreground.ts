import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";

/** Hands the terminal to sudo, and ends as its command did. */
export async function handOverToSudo(args: string[], env: NodeJS.ProcessEnv): Promise<void> {
  const child = spawn("sudo", args, { stdio: "inherit", env });
  // The terminal sends these two to sudo itself.
  for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const [code, signal] = await once(child, "exit").catch((cause) => {
    throw new WaybillError("service_failed", `cannot run sudo: ${causeOf(cause)}`, { cause });
  });
  process.exitCode = code ?? 128 + constants.signals[signal as NodeJS.Signals];
}
