import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Role } from "../../api/admin.ts";
import { withMember } from "../../api/registry-edits.ts";
import { foundRegistry } from "../../decide/admin/registry.ts";
import { StaleCheck } from "../../decide/core/draft.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { type Identity, newIdentity } from "../../node/identity.ts";
import { publicEntry } from "../../node/key-file.ts";
import { isLoopback } from "../../node/loopback.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { nameSchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import { type JsonObject, own } from "../../protocol/values.ts";
import { isDatabaseUrl } from "../../store/location.ts";
import { openSequencer } from "../../store/open.ts";
import { Keyring } from "../identity/keyring.ts";
import { nextRegistry } from "../identity/membership.ts";
import { Home, keptDatabaseUrl, SETTINGS_FILE, TRUST_FILE } from "./home.ts";
import { addRemote, type NewRemote, pushFault } from "./remote-setup.ts";
import { DEFAULT_PORT, type Settings } from "./settings.ts";
import { STARTING_POLICY } from "./starting-policy.ts";

export interface HomePlan {
  dir: string;
  remotes: NewRemote[];
  agents: string[];
  /** The first is also the operator. */
  humans: { name: string; passphrase: string | undefined }[];
  /** Where the identities will find the broker. */
  url?: string | undefined;
  /** A PostgreSQL URL. By default, a SQLite file in the home. */
  database?: string | undefined;
  /** The branches that policy allows, in place of the starting policy's. */
  branches?: string[] | undefined;
}

export interface FoundedHome {
  home: Home;
  identities: { name: string; role: Role; file: string }[];
  /** Remotes that could not be read just now, with why. */
  warnings: string[];
}

export function assertVacant(dir: string): void {
  if (existsSync(dir) && (!statSync(dir).isDirectory() || readdirSync(dir).length > 0))
    throw new WaybillError(
      "home_exists",
      `${dir} is not an empty folder, and is never overwritten; name a new one`,
    );
}

/** Runs `fill` on a new private folder, and leaves nothing behind if it fails. */
export async function inNewHome<T>(dir: string, fill: () => Promise<T>): Promise<T> {
  assertVacant(dir);
  const created = mkdirSync(dir, { recursive: true });
  chmodSync(dir, 0o700);
  // Of two at once, only the one that makes this goes on, so only it may clean up.
  mkdirSync(join(dir, "keys"), { mode: 0o700 });
  try {
    return await fill();
  } catch (error) {
    const made = created === undefined ? readdirSync(dir).map((entry) => join(dir, entry)) : [dir];
    for (const path of made) rmSync(path, { recursive: true, force: true });
    throw error;
  }
}

export async function foundHome(plan: HomePlan): Promise<FoundedHome> {
  const { dir, database, url = `http://127.0.0.1:${DEFAULT_PORT}` } = plan;
  if (database !== undefined && !isDatabaseUrl(database)) {
    throw new WaybillError("bad_option", "--database takes a postgres:// URL; leave it out for SQLite");
  }
  const broker = `waybill-${randomBytes(6).toString("hex")}`;
  const members = [
    ...plan.humans.map((human, index) => ({
      ...human,
      role: index === 0 ? ("operator" as const) : ("human" as const),
    })),
    ...plan.agents.map((name) => ({ name, role: "agent" as const, passphrase: undefined })),
  ];
  assertDistinctNames(members.map(({ name }) => name));
  assertDistinctNames(plan.remotes.map(({ name }) => name));

  return inNewHome(dir, async () => {
    const settings: Settings = {
      format: 1,
      broker,
      database: database ? keptDatabaseUrl(database) : "ledger.sqlite",
      port: portOf(url),
      remotes: {},
      checkpoints: { file: "checkpoint.json" },
    };
    writeJson(join(dir, SETTINGS_FILE), settings);
    const home = new Home(dir);
    const warnings: string[] = [];
    for (const remote of plan.remotes) warnings.push(...(await addRemote(home, remote)));

    const identities = members.map((member) => newIdentity({ ...member, url, broker }));
    mkdirSync(home.path("identities"), { mode: 0o700 });
    const fileOf = (name: string) => join(dir, "identities", `${name}.json`);
    for (const identity of identities) writeJson(fileOf(identity.name), identity);
    await foundLedger(home, identities, plan.branches);
    return {
      home,
      warnings,
      identities: identities.map(({ name, role }) => ({ name, role, file: fileOf(name) })),
    };
  });
}

/** A plain address on this machine can only be the broker's own, so `serve` listens there by default. */
function portOf(url: string): number | undefined {
  const { protocol, hostname, port } = new URL(url);
  return protocol === "http:" && isLoopback(hostname) && port ? Number(port) : undefined;
}

/** Tries a remote in a home that lasts no longer: why the broker could not push there, and if a home would take it. */
export async function tryRemote(remote: NewRemote): Promise<{ fault: string | undefined; canKeep: boolean }> {
  const dir = mkdtempSync(join(tmpdir(), "waybill-try-"));
  const forget = () => rmSync(dir, { recursive: true, force: true });
  const interrupted = () => {
    forget();
    process.kill(process.pid, "SIGINT");
  };
  process.once("SIGINT", interrupted);
  try {
    writeJson(join(dir, SETTINGS_FILE), { format: 1, broker: "trial", database: "none", remotes: {} });
    const home = new Home(dir);
    const [unread] = await addRemote(home, remote);
    const kept = own(home.settings.remotes, remote.name);
    return { fault: unread ?? (kept && (await pushFault(home, kept))), canKeep: true };
  } catch (error) {
    if (error instanceof WaybillError) return { fault: error.message, canKeep: false };
    throw error;
  } finally {
    process.off("SIGINT", interrupted);
    forget();
  }
}

/** Each is also a file's name, and some file systems ignore case. */
function assertDistinctNames(names: string[]): void {
  names.forEach((name, index) => {
    parseWith(
      nameSchema,
      name,
      (fault) => new WaybillError("bad_option", `"${name}" cannot be a name: ${fault}`),
    );
    if (names.findIndex((other) => other.toLowerCase() === name.toLowerCase()) < index) {
      throw new WaybillError("bad_option", `the name ${name} is given twice`);
    }
  });
}

async function foundLedger(
  home: Home,
  identities: Identity[],
  allowed_branches = STARTING_POLICY.allowed_branches,
): Promise<void> {
  const keyring = new Keyring(home, builtinCrypto);
  const { agent: broker, kid, publicKey } = keyring.create(keyring.firstKid);
  writeJson(home.path(TRUST_FILE), { broker, kid, alg: "Ed25519", public_key: publicKey }, { mode: 0o644 });

  const document = identities.reduce<JsonObject>(
    (registry, { name, role, key }) =>
      withMember(registry, { name, role, maySend: false, key: publicEntry(key) }),
    { policy: { ...STARTING_POLICY, allowed_branches }, agents: {} },
  );
  const change = nextRegistry(
    document,
    [],
    identities.map(({ name, token }) => [name, builtinCrypto.sha256(token)]),
  );
  const occupied = () =>
    new WaybillError(
      "home_exists",
      "that database holds a ledger already; a further broker starts with a copy of its home",
    );
  const ledger = await openSequencer(home.ledgerLocation, { sealing: keyring });
  try {
    if ((await ledger.head()).seq > 0) throw occupied();
    await ledger.submit(foundRegistry, { ...change, founder: identities[0]?.name ?? broker });
  } catch (error) {
    throw error instanceof StaleCheck ? occupied() : error;
  } finally {
    await ledger.close();
  }
}
