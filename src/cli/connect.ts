import { realpathSync, statSync } from "node:fs";
import type { Command } from "commander";
import { ClaimTokens } from "../client/claim-tokens.ts";
import { Client } from "../client/client.ts";
import { writeJson } from "../node/files.ts";
import { findIdentityFile, type Identity, type Login, readIdentity } from "../node/identity.ts";
import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { OutputOptions } from "./output.ts";
import { unlock } from "./passphrase.ts";
import { wakeBroker } from "./run/background.ts";
import { tidyHere } from "./tidy.ts";

export interface ConnectionOptions extends OutputOptions {
  as?: string;
  url?: string;
}

/** The client that this command has used. */
let latest: Client | undefined;

export function addUrlOption(command: Command): Command {
  return command.option("--url <url>", "the broker's address (default: WAYBILL_URL, else the identity's)");
}

export function addBrokerOptions(command: Command): Command {
  return addUrlOption(
    command.option("--as <file>", "your identity (default: WAYBILL_IDENTITY, else your login)"),
  ).hook("postAction", () => latest && tidyHere(latest));
}

export const urlOf = (options: ConnectionOptions) => options.url ?? (process.env.WAYBILL_URL || undefined);

/** An agent that has only a token, as inside the wall. It does not know its own name, and the broker does. */
function connectWithToken(url: string | undefined, token: string): Client {
  if (url === undefined) throw new WaybillError("bad_option", "WAYBILL_TOKEN needs WAYBILL_URL beside it");
  if (!/^[!-~]+$/.test(token)) throw new WaybillError("bad_option", "WAYBILL_TOKEN is not a token");
  return new Client({ name: "", role: "agent", url, broker: url, token });
}

/** `logins` are the saved logins that the command may fall back on, the fitting one first. */
export function connect(options: ConnectionOptions, ...logins: Login[]): Client {
  const { WAYBILL_TOKEN: token, WAYBILL_IDENTITY: named } = process.env;
  if (token && !named && options.as === undefined && logins.includes("agent"))
    return connectWithToken(urlOf(options), token);
  const file = findIdentityFile(options.as, logins);
  const saved = readIdentity(file);
  const isUsual = (urlOf(options) ?? saved.url) === saved.url;
  // A broker that is started again may have moved to another port, and its identities with it.
  const identity = isUsual && wakeBroker(saved.broker) ? readIdentity(file) : saved;
  latest = new Client(identity, {
    url: urlOf(options),
    unlock,
    onRenewed: (token) => saveToken(file, identity, token),
  });
  return latest;
}

function saveToken(file: string, { key }: Identity, token: string): void {
  try {
    const identity = statSync(file).isFile() ? readIdentity(file) : undefined;
    // A command that has run for long must not write into another identity that has taken the file's place.
    if (identity && canonical(identity.key) === canonical(key))
      writeJson(realpathSync(file), { ...identity, token }, { replace: true });
  } catch {
    // A file that cannot be written, such as a mounted secret, arrives at the same token at each run.
  }
}

/** The token with which this worker holds a key, if it does. */
export function claimTokenFor(client: Client, key: string): string | undefined {
  return process.env.WAYBILL_CLAIM_TOKEN || new ClaimTokens(client.identity).find(key);
}
