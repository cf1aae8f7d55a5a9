import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MINUTE } from "../../../protocol/time.ts";
import { watchDeadline } from "../../deadline.ts";
import { rebuildPack } from "../inspect/rebuilt-pack.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { layOutRepository, Repository } from "../repository.ts";
import { openBinaryUpstream } from "./binary-upstream.ts";
import { openHttpUpstream } from "./http-upstream.ts";
import type { Upstream } from "./upstream.ts";

/** One small file that the broker keeps under a ref of its own at an upstream. */
export interface RefFile {
  read(): Promise<string | undefined>;
  write(content: string): Promise<void>;
}

export function openRefFile(options: GitRemoteOptions, ref: string, name: string): RefFile {
  async function withUpstream<T>(
    work: (upstream: Upstream, repository: Repository, tip: string | null) => Promise<T>,
  ): Promise<T> {
    const upstream = /^https?:\/\//i.test(options.url)
      ? openHttpUpstream(options)
      : openBinaryUpstream(options);
    const folder = mkdtempSync(join(tmpdir(), "waybill-ref-"));
    try {
      layOutRepository(folder);
      return await work(upstream, new Repository(folder), (await upstream.list([ref])).ids.get(ref) ?? null);
    } finally {
      await upstream.close();
      rmSync(folder, { recursive: true, force: true });
    }
  }

  return {
    read: () =>
      withUpstream(async (upstream, repository, tip) => {
        if (tip === null) return undefined;
        await upstream.fetch(repository, [tip], []);
        return repository.run(["cat-file", "blob", `${tip}:${name}`]);
      }),

    // Each is a commit with no parent, so reading the latest never fetches a history.
    write: (content) =>
      withUpstream(async (upstream, repository, old) => {
        const store = async (args: string[], input: string) => (await repository.run(args, input)).trim();
        const blob = await store(["hash-object", "-w", "--stdin"], content);
        const tree = await store(["mktree"], `100644 blob ${blob}\t${name}\n`);
        const author = `Waybill <broker@waybill.invalid> ${Math.floor(Date.now() / 1000)} +0000`;
        const text = `tree ${tree}\nauthor ${author}\ncommitter ${author}\n\nWrite ${name}\n`;
        const commit = await store(["hash-object", "-w", "-t", "commit", "--stdin"], text);
        const pack = await rebuildPack(repository, [commit], new AbortController().signal);
        const result = await upstream.push({
          ref,
          old,
          commit,
          repository,
          pack,
          isLate: watchDeadline(Date.now() + MINUTE),
        });
        if (result.outcome === "refused") throw new Error(result.reason.message);
        if (result.outcome === "unknown") throw new Error(result.message);
      }),
  };
}
