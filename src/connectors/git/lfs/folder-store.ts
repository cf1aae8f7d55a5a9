// The large files of an upstream that is a path, where git-lfs itself keeps them.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { mkdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import type { LfsObject } from "./pointer.ts";
import type { LfsStore } from "./types.ts";

export function openFolderStore(url: string): LfsStore {
  function fileOf({ oid }: LfsObject): string {
    const top = url.startsWith("file://") ? fileURLToPath(url) : url;
    const gitFolder = [join(top, ".git"), top, `${top}.git`].find(existsSync) ?? top;
    return join(gitFolder, "lfs/objects", oid.slice(0, 2), oid.slice(2, 4), oid);
  }
  const has = async (object: LfsObject) =>
    (await stat(fileOf(object)).catch(() => undefined))?.size === object.size;

  return {
    async present(objects) {
      const found = [];
      for (const object of objects) if (await has(object)) found.push(object);
      return found;
    },
    download: async (object) => createReadStream(fileOf(object)),
    async upload(objects, open) {
      for (const object of objects) {
        if (await has(object)) continue;
        const [content, file] = [await open(object), fileOf(object)];
        const draft = `${file}.${randomUUID()}`;
        await mkdir(dirname(file), { recursive: true });
        try {
          await pipeline(content, createWriteStream(draft, { flush: true }));
          await rename(draft, file);
        } finally {
          await rm(draft, { force: true });
        }
      }
    },
  };
}
