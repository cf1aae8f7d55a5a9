import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import type { GitRemote } from "../git/remote-types.ts";

/** What merging a branch at this commit would bring to its base: the same as pushing it anew, with nothing to upload. */
export async function compare(
  git: GitRemote,
  { branch, base }: { branch: string; base: string },
  commit: string,
) {
  // This brings the branch into the mirror.
  await git.fileDigests(branch, []);
  const quarantine = await git.receive(Readable.from([]));
  try {
    const target = { branch: `unborn-${randomUUID()}`, commit, base };
    const inspection = await quarantine.inspect(target);
    const { commits, overall, conflicts } = await quarantine.review(target, inspection);
    return {
      paths: inspection.paths,
      baseTip: inspection.base?.commit ?? "",
      review: { commits, overall, conflicts },
    };
  } finally {
    await quarantine.discard();
  }
}
