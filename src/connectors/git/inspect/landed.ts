// A push that has landed is read from the mirror, since its own pack is dropped when it lands.
import type { LandedContent } from "../../../api/away.ts";
import type { FileText } from "../../../api/review.ts";
import type { LandedReader } from "../../connector.ts";
import { isObjectId, shortId, ZERO_ID } from "../refs.ts";
import { rethrowAsRefusal } from "../refusal.ts";
import type { Repository } from "../repository.ts";
import { revisionsOf } from "./inspect.ts";
import type { Surroundings } from "./quarantine.ts";
import { QuarantineRepository } from "./quarantine-repository.ts";
import { reviewPush } from "./review.ts";
import type { PushEnds } from "./touched-paths.ts";
import { textAt } from "./versions.ts";

type Cache = Pick<Surroundings, "mirror" | "scratch" | "limits">;

const GONE = "no branch or tag of the upstream holds it now, and the broker has no copy";

export function readLandedPush(cache: Cache, ends: PushEnds): LandedReader {
  return {
    describe: () => describe(cache, ends).catch(rethrowAsRefusal),
    readFile: (commit, path) => readFile(cache, ends, commit, path).catch(rethrowAsRefusal),
  };
}

/** The ends that the mirror has, after a fetch if it lacks one. Undefined if it lacks the pushed commit. */
async function heldOf({ mirror }: Cache, ends: PushEnds): Promise<PushEnds | undefined> {
  const ids = [ends.commit, ends.old, ends.base].filter((id) => id !== null).filter(isObjectId);
  async function held(): Promise<string[]> {
    const found = await mirror.read(() => mirror.describe(ids));
    return found.flatMap(({ id, type }) => (type === "commit" ? id : []));
  }
  await mirror.ensure();
  let present = await held();
  if (present.length < ids.length) present = await mirror.sync().then(held);
  const ifHeld = (id: string | null) => (id !== null && present.includes(id) ? id : null);
  return ifHeld(ends.commit)
    ? { commit: ends.commit, old: ifHeld(ends.old), base: ifHeld(ends.base) }
    : undefined;
}

/** Oldest first. */
async function newCommitsOf(repository: Repository, ends: PushEnds, most: number): Promise<string[]> {
  const order = ["--topo-order", "--reverse", `--max-count=${most}`];
  return (await repository.run(["rev-list", ...order, ...revisionsOf(ends), "--"]))
    .split("\n")
    .filter(Boolean);
}

async function describe(cache: Cache, pushed: PushEnds): Promise<LandedContent> {
  const { mirror, scratch, limits } = cache;
  if (pushed.commit === ZERO_ID) return { lack: "It deleted the branch, so it has no diff." };
  const ends = await heldOf(cache, pushed);
  if (!ends) return { lack: `Its commit ${shortId(pushed.commit)} can no longer be read: ${GONE}.` };
  const { commit, old, base } = ends;
  const start = pushed.old ?? pushed.base;
  if (start !== null && old === null && base === null)
    return { lack: `The commit that it started from, ${shortId(start)}, can no longer be read: ${GONE}.` };
  // Comparing writes trees, which must stay out of the mirror.
  const repository = new QuarantineRepository(scratch, mirror);
  try {
    const review = await mirror.read(async () => {
      const newCommits = await newCommitsOf(repository, ends, limits.commits);
      const isBehindBase = base !== null && !(await repository.isAncestor(base, commit));
      return reviewPush(repository, ends, { newCommits, isBehindBase, replaced: undefined }, limits, {});
    });
    return {
      description: {
        kind: "push",
        base: base === null ? null : { branch: "its base", commit: base },
        ...review,
      },
      lack: caveatFor(pushed, ends),
    };
  } finally {
    await repository.remove();
  }
}

function caveatFor(pushed: PushEnds, held: PushEnds): string | undefined {
  if (pushed.old !== held.old)
    return "The version that it replaced can no longer be read, so this shows the whole branch against its base.";
  if (pushed.base !== held.base)
    return "Its base can no longer be read, so this includes whatever it took in from there.";
  return undefined;
}

async function readFile(cache: Cache, pushed: PushEnds, commit: string, path: string): Promise<FileText> {
  const { mirror, limits } = cache;
  const ends = await heldOf(cache, pushed);
  if (!ends) return { lack: GONE };
  return mirror.read(async () =>
    commit === ends.commit || (await newCommitsOf(mirror, ends, limits.commits)).includes(commit)
      ? textAt(mirror, commit, path)
      : { lack: "that commit is not part of this push" },
  );
}
