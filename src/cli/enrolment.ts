import { rmSync } from "node:fs";
import type { Command } from "commander";
import type { Role } from "../api/admin.ts";
import type { Answer } from "../api/views.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { newPassphrase } from "./passphrase.ts";

export interface RoleOptions {
  human?: boolean;
  operator?: boolean;
  maySend?: boolean;
}

export function addRoleOptions(command: Command): Command {
  return command
    .option("--human", "make it a person, who can send and approve work (default: an agent)")
    .option("--operator", "make it a person who can also administer the broker")
    .option("--may-send", "let this agent pass on work that it holds to other agents");
}

export const roleFrom = ({ human, operator }: RoleOptions): Role =>
  operator ? "operator" : human ? "human" : "agent";

/** A person's key approves effects, so it is never written unsealed. An agent's is. */
export async function passphraseFor(name: string, role: Role): Promise<string | undefined> {
  if (role === "agent") return undefined;
  const passphrase = await newPassphrase(name);
  if (passphrase !== undefined) return passphrase;
  throw new WaybillError(
    "passphrase_required",
    `${name}'s key needs a passphrase; set WAYBILL_PASSPHRASE, or run this in a terminal`,
  );
}

/**
 * An identity is saved before the broker hears of it, so that a lost answer loses no key. It is removed only
 * if the broker has definitely refused.
 */
export async function keepIfEnrolled(file: string, enrolment: Promise<Answer>): Promise<Answer> {
  const answer = await enrolment.catch((cause) => {
    const message = `${messageOf(cause)}. It may have been recorded all the same: try waybill whoami --as ${file}`;
    throw new WaybillError(cause instanceof WaybillError ? cause.code : "error", message, { cause });
  });
  if (answer.decision === "REJECT") rmSync(file);
  return answer;
}
