import { existsSync, readdirSync, realpathSync } from "node:fs";
import { mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { openRefFile } from "../../connectors/git/upstream/ref-file.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { stateFolder } from "../../node/state-folder.ts";
import { formatJson } from "../../protocol/canonical.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { own } from "../../protocol/values.ts";
import { besideHome, type Home } from "./home.ts";
import { remoteOptions } from "./remotes.ts";

const MAX_BYTES = 4 * 2 ** 20;

/** Beside its checkpoint a place keeps the handovers that vouch for its key, and the default place the registry. */
export type Part = "checkpoint" | "handovers" | "registry";

/** Somewhere outside the ledger that remembers how long the chain has been. */
export interface CheckpointPlace {
  name: string;
  /** Undefined if there is none, and null if it is not JSON. Throws only if the place is out of reach. */
  read(part: Part): Promise<unknown>;
  write(part: Part, value: unknown): Promise<void>;
}

function jsonOrNull(content: string | Uint8Array): unknown {
  try {
    return parseJson(content);
  } catch {
    return null;
  }
}

async function readPart(path: string): Promise<unknown> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) return undefined;
  return stats.isFile() && stats.size <= MAX_BYTES ? readFile(path).then(jsonOrNull, () => null) : null;
}

/** Off the main thread, so that no request waits for the disk. */
async function writePart(path: string, value: unknown): Promise<void> {
  const draft = `${path}.${process.pid}.tmp`;
  await writeFile(draft, `${formatJson(value)}\n`, { mode: 0o644, flush: true });
  await rename(draft, path);
}

const outOfReach = (name: string, cause: unknown) =>
  new WaybillError(
    "checkpoint_unreadable",
    `cannot read the last checkpoint from ${name}, so the chain cannot be trusted yet: ${messageOf(cause)}`,
    { cause },
  );

function fileAt(path: string): CheckpointPlace {
  const pathOf = (part: Part) => (part === "checkpoint" ? path : `${path}.${part}`);
  return {
    name: path,
    async read(part) {
      // A folder that is not there, such as on a volume that is not mounted, does not show that there is no checkpoint.
      await stat(dirname(path)).catch((cause) => Promise.reject(outOfReach(path, cause)));
      return readPart(pathOf(part));
    },
    write: (part, value) => writePart(pathOf(part), value),
  };
}

function folderAt(folder: string): CheckpointPlace {
  return {
    name: join(folder, "checkpoint.json"),
    read: (part) => readPart(join(folder, `${part}.json`)),
    async write(part, value) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writePart(join(folder, `${part}.json`), value);
    },
  };
}

function refAt(home: Home, remoteName: string, ref = "refs/waybill/checkpoint"): CheckpointPlace {
  const remote = own(home.settings.remotes, remoteName);
  if (!remote)
    throw new WaybillError(
      "settings_malformed",
      `checkpoints.git.remote: there is no remote called ${remoteName}`,
    );
  const name = `${remoteName}:${ref}`;
  const options = remoteOptions(home, remote, home.path("cache"));
  const fileOf = (part: Part) =>
    openRefFile(options, part === "checkpoint" ? ref : `${ref}-${part}`, `${part}.json`);
  return {
    name,
    async read(part) {
      const text = await fileOf(part)
        .read()
        .catch((cause) => Promise.reject(outOfReach(name, cause)));
      return text === undefined ? undefined : jsonOrNull(text);
    },
    write: (part, value) => fileOf(part).write(`${formatJson(value)}\n`),
  };
}

export function configuredPlaces(home: Home): CheckpointPlace[] {
  const { file, git } = home.settings.checkpoints ?? {};
  return [
    ...(file === undefined ? [] : [fileAt(home.path(file))]),
    ...(git ? [refAt(home, git.remote, git.ref)] : []),
  ];
}

/** A folder for each home, so that a restore which is tried out in another does not hold the real broker. */
function defaultFolder(home: Home): string {
  const beside = besideHome(home.dir);
  return join(
    existsSync(beside) ? beside : join(stateFolder(), "brokers"),
    encodeURIComponent(home.settings.broker),
    builtinCrypto.sha256(realpathSync(home.dir)).slice(0, 16),
  );
}

/** Every broker keeps this one, outside its home, so that it is not put back with a copy of the home. */
export const defaultPlace = (home: Home) => folderAt(defaultFolder(home));

/** A home that has not been served at its path may be an old copy of one that was served at another. */
export function earlierDefaultPlaces(home: Home): CheckpointPlace[] {
  const folder = defaultFolder(home);
  const ofBroker = dirname(folder);
  if (existsSync(folder) || !existsSync(ofBroker)) return [];
  return readdirSync(ofBroker).map((name) => folderAt(join(ofBroker, name)));
}
