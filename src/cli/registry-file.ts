// An exported registry says what it was exported from, so that applying it undoes nothing that happened since.
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { ReadRegistry } from "../client/registry.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { readText, writeDurably } from "../node/files.ts";
import { stateFolder } from "../node/state-folder.ts";
import { canonical } from "../protocol/canonical.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { parseRegistry } from "../protocol/registry.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";

export function withoutStamp({ exported_from: _, ...document }: JsonObject): JsonObject {
  return document;
}

/** Versions also count new tokens, which no file holds, and can repeat after a restore. So content decides. */
const digestOf = (document: JsonObject) => builtinCrypto.sha256(canonical(withoutStamp(document)));

export function stamped({ version, document }: ReadRegistry): JsonObject {
  return { exported_from: { version, sha256: digestOf(document) }, ...withoutStamp(document) };
}

/** Holds the digest of what this user last applied from this export at this path. */
function noteOf(path: string, file: JsonObject): string {
  const name = builtinCrypto.sha256(canonical([resolve(path), file.exported_from]));
  return join(stateFolder(), "applied", name);
}

/** Lets the file be edited and applied again, while nobody else has changed the registry. */
export function noteApplied(path: string, file: JsonObject): void {
  if (file.exported_from === undefined) return;
  try {
    const note = noteOf(path, file);
    mkdirSync(dirname(note), { recursive: true, mode: 0o700 });
    writeDurably(note, digestOf(file), { replace: true });
  } catch {
    // The registry has been applied. Without the note, the next edit only needs a new export.
  }
}

function removedBy(next: JsonObject, present: JsonObject): string[] {
  const { agents } = parseRegistry(next);
  return [...parseRegistry(present).agents].flatMap(([name, { keys, passkeys }]) => {
    const stays = agents.get(name);
    if (!stays) return [name];
    const kept = [...stays.keys, ...stays.passkeys].map(({ publicKey }) => publicKey);
    return [...keys, ...passkeys]
      .filter(({ publicKey }) => !kept.includes(publicKey))
      .map(({ kid }) => `key ${String(kid)} of ${name}`);
  });
}

/** Why applying this file could undo something that its author has not seen. */
export function staleFault(path: string, file: JsonObject, present: ReadRegistry): Reason | undefined {
  const stamp = file.exported_from;
  if (stamp === undefined) {
    const removed = removedBy(file, present.document).join(", ");
    const cause = `${path} was not exported from the registry, and would remove ${removed}; if you mean that, run waybill agent revoke first`;
    return removed ? reason("registry_stale", cause) : undefined;
  }
  if (!isObject(stamp) || typeof stamp.sha256 !== "string" || typeof stamp.version !== "number")
    return reason("registry_malformed", "exported_from: expected it as waybill registry export wrote it");
  const note = noteOf(path, file);
  const seen = [stamp.sha256, existsSync(note) && readText(note, "the note of the last registry applied")];
  const cause = `${path} was exported from version ${stamp.version}, and the registry has changed since: it is at version ${present.version}`;
  return seen.includes(digestOf(present.document)) ? undefined : reason("registry_stale", cause);
}
