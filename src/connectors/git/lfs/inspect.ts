// A push together with its large files. They are judged with it, staged with it, and sent just ahead of it.
import type { LfsFile } from "../../../api/review.ts";
import { listed } from "../../../protocol/reasons.ts";
import { MINUTE, SECOND } from "../../../protocol/time.ts";
import type { Inspected, Proposed, SendResult } from "../../connector.ts";
import { pointersRefused } from "../inspect/pointers.ts";
import { refuse, toRefusal } from "../refusal.ts";
import { assertNotStopped, type StopCheck } from "../upstream/upstream.ts";
import { Cargo, lfsTooLarge } from "./cargo.ts";
import { readingPastPointers } from "./contents.ts";
import { type LfsObject, nameOf, sizeOfAll } from "./pointer.ts";
import type { NewPointer, PointerCheck, RemoteLfs } from "./types.ts";

/** The time that uploads are given before the branch must move. On a slower line a second try sends the rest. */
const ALLOWED = { bytesPerSecond: 2 ** 19, msPerFile: SECOND, longestMs: 30 * MINUTE };
/** Of no content at all, so asking about it tells the upstream nothing. */
const EMPTY = { oid: "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", size: 0 };

export async function inspectWithLfs(
  lfs: RemoteLfs,
  proposed: Proposed,
  inspect: (proposed: Proposed, checkPointers: PointerCheck) => Promise<Inspected>,
): Promise<Inspected> {
  const cargo = new Cargo(lfs);
  let pointers: readonly NewPointer[] = [];
  const checkPointers: PointerCheck = async (found, packBytes) => {
    pointers = found;
    await gather(lfs, cargo, proposed, found);
    if (packBytes + sizeOfAll(carried(cargo, found)) > lfs.limits.packBytes) throw lfsTooLarge(lfs.limits);
    return readingPastPointers(lfs, cargo);
  };
  try {
    const inspected = await inspect(
      { ...proposed, payload: await cargo.unload(proposed.payload) },
      checkPointers,
    );
    const discard = async () => void (await Promise.all([inspected.discard?.(), cargo.discard()]));
    return { ...(pointers.length > 0 ? withFiles(inspected, lfs, cargo, pointers) : inspected), discard };
  } catch (error) {
    await cargo.discard();
    throw error;
  }
}

const carried = (cargo: Cargo, pointers: readonly NewPointer[]): LfsObject[] => [
  ...new Map(pointers.filter((each) => cargo.has(each)).map((each) => [nameOf(each), each])).values(),
];

/** Finds the content of each new pointer: in the cargo, among what the agent sent ahead, or at the upstream. */
async function gather(lfs: RemoteLfs, cargo: Cargo, proposed: Proposed, pointers: readonly NewPointer[]) {
  const { planned, openParcel } = proposed;
  if (planned.lfs !== true) throw pointersRefused(pointers);
  const elsewhere: NewPointer[] = [];
  for (const pointer of pointers) {
    if (cargo.has(pointer)) continue;
    const content = await openParcel?.({
      place: String(planned.remote),
      sha256: pointer.oid,
      size: pointer.size,
    });
    if (content) await cargo.add(pointer, content);
    else elsewhere.push(pointer);
  }
  const published = new Set(await lfs.published(elsewhere));
  const missing = elsewhere.filter((pointer) => !published.has(pointer));
  if (sizeOfAll([...missing, ...carried(cargo, pointers)]) > lfs.limits.packBytes)
    throw lfsTooLarge(lfs.limits);
  if (missing.length > 0)
    throw refuse(
      "lfs_object_missing",
      `the content of ${listed(missing.map(({ path }) => path))} was not uploaded`,
    );
  // Nobody should be asked to approve what cannot land. Any other fault may have passed by then.
  await lfs.store.present([EMPTY]).catch((error) => {
    if (toRefusal(error).reason.code === "lfs_unsupported") throw error;
  });
}

function withFiles(
  inspected: Inspected,
  lfs: RemoteLfs,
  cargo: Cargo,
  pointers: readonly NewPointer[],
): Inspected {
  const objects = carried(cargo, pointers);
  const bytes = sizeOfAll(objects);
  const files = pointers.map(
    (each): LfsFile => ({ path: each.path, bytes: each.size, sha256: each.oid, uploaded: cargo.has(each) }),
  );
  const count = files.length === 1 ? "a file" : `${files.length} files`;
  const message = `adds ${count} through Git LFS, whose content a review does not show`;
  return {
    ...inspected,
    flags: [...(inspected.flags ?? []), { name: "lfs", message }],
    observed: { ...inspected.observed, lfs_objects: objects.length, lfs_bytes: bytes },
    leadMs: Math.min(
      Math.ceil((bytes / ALLOWED.bytesPerSecond) * SECOND) + objects.length * ALLOWED.msPerFile,
      ALLOWED.longestMs,
    ),
    payload: () => cargo.load(objects, () => inspected.payload()),
    async describe(options) {
      const description = await inspected.describe(options);
      return description.kind === "push" ? { ...description, lfs: files } : description;
    },
    execute: async (deadline, isStopped) =>
      (await upload(lfs, cargo, objects, isStopped)) ?? inspected.execute(deadline, isStopped),
  };
}

/** Undefined once the upstream shows every object. Until then the branch is left alone, so a failure is definite. */
async function upload(
  { store }: RemoteLfs,
  cargo: Cargo,
  objects: readonly LfsObject[],
  isStopped: StopCheck,
): Promise<SendResult | undefined> {
  const assertWanted = () => assertNotStopped(isStopped);
  try {
    await assertWanted();
    await store.upload(objects, (object) => assertWanted().then(() => cargo.read(object)));
    const shown = new Set(await store.present(objects));
    const lost = objects.find((object) => !shown.has(object));
    if (lost)
      throw refuse(
        "remote_unreachable",
        `the upstream took the LFS object ${lost.oid}, and does not show it`,
      );
    return undefined;
  } catch (error) {
    const { reason, retryAfterMs } = toRefusal(error, "push_failed");
    return { outcome: "refused", reason, retryAfterMs };
  }
}
