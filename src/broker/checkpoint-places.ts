import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { openRefFile } from "../connectors/git/ref-file.ts";
import type { Checkpoint } from "../ledger/checkpoint.ts";
import { readJson, writeJson } from "../node/files.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { own } from "../protocol/values.ts";
import type { Home } from "./home.ts";
import { remoteOptions } from "./remotes.ts";

/** Somewhere outside the ledger that remembers how long the chain has been. */
export interface CheckpointPlace {
  name: string;
  read(): Promise<unknown>;
  write(checkpoint: Checkpoint): Promise<void>;
}

function fileAt(path: string): CheckpointPlace {
  return {
    name: path,
    // A folder that is not there, such as on a volume that is not mounted, does not show that there is no checkpoint.
    read: async () =>
      existsSync(dirname(path)) && !existsSync(path) ? undefined : readJson(path, "the checkpoint"),
    write: async (checkpoint) => writeJson(path, checkpoint, { replace: true, mode: 0o644 }),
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
  const file = openRefFile(remoteOptions(home, remote, home.path("cache")), ref, "checkpoint.json");
  return {
    name,
    async read() {
      const text = await file.read().catch((cause) => {
        const message = `cannot read the last checkpoint from ${name}, so the chain cannot be trusted yet: ${messageOf(cause)}`;
        throw new WaybillError("checkpoint_unreadable", message, { cause });
      });
      return text === undefined ? undefined : parseJson(text);
    },
    write: (checkpoint) => file.write(`${JSON.stringify(checkpoint, null, 2)}\n`),
  };
}

export function checkpointPlaces(home: Home): CheckpointPlace[] {
  const { file, git } = home.settings.checkpoints ?? {};
  return [
    ...(file === undefined ? [] : [fileAt(home.path(file))]),
    ...(git ? [refAt(home, git.remote, git.ref)] : []),
  ];
}
