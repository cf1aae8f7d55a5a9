import type { Mirror } from "../cache/mirror.ts";
import type { Scratch } from "../cache/scratch.ts";
import { rethrowAsRefusal } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { transportOf } from "../upstream/push-access.ts";
import { openFolderStore } from "./folder-store.ts";
import { openHttpStore } from "./http-store.ts";
import { pointerIdOf } from "./pointer.ts";
import type { RemoteLfs } from "./types.ts";

/** The store is found from the remote's URL alone. No `.lfsconfig` is read, since an agent can write one. */
export function openRemoteLfs(remote: GitRemoteOptions, mirror: Mirror, scratch: Scratch): RemoteLfs {
  const isLocal = transportOf(remote.url) === "path" || remote.url.startsWith("file://");
  const store = isLocal ? openFolderStore(remote.url) : openHttpStore(remote);
  return {
    store,
    scratch,
    limits: remote.limits,
    async published(objects) {
      if (objects.length === 0) return [];
      await mirror.ensure().catch(rethrowAsRefusal);
      const pointers = await mirror
        .read(() => mirror.describe(objects.map(pointerIdOf)))
        .catch(rethrowAsRefusal);
      return store.present(objects.filter((_, index) => pointers[index]?.type === "blob"));
    },
  };
}
