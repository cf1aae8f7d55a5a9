import type { PrivateKey } from "../node/crypto.ts";
import { isSealed, type StoredKey, unsealKey } from "../node/key-file.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { hasTerminal } from "./confirm.ts";

/** Asks on standard error, so that a result on standard output stays whole. */
async function ask(message: string, faultOf: (answer: string) => string | undefined): Promise<string> {
  const { password } = await import("@clack/prompts");
  const answer = await password({
    message: printable(message),
    output: process.stderr,
    clearOnError: true,
    validate: (typed) => (typed ? faultOf(typed) : "A passphrase cannot be empty."),
  });
  if (typeof answer !== "string") throw new WaybillError("cancelled", "cancelled at the passphrase prompt");
  return answer;
}

/** A slip of the finger should not cost a reviewer the review that they have just read. */
async function askUntilUnsealed(stored: StoredKey, tries = 3, lead = "Passphrase"): Promise<PrivateKey> {
  const typed = await ask(
    `${lead} for key ${stored.kid} (the one chosen for signing as ${stored.agent})`,
    () => undefined,
  );
  try {
    return unsealKey(stored, typed);
  } catch (error) {
    if (tries === 1) throw error;
    return askUntilUnsealed(stored, tries - 1, "That was wrong. Passphrase");
  }
}

export async function unlock(stored: StoredKey): Promise<PrivateKey> {
  if (!isSealed(stored)) return stored;
  const given = process.env.WAYBILL_PASSPHRASE;
  if (given) return unsealKey(stored, given);
  if (hasTerminal()) return askUntilUnsealed(stored);
  const message = `key ${stored.kid} is sealed; set WAYBILL_PASSPHRASE, or run this in a terminal`;
  throw new WaybillError("passphrase_required", message);
}

/** Undefined when the variable is not set and there is no terminal to ask on. */
export async function newPassphrase(forWhom: string): Promise<string | undefined> {
  const given = process.env.WAYBILL_PASSPHRASE;
  if (given) return given;
  if (!hasTerminal()) return undefined;
  const chosen = await ask(`New passphrase, for signing as ${forWhom}`, () => undefined);
  return ask("The same passphrase again", (again) => (again === chosen ? undefined : "The two differ."));
}
