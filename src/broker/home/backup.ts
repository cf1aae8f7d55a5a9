import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import type { StoredRegistry } from "../../decide/core/records.ts";
import type { Head } from "../../ledger/chain.ts";
import { readJson, writeJson } from "../../node/files.ts";
import { sodiumCrypto } from "../../node/sodium.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { formatTime } from "../../protocol/time.ts";
import { isObject } from "../../protocol/values.ts";
import { retireLedger, takesWrites } from "../../store/copy.ts";
import { checkHead } from "../../store/head-check.ts";
import { isDatabaseUrl } from "../../store/location.ts";
import { openSequencer } from "../../store/open.ts";
import { lastReceipt } from "../identity/chain-keys.ts";
import { Keyring } from "../identity/keyring.ts";
import { MembershipCache } from "../identity/membership.ts";
import { openBroker } from "../open.ts";
import { checkSettings, Home, keptDatabaseUrl, SETTINGS_FILE, TRUST_FILE } from "./home.ts";
import { inNewHome } from "./init.ts";
import { copyVerified, type Progress } from "./ledger-copy.ts";
import { holdAfterGoingBack, type Loss } from "./restore.ts";
import { type Settings, secretFilesOf } from "./settings.ts";

/** Written last, so a backup that has it is whole. No backup has a settings file, so none can be served as it is. */
const MANIFEST = "backup.json";
const LEDGER = "ledger.sqlite";

/** The files of a home that a broker needs. Identities belong to their owners, and mirrors are caches. */
function copyHomeFiles(
  from: string,
  to: string,
  settings: Settings,
  { replace }: { replace: boolean },
): void {
  const others = Object.values(settings.remotes).flatMap((remote) => [
    remote.ca_file,
    remote.known_hosts_file,
  ]);
  const modules = (settings.connectors ?? []).map(({ module }) => module);
  const keys = readdirSync(join(from, "keys")).map((key) => join("keys", key));
  for (const file of [
    TRUST_FILE,
    ...keys,
    ...secretFilesOf(settings),
    ...others,
    ...modules,
    settings.tls?.cert_file,
  ]) {
    if (file === undefined || isAbsolute(file) || relative(from, join(from, file)).startsWith("..")) continue;
    if (!existsSync(join(from, file))) continue;
    mkdirSync(dirname(join(to, file)), { recursive: true, mode: 0o700 });
    cpSync(join(from, file), join(to, file), { force: replace, dereference: true });
  }
}

/** Safe while the broker serves. The backup holds the broker's key and credentials, and is as private as the home. */
export function backUp(home: Home, dir: string, onProgress?: Progress): Promise<Head> {
  const { settings } = home;
  return inNewHome(dir, async () => {
    // Before and after, so that the key in force is among them however a rotation falls.
    copyHomeFiles(home.dir, dir, settings, { replace: true });
    const head = await copyVerified(home.path(TRUST_FILE), home.ledgerLocation, join(dir, LEDGER), {
      onProgress,
    });
    copyHomeFiles(home.dir, dir, settings, { replace: true });
    writeJson(join(dir, MANIFEST), {
      time: formatTime(Date.now()),
      head,
      settings: { ...settings, database: LEDGER },
    });
    return head;
  });
}

async function liveLedgerOf({ ledgerLocation }: Home): Promise<string | undefined> {
  try {
    return (await takesWrites(ledgerLocation)) ? ledgerLocation : undefined;
  } catch (cause) {
    const remedy = "If it is gone for good, restore into a new home";
    throw new WaybillError(
      "ledger_unavailable",
      `the home's present ledger must be stopped first, but ${messageOf(cause)}. ${remedy}`,
      { cause },
    );
  }
}

/** Throws if the ledger is damaged, which is often why a backup is restored. */
async function endOf(home: Home): Promise<Loss["predecessor"]> {
  const ledger = await openSequencer(home.ledgerLocation, { readOnly: true });
  try {
    const keyring = new Keyring(home, sodiumCrypto);
    const { kid } = checkHead(await ledger.head(), await lastReceipt(ledger), keyring, undefined);
    return { kid, registry: await new MembershipCache(ledger).current() };
  } finally {
    await ledger.close();
  }
}

export interface Restored {
  head: Head;
  registry: StoredRegistry;
}

export interface RestoreOptions {
  /** An empty PostgreSQL database. By default, a new SQLite file in the home. */
  database?: string | undefined;
  onProgress?: Progress | undefined;
}

/**
 * Restores into a new home, or beside the ledger of the home that the backup came from. That ledger is kept,
 * and takes no more writes. The broker starts on hold, with every claim token and approval void.
 */
export async function restore(
  backup: string,
  dir: string,
  { database, onProgress }: RestoreOptions = {},
): Promise<Restored> {
  const manifest = readJson(join(backup, MANIFEST), "the backup's manifest");
  const saved = checkSettings(isObject(manifest) && manifest.settings, join(backup, MANIFEST));
  if (database !== undefined && !isDatabaseUrl(database))
    throw new WaybillError("bad_option", "--database takes a postgres:// URL");
  const present = existsSync(join(dir, SETTINGS_FILE)) ? new Home(dir) : undefined;
  if (present && present.settings.broker !== saved.broker) {
    throw new WaybillError(
      "home_exists",
      `${dir} is the home of another broker, and a home is never overwritten`,
    );
  }
  const fresh = present ? `ledger-${formatTime(Date.now()).replace(/\W/g, "")}.sqlite` : LEDGER;
  const settings = {
    ...(present?.settings ?? saved),
    database: database ? keptDatabaseUrl(database) : fresh,
  };
  // Asked first: the restored ledger may take the place of one that was lost.
  const predecessor = present && (await liveLedgerOf(present));

  async function fill(): Promise<Restored> {
    // Voiding performs no effect, and a connector may need files that no backup holds.
    const home = new Home(dir, { ...settings, connectors: undefined });
    const head = await copyVerified(join(backup, TRUST_FILE), join(backup, LEDGER), home.ledgerLocation, {
      onProgress,
    });
    copyHomeFiles(backup, dir, settings, { replace: false });
    const broker = await openBroker(home, { log: { info() {}, error() {} } });
    const ending = present && predecessor ? await endOf(present).catch(() => undefined) : undefined;
    const registry = await holdAfterGoingBack(broker, { cause: "restored", predecessor: ending }).finally(
      () => broker.close(),
    );
    if (predecessor) await retireLedger(predecessor, "a ledger restored from a backup");
    // Only now can the home be served, so a restore that is cut short leaves nothing that runs unheld.
    home.save(settings);
    return { head, registry };
  }
  if (!present) return inNewHome(dir, fill);
  return fill().catch((error) => {
    for (const suffix of ["", "-wal", "-shm"]) rmSync(join(dir, fresh + suffix), { force: true });
    throw error;
  });
}
