import type { Command } from "commander";
import { ClaimTokens } from "../client/claim-tokens.ts";
import { Client } from "../client/client.ts";
import { findIdentityFile, type Login, readIdentity } from "../node/identity.ts";
import type { OutputOptions } from "./output.ts";
import { unlock } from "./passphrase.ts";

export interface BrokerOptions extends OutputOptions {
  as?: string;
  url?: string;
}

export function addUrlOption(command: Command): Command {
  return command.option("--url <url>", "the broker's address (default: WAYBILL_URL, else the identity's)");
}

export function addBrokerOptions(command: Command): Command {
  return addUrlOption(
    command.option("--as <file>", "your identity (default: WAYBILL_IDENTITY, else your login)"),
  );
}

export const urlOf = (options: BrokerOptions) => options.url ?? (process.env.WAYBILL_URL || undefined);

/** `logins` are the saved logins that the command may fall back on, the fitting one first. */
export function connect(options: BrokerOptions, ...logins: Login[]): Client {
  return new Client(readIdentity(findIdentityFile(options.as, logins)), { url: urlOf(options), unlock });
}

/** The token with which this worker holds a key, if it does. */
export function claimTokenFor(client: Client, key: string): string | undefined {
  return process.env.WAYBILL_CLAIM_TOKEN || new ClaimTokens(client.identity).find(key);
}
