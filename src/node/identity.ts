import { createHmac } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { type Role, roleSchema, successionSchema } from "../api/admin.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { generateKey, newToken } from "./crypto.ts";
import { readJson, writeJson } from "./files.ts";
import { type StoredKey, sealKey, storedKeySchema } from "./key-file.ts";

const identitySchema = z.object({
  name: z.string(),
  role: roleSchema,
  /** Where the broker is, and the name that it signs under. */
  url: z.string(),
  broker: z.string(),
  token: z.string().check(z.regex(/^[!-~]+$/, "expected a token with no spaces")),
  key: storedKeySchema,
  /** What default keys are made with. It is first derived from the token, and outlasts it. */
  naming_secret: z.optional(z.string()),
  /** How the key came from the earlier ones, oldest first. */
  successions: z.optional(z.array(successionSchema)),
});

/** Who somebody is at one broker: a bearer token for the API, and a key to sign with. */
export type Identity = z.infer<typeof identitySchema>;

export function newStoredKey(
  name: string,
  kid: string | undefined,
  passphrase: string | undefined,
): StoredKey {
  const key = generateKey(name, kid);
  return passphrase === undefined ? key : sealKey(key, passphrase);
}

export function newIdentity(holder: {
  name: string;
  role: Role;
  url: string;
  broker: string;
  passphrase: string | undefined;
}): Identity {
  const { name, role, url, broker, passphrase } = holder;
  return { name, role, url, broker, token: newToken("wb"), key: newStoredKey(name, undefined, passphrase) };
}

export function namingSecretOf({ naming_secret, token }: Pick<Identity, "naming_secret" | "token">): string {
  return naming_secret ?? createHmac("sha256", "waybill naming secret").update(token).digest("base64url");
}

export function readIdentity(path: string): Identity {
  const malformed = (fault: string) =>
    new WaybillError("identity_malformed", `${path} is not an identity file: ${fault}`);
  const identity = parseWith(identitySchema, readJson(path, "the identity"), malformed);
  // Filled in here, so that whatever writes the identity back with a new token keeps it.
  return { ...identity, naming_secret: namingSecretOf(identity) };
}

/** A person's login and an agent's are kept apart, so that neither's commands run as the other by accident. */
export type Login = "human" | "agent";

export const loginOf = ({ role }: Pick<Identity, "role">): Login => (role === "agent" ? "agent" : "human");

export function loginFile(login: Login): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "waybill", `${login}.json`);
}

export function saveLogin(identity: Identity): string {
  const file = loginFile(loginOf(identity));
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeJson(file, identity, { replace: true });
  return file;
}

/** The file that was named, else WAYBILL_IDENTITY, else the first of these logins that was saved. */
export function findIdentityFile(named: string | undefined, logins: readonly Login[]): string {
  const file = named ?? (process.env.WAYBILL_IDENTITY || logins.map(loginFile).find(existsSync));
  if (file !== undefined) return file;
  const whose = logins.length > 1 ? "an" : logins[0] === "human" ? "a person's" : "an agent's";
  throw new WaybillError(
    "identity_required",
    `this needs ${whose} identity: pass --as FILE, or run waybill login FILE`,
  );
}
