import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { unescape as unescapeQuery } from "node:querystring";
import { shellWord } from "../../api/commands.ts";
import { causeOf, readJson, readText, writeJson } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseWith } from "../../protocol/schema.ts";
import { isDatabaseUrl } from "../../store/location.ts";
import { type Settings, secretFilesOf, settingsSchema } from "./settings.ts";

export const SETTINGS_FILE = "waybill.json";
export const TRUST_FILE = "broker.pub.json";

/** If this folder exists, the default checkpoint is kept in it. It is for a broker whose user has no folder of its own. */
export const besideHome = (dir: string) => `${resolve(dir)}.checkpoints`;

/** A broker's folder: its settings, keys and credentials, and by default its ledger. */
export class Home {
  readonly dir: string;
  readonly #unsaved: Settings | undefined;
  #loaded: { stamp: string; settings: Settings } | undefined;

  /** `settings` stand in for the file, in a home that is still being made. */
  constructor(dir: string, settings?: Settings) {
    this.dir = resolve(dir);
    this.#unsaved = settings;
    if (!settings && !existsSync(this.path(SETTINGS_FILE))) {
      throw new WaybillError(
        "home_missing",
        `${this.dir} holds no ${SETTINGS_FILE}; name another home with --home, or make one there with: waybill init --home ${shellWord(this.dir)}`,
      );
    }
  }

  path(...parts: string[]): string {
    return resolve(this.dir, ...parts);
  }

  /** As the file is now, so that a narrowed remote takes effect at the next commit. */
  get settings(): Settings {
    if (this.#unsaved) return this.#unsaved;
    const file = this.path(SETTINGS_FILE);
    const stats = statSync(file, { throwIfNoEntry: false });
    const stamp = `${stats?.ino} ${stats?.mtimeMs} ${stats?.size}`;
    if (this.#loaded?.stamp !== stamp) {
      this.#loaded = { stamp, settings: checkSettings(readJson(file, "the settings"), file) };
    }
    return this.#loaded.settings;
  }

  save(settings: Settings): void {
    writeJson(this.path(SETTINGS_FILE), checkSettings(settings, SETTINGS_FILE), { replace: true });
  }

  get ledgerLocation(): string {
    const { database } = this.settings;
    return isDatabaseUrl(database) ? database : this.path(database);
  }

  /** Read at each use, so that it can be replaced while the broker runs. */
  secret(file: string): string {
    this.assertPrivate(file);
    return readText(this.path(file), "the secret").trim();
  }

  /** Whoever can read a secret has no need of the barrier, and whoever can write the settings can move it. */
  assertSafe(): void {
    const { database } = this.settings;
    for (const file of secretFilesOf(this.settings)) this.assertPrivate(file);
    if (isDatabaseUrl(database)) this.assertPrivate(SETTINGS_FILE);
    for (const file of [".", SETTINGS_FILE, ...(isDatabaseUrl(database) ? [] : [database])]) {
      this.assertUnwritable(file);
    }
  }

  assertUnwritable(file: string): void {
    this.#assertMode(file, 0o022, "broker_state_writable", "write", "go-w");
  }

  assertPrivate(file: string, code = "broker_credentials_exposed"): void {
    this.#assertMode(file, 0o077, code, "read", "600");
  }

  #assertMode(file: string, forbidden: number, code: string, verb: string, remedy: string): void {
    const path = this.path(file);
    let mode: number;
    try {
      mode = statSync(path).mode;
    } catch (cause) {
      throw new WaybillError("file_unreadable", `cannot read ${path}: ${causeOf(cause)}`, { cause });
    }
    if (mode & forbidden)
      throw new WaybillError(code, `other users can ${verb} ${path}; run chmod ${remedy} on it`);
  }
}

/**
 * The URL as a home keeps it, for a broker that may start in any folder and with no environment: its files are named
 * in full, and it holds the password that `PGPASSWORD` kept out of the command's arguments.
 */
export function keptDatabaseUrl(url: string, password = process.env.PGPASSWORD): string {
  const anchored = url.replace(/(?<=[?&]ssl(?:rootcert|cert|key)=)[^/&][^&]*/g, (file) =>
    encodeURIComponent(resolve(unescapeQuery(file))).replaceAll("%2F", "/"),
  );
  const parsed = URL.parse(anchored);
  if (!parsed || !password || parsed.password) return anchored;
  parsed.password = encodeURIComponent(password);
  return parsed.href;
}

export function checkSettings(value: unknown, file: string): Settings {
  return parseWith(
    settingsSchema,
    value,
    (fault) => new WaybillError("settings_malformed", `${file}: ${fault}`),
  );
}
